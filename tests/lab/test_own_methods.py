"""A user's trainer, selection and layers, and asynchronous rounds, through whole runs."""

import json
import signal

import numpy as np
import pytest

from fedload.errors import FedloadError
from fedload_lab import api
from fedload_lab.execution.replay import replay
from tests.support.commands import (
    CHECKOUT,
    children_of,
    fedload,
    have_ended,
    refusal,
    started,
    summary_of,
    wait_until,
)
from tests.support.fleets import write_fleet
from tests.support.runs import run_unreported

QUICK = {
    "baselines": [],
    "model.lookback": "7d",
    "training.rounds": 3,
    "training.epochs": 1,
    "codecs.updates": [],
}
OWN = """
import numpy as np
from fedload.client.trainers import TrainerResult
from fedload.federation.rules.base import Rule

def standard(client):
    return client.train(client.weights) - client.weights

def keep(client):
    own, step = client.memory.get("own", client.weights), client.optimizer()
    for batch in client.batches():
        first, again = (client.gradient(own, batch, personal=True) for _ in range(2))
        assert first[1] == again[1]
        own = step(own, first[0])
    client.memory["own"] = own
    if client.is_final:
        rows = np.concatenate([batch.inputs for batch in client.batches(1)])
        hidden = rows @ own[:3][None] + own[3:6]
        np.testing.assert_allclose(client.with_statistics(own)[-6:-3], hidden.mean(axis=(0, 1)), atol=0.02)
    return TrainerResult(standard(client), own)

def forgetful(client, flag=True):
    return TrainerResult(standard(client), None if client.is_final else client.weights)

def flaky(client):
    return divide(1) if client.random.random() < 0.2 else np.ones_like(client.weights)

def quickest(selection):
    ranked = sorted(selection.candidates, key=lambda each: each.seconds or 0)
    return ranked[: selection.size]

def twice(selection):
    return [selection.candidates[0].name] * 2

def by_loss(round, settings):
    round.log(worst=max(each.loss for each in round.updates), draw=round.random.random())
    return round.model + round.mean_change(), {}

logging = Rule(by_loss)
listing = Rule(lambda round, _: (round.model, {"seen": {each.client: 1 for each in round.updates}}))

def divide(number):
    return number / 0

def broken(client):
    return divide(client.round)

broken_rule = Rule(lambda round, _: divide(round.number))

def broken_model(spec):
    return divide(1)

def layered(spec):
    import keras
    from keras import layers
    return keras.Sequential([
        keras.Input(spec.input_shape), layers.Dense(3), layers.BatchNormalization(), layers.Dropout(0.3),
        layers.Flatten(), layers.Dense(1, kernel_constraint="non_neg"),
    ])
"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    (file := tmp_path_factory.mktemp("own") / "own.py").write_text(OWN)
    return file


@pytest.fixture
def run(fleet, tmp_path_factory):
    def run(data=fleet, backend="sim", **settings):
        settings = QUICK | {key.replace("__", "."): value for key, value in settings.items()}
        return run_unreported(
            "frugal", data=data, settings=settings, backend=backend, out=tmp_path_factory.mktemp("run")
        )

    return run


def arguments(fleet, out, settings):
    words = [
        word for key, value in (QUICK | settings).items() for word in ("--set", f"{key}={json.dumps(value)}")
    ]
    return ["run", "frugal", "--data", fleet, "--out", out, "--no-report", *words]


def killed_and_resumed(words, out):
    with started(*words) as command:
        assert any(line.startswith("round") for line in command.stdout)
        children = children_of(command.pid)
        command.send_signal(signal.SIGKILL)
    wait_until(lambda: have_ended(children))
    assert summary_of(out)["status"] == "running"
    fedload("resume", out, "--no-report")
    return api.load(out)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sim", "process"])
@pytest.mark.parametrize(
    "trainer",
    [
        "ditto.py:ditto",
        "per_fedavg.py:PerFedAvg",
        "distillation.py:distill",
    ],
)
def test_an_example_has_one_result_on_every_back_end_and_after_a_kill(run, fleet, tmp_path, trainer, backend):
    settings = {"training.trainer": str(CHECKOUT / "examples" / trainer), "training.rounds": 15}
    expected = run(**settings)
    found = killed_and_resumed(
        [*arguments(fleet, out := tmp_path / "run", settings), "--backend", backend], out
    )
    assert found.summary["model_sha256"] == expected.summary["model_sha256"]
    assert found.metrics.equals(expected.metrics)


@pytest.mark.slow
def test_a_personal_model_and_metrics_reach_the_results_and_pass_the_gate(run, tmp_path):
    ditto = {"training__trainer": str(CHECKOUT / "examples/ditto.py:ditto"), "options__ditto__pull": 0.5}
    data = write_fleet(tmp_path / "data", [f"home-{number}" for number in range(7)])
    plain, usual, masked = run(data, **ditto), run(data), run(data, **ditto, privacy__masking=True)
    assert not np.array_equal(plain.folder.weights("home-0"), usual.folder.weights("home-0"))
    for log in plain.folder.rounds():
        assert log.trainer_metrics["distance"] == pytest.approx(
            np.mean([log.by_client[name].metrics["distance"] for name in log.clients])
        )
    assert "distance" not in (masked.folder.path / "rounds.jsonl").read_text()
    np.testing.assert_allclose(masked.folder.weights("home-0"), plain.folder.weights("home-0"), atol=2e-3)
    fedload("report", plain.folder.path)
    assert "trainer distance" in (plain.folder.path / "report.html").read_text()


def test_a_trainer_is_independent_of_the_rule(run, own):
    rule = {
        "aggregation__rule": str(CHECKOUT / "examples/scaffold.py:scaffold"),
        "training__optimizer": "sgd",
        "training__learning_rate": 0.1,
        "codecs__models": [],
    }
    usual, mine = run(**rule), run(**rule, training__trainer=f"{own}:standard")
    np.testing.assert_allclose(mine.folder.weights(), usual.folder.weights(), atol=1e-6)
    assert (
        np.abs(usual.folder.weights() - run(**rule | {"aggregation__rule": "fedavg"}).folder.weights()).max()
        > 1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sim", "process"])
def test_dropout_statistics_and_constraints_in_a_run(run, own, backend):
    model = {
        "model__name": f"{own}:layered",
        "model__lookback": 6,
        "codecs__models": [],
        "personalization__adaptive": False,
    }
    shared, again = run(**model), run(**model, backend=backend)
    private, stepped = (
        run(**model, personalization__private_statistics=True),
        run(**model, aggregation__rule="fedadam", training__rounds=1),
    )
    assert shared.summary["model_sha256"] == again.summary["model_sha256"]
    assert shared.folder.weights()[-25:-7].min() == 0
    untouched = [0, 0, 0, 1, 1, 1]
    assert private.folder.weights()[-6:].tolist() == untouched != shared.folder.weights()[-6:].tolist()
    assert private.folder.weights("home-1")[-6:].tolist() != untouched
    # An adaptive rule takes the plain mean of the statistics, as FedAvg does.
    assert (
        stepped.folder.weights()[-6:].tolist()
        == run(**model, training__rounds=1).folder.weights()[-6:].tolist()
    )
    mine = run(**model, training__trainer=f"{own}:standard")
    np.testing.assert_allclose(mine.folder.weights(), shared.folder.weights(), atol=1e-5)


@pytest.mark.slow
def test_statistics_suit_a_personal_model_and_survive_stale_updates(run, own):
    model = {"model__name": f"{own}:layered", "model__lookback": 6, "personalization__adaptive": False}
    kept = run(**model, training__trainer=f"{own}:keep")
    assert not kept.summary["left_out"]
    assert kept.folder.weights("home-1")[-3:].max() < 0.2
    stale = run(
        **model,
        training__mode="async",
        training__buffer=1,
        training__epochs=40,
        training__staleness_exponent=0,
    )
    assert stale.folder.weights()[-3:].min() >= 0


def test_a_result_says_what_its_verdict_would_hide(run, own):
    results = run(
        training__trainer=f"{own}:flaky",
        training__rounds=6,
        training__quorum=0.3,
        baselines=["week_mean"],
        faults__slow=0.3,
        training__mode="async",
        training__buffer=1,
    )
    assert "came from home-" in repr(results)
    results = run(
        training__trainer=f"{own}:flaky", training__rounds=6, training__quorum=0.3, baselines=["last_value"]
    )
    assert "Failed in some rounds" in repr(results)
    assert "A naive forecast has a lower mean error than global" in repr(results)


def test_a_selection_knows_each_clients_time_and_a_rule_its_loss(run, own):
    links = {"links__profiles": [{"up": 1, "down": 1}, {"up": 100, "down": 100}, {"up": 10, "down": 10}]}
    results = run(
        training__selection=f"{own}:quickest",
        training__clients_per_round=1,
        training__rounds=5,
        aggregation__rule=f"{own}:logging",
        **links,
    )
    logs = results.folder.rounds()
    assert [log.clients[0][-1] for log in logs] == list("12322")
    assert [log.rule_metrics["worst"] for log in logs] == [log.by_client[log.clients[0]].loss for log in logs]
    assert len({log.rule_metrics["draw"] for log in logs}) == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"training__selection": "{}:twice", "training__clients_per_round": 2},
            "from 1 to 2 of its candidates, each once",
        ),
        ({"aggregation__rule": "{}:listing"}, "state of the rule own.py:listing must map names to arrays"),
        (
            {"training__trainer": "{}:standard", "options__standard__pull": 1},
            "unexpected keyword argument 'pull'",
        ),
        ({"training__trainer": "{}:forgetful"}, "personal model when client.is_final"),
        ({"training__trainer": "{}:forgetful", "options__forgetful__flag": "False"}, "true or false"),
        ({"training__los": "mae"}, "Did you mean training.loss"),
        ({"training__momentum": 1}, r"'training.momentum'\.$"),
    ],
)
def test_a_mistake_is_named(run, own, settings, message):
    with pytest.raises(FedloadError, match=message):
        run(
            **{key: value.format(own) if isinstance(value, str) else value for key, value in settings.items()}
        )


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sim", "process"])
@pytest.mark.parametrize(
    ("key", "name"),
    [("training.trainer", "broken"), ("aggregation.rule", "broken_rule"), ("model.name", "broken_model")],
)
def test_an_exception_leaves_its_traceback_and_is_the_cause(fleet, own, tmp_path, key, name, backend):
    settings = QUICK | {key: f"{own}:{name}", "personalization.adaptive": False}
    with pytest.raises(FedloadError, match="logs/traceback") as caught:
        api.run("frugal", data=fleet, settings=settings, out=tmp_path, backend=backend)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert "in divide\n    return number / 0" in (tmp_path / "logs/traceback.txt").read_text()


def test_a_command_that_failed_before_its_run_began_can_be_tried_again(fleet, tmp_path):
    (file := tmp_path / "mine.py").write_text("import no_such_module")
    words = arguments(fleet, out := tmp_path / "run", {"training.trainer": f"{file}:standard"})
    assert "mine.py, line 1" in refusal(*words)
    assert "no_such_module" in (out / "logs/traceback.txt").read_text()
    file.write_text(OWN)
    fedload(*words)
    assert not (out / "logs/traceback.txt").exists()


@pytest.mark.parametrize("backend", ["sim", pytest.param("process", marks=pytest.mark.slow)])
def test_fedbuff_with_the_whole_cohort_as_its_buffer_is_fedavg(run, backend):
    usual = run(training__clients_per_round=2)
    buffered = run(training__clients_per_round=2, training__mode="async", training__buffer=2, backend=backend)
    assert buffered.rounds["model_sha256"].tolist() == usual.rounds["model_sha256"].tolist()
    assert buffered.metrics.equals(usual.metrics)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sim", "process"])
def test_an_asynchronous_run_survives_a_kill_and_replays_from_its_log(run, fleet, tmp_path, backend):
    settings = {
        "training.mode": "async",
        "training.buffer": 2,
        "training.rounds": 40,
        "links.profiles": ["lte", "nb-iot"] if backend == "sim" else [],
        "training.trainer": str(CHECKOUT / "examples/ditto.py:ditto"),
        "codecs.updates": ["difference", "top_k"],
        "aggregation.rule": "fedadam",
    }
    found = killed_and_resumed(
        [*arguments(fleet, out := tmp_path / "run", settings), "--backend", backend], out
    )
    logs = found.folder.rounds()
    assert [(log.round, len(log.clients)) for log in logs] == [(number, 2) for number in range(1, 41)]
    assert max(age for log in logs for age in log.staleness.values()) > 0
    assert list(replay(found.folder)) == logs
    if backend == "sim":
        columns = ["model_sha256", "rmse", "time"]
        assert run(**settings).rounds[columns].equals(found.rounds[columns])
        fedload("report", out)
        assert "simulated seconds" in (out / "report/error-by-time.svg").read_text()
        (out / "checksums.json").unlink()
        (out / "rounds.jsonl").write_bytes(
            b"".join(
                log.model_copy(update={"staleness": dict.fromkeys(log.clients, 0)}).encode() + b"\n"
                for log in logs
            )
        )
        assert "another model than the log" in refusal("replay", out)
