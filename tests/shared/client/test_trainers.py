"""The example trainers on a line through one point, against hand-worked steps.

The model is y = w x + b, the sample is x = 1, y = 2, and the optimizer is plain descent at a rate of 0.1.
So both entries of a gradient are 2 (w + b - 2), and every step moves w and b alike.
"""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from fedload.client.batches import Examples
from fedload.client.own_trainer import OwnTrainer
from fedload.client.store import ClientStore
from fedload.client.trainer import Trainer
from fedload.errors import DisclosableError
from fedload.experiment.schema import PersonalizationSettings, TrainingSettings
from fedload.models.linear_runtime import LinearRuntime, linear_export
from fedload.models.spec import ModelSpec
from tests.support.commands import CHECKOUT

SPEC = ModelSpec(
    name="linear", input_shape=(1, 1), horizon=1, outputs=1, hidden=(), l2=0, batch_size=1, runtime="litert"
)
ONE, START = np.ones((1, 1), "f4"), np.zeros(2, "f4")


def trainer_of(file, name, folder, task=1, epochs=2, **options):
    learner = SimpleNamespace(
        runtime=LinearRuntime(SPEC),
        windows=SimpleNamespace(samples=lambda period: 1),
        shuffled_batches=lambda random: [Examples(ONE[None], 2 * ONE, ONE, ONE)],
    )
    training = TrainingSettings(
        trainer=f"{file.name}:{name}", optimizer="sgd", learning_rate=0.1, epochs=epochs
    )
    recipe = SimpleNamespace(
        training=training,
        trainer_options=options,
        layers=linear_export(SPEC)[0].layers,
        personalization=PersonalizationSettings(),
    )
    standard = Trainer(learner, training, task, np.random.default_rng(0))
    model = SimpleNamespace(recipe=recipe, learner=learner, trainer=standard, is_shared=np.ones(2, bool))
    return OwnTrainer(model, ClientStore(folder / "store", task, task - 1), (file,))


def test_ditto(tmp_path):
    def ditto(task):
        return trainer_of(CHECKOUT / "examples/ditto.py", "ditto", tmp_path, task, pull=1)

    # The global model goes 0, 0.4, 0.64, with losses 4 and 1.44. The pull takes 0.04 off the personal one.
    weights, loss, steps, metrics = ditto(1).train(START)
    assert (*weights, loss, steps) == pytest.approx((0.64, 0.64, 2.72, 2))
    assert metrics == pytest.approx({"distance": 0.6 * 2**0.5})
    # From the remembered 0.6 towards a global 1: 0.6 + 0.16 + 0.04 = 0.8, and 0.8 + 0.08 + 0.02 = 0.9.
    assert ditto(2).personal_model(START + 1) == pytest.approx([0.9, 0.9])


def test_per_fedavg(tmp_path):
    trainer = trainer_of(CHECKOUT / "examples/per_fedavg.py", "PerFedAvg", tmp_path, epochs=1, alpha=0.05)
    # The step ahead leads to 0.2, where the gradient is -3.2.
    assert trainer.train(START).weights == pytest.approx([0.32, 0.32])
    assert trainer.personal_model(START) == pytest.approx([0.2, 0.2])


def test_distillation(tmp_path):
    trainer = trainer_of(CHECKOUT / "examples/distillation.py", "distill", tmp_path, share=0.25)
    # The teacher says 1, so the target is 1.75: 0.5 + 0.15 = 0.65, and 0.65 + 0.09 = 0.74.
    weights, _, _, metrics = trainer.train(START + 0.5)
    assert weights == pytest.approx([0.74, 0.74])
    assert metrics == {"teacher_mae": 1}
    assert trainer.personal_model(START) is None


def test_a_rules_correction_reaches_the_shared_model_and_not_the_personal_one(tmp_path):
    trainer = trainer_of(CHECKOUT / "examples/ditto.py", "ditto", tmp_path, epochs=1, pull=0)
    weights, _, _, metrics = trainer.train(START, lambda gradient, _: gradient / 2)
    assert (*weights, metrics["distance"]) == pytest.approx((0.2, 0.2, 0.4 * 2**0.5))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return None", "must return its change or a TrainerResult, not NoneType"),
        ("return client.weights[:1]", r"change must be an array of shape \(2,\), not shape \(1,\)"),
        ("return client.weights / 0", "not finite"),
        ("client.memory['a'] = {'b': 1}; return client.weights", "memory must map names to arrays"),
        ("return TrainerResult(client.weights, metrics={'Reading 1.5': 1})", "A name has"),
        ("return TrainerResult(client.weights, metrics={'a': float('nan')})", "finite numbers"),
    ],
)
def test_a_result_that_will_not_do_is_explained(tmp_path, body, message):
    (file := tmp_path / "mine.py").write_text(
        f"from fedload.client.trainers import TrainerResult\ndef mine(client): {body}"
    )
    with pytest.raises(DisclosableError, match=message):
        trainer_of(file, "mine", tmp_path).train(START)


def test_the_server_can_load_a_trainer_without_the_clients_packages():
    lacking = dict.fromkeys(["ai_edge_litert", "cachetools", "requests", "tenacity"])
    code = f"import sys; sys.modules.update({lacking}); import fedload.client.trainers"
    subprocess.run([sys.executable, "-c", code], check=True)
