import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from fedload.evaluation.shapley import shapley_values
from fedload.experiment.schema import PrivacySettings
from fedload.privacy.noise import calibrate
from tests.support.commands import CHECKOUT
from tests.support.rules import play

pytestmark = pytest.mark.slow
OURS, THEIRS = {"step": 0.1, "tau": 0.01}, {"eta": 0.1, "tau": 0.01}
BETAS = {"beta_1": 0.8, "beta_2": 0.9}


def ask(peer, **question):
    done = subprocess.run(
        [CHECKOUT / ".peers" / "bin" / "python", Path(__file__).with_name("answers.py"), peer],
        input=json.dumps(question, default=np.ndarray.tolist),
        capture_output=True,
        text=True,
        env=os.environ | {"FLWR_TELEMETRY_ENABLED": "0"},
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("rule", "ours", "strategy", "theirs"),
    [
        ("fedavg", {}, "FedAvg", {}),
        ("fedprox", {"mu": 0.1}, "FedProx", {"proximal_mu": 0.1}),
        ("median", {}, "FedMedian", {}),
        ("trimmed_mean", {"share": 0.3}, "FedTrimmedAvg", {"beta": 0.3}),
        ("fedadagrad", OURS | {"beta_1": 0}, "FedAdagrad", THEIRS),  # Flower's has no momentum
        ("fedadam", OURS | BETAS, "FedAdam", THEIRS | BETAS),
        ("fedyogi", OURS | BETAS, "FedYogi", THEIRS | BETAS),
    ],
)
def test_rules_match_flowers(rule, ours, strategy, theirs):
    random = np.random.default_rng(0)
    start = random.normal(size=5)
    rounds = [[(random.normal(size=5), int(random.integers(1, 99))) for _ in range(7)] for _ in range(3)]
    expected = ask("flower", strategy=strategy, settings=theirs, start=start, rounds=rounds)
    np.testing.assert_allclose(
        play(rule, [dict(zip("abcdefg", each, strict=True)) for each in rounds], start, **ours),
        expected,
        atol=1e-9,
    )


def test_shapley_values_match_shaps():
    random = np.random.default_rng(0)
    mixing, rows, background = (random.normal(size=(count, 7)) for count in (3, 4, 8))
    ours = shapley_values(lambda rows: np.tanh(rows @ mixing.T).prod(axis=1), rows, background)
    assert np.abs(ours).max() > 0.1
    np.testing.assert_allclose(
        ours, ask("shapley", mixing=mixing, rows=rows, background=background), atol=1e-9
    )


def test_the_noise_is_never_less_than_dp_accounting_asks_for():
    targets = [
        (epsilon, rounds, delta)
        for epsilon in (0.1, 1, 3, 8)
        for rounds in (1, 14, 200)
        for delta in (1e-5, 1e-9)
    ]
    cases = []
    for epsilon, rounds, delta in targets:
        noise = calibrate(PrivacySettings(epsilon=epsilon, delta=delta), rounds, 95, 100, 90)
        cases.append((np.sqrt(noise.variance * noise.survivors) / noise.units, rounds, delta))
    for (epsilon, _, _), theirs in zip(targets, ask("epsilons", cases=cases), strict=True):
        assert 0.97 * epsilon < theirs <= epsilon
