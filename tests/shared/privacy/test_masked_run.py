"""Whole masked runs on the real engine, with devices that have the default policy."""

import base64
import itertools
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest

from fedload.errors import FedloadError
from fedload.privacy import shamir
from fedload.privacy.ledger import Ledger
from fedload.privacy.policy import LAB_POLICY, Policy
from fedload.protocol.masking import Revealed
from fedload.series.readings import write_readings
from fedload_server.database import Database
from tests.support.fleets import daily_load, make_readings
from tests.support.masked import SEVEN, MaskedRun, write_seven

TRIPS = "keys", "shares", "vectors", "unmask"
NOISY = {"privacy__epsilon": 3, "privacy__clip": 0.01, "training__quorum": 0.8}


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    return write_seven(
        tmp_path_factory.mktemp("homes"), lambda name, power: power[100 * (name == "home-2") :]
    )


@pytest.fixture
def start(homes, tmp_path):
    def start(homes=homes, storage=None, **settings):
        folder = tmp_path / str(next(numbers))
        (folder / "server").mkdir(parents=True)
        database = stack.enter_context(closing(Database(folder / "server")))
        return MaskedRun(database, homes, storage or folder, **settings)

    with ExitStack() as stack:
        numbers = itertools.count()
        yield start


def misses(trip, client="home-3", round=1):
    return lambda step, name: (step, name) == ((round, "masked_train", trip), client)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"aggregation__rule": "fedadam"},
        {"aggregation__rule": "fedprox", "faults__dropout": 0.1666, "privacy__min_group": 4},
        {"model__encoder": "weather", "model__clock": True},
    ],
)
def test_it_gives_the_plain_runs_model_and_errors(start, tmp_path, settings):
    more = {"homes": write_weather(tmp_path / "homes")} if "model__encoder" in settings else {}
    masked = start(**settings, **more).play()
    plain = start(policy=LAB_POLICY, privacy__masking=False, **settings, **more).play()
    assert (masked.error(), plain.error()) == (None, None)
    np.testing.assert_allclose(masked.weights(), plain.weights(), atol=2e-6)
    assert np.abs(masked.weights()).max() > 1e-3
    for ours, theirs in zip(masked.rounds(), plain.rounds(), strict=True):
        assert (ours.clients, ours.absent) == (theirs.clients, theirs.absent)
    scores = [each.scores for each in plain.state().finished.values()]
    # One testing client cannot hide, so all seven evaluate.
    assert masked.rounds()[-1].rmse == pytest.approx(
        np.mean([each["validation"]["global"]["rmse"] for each in scores]), rel=1e-4
    )
    total = sum(each["test"]["week_mean"]["rmse"] for each in scores)
    assert masked.state().fleet_sums["week_mean.rmse"] == pytest.approx(total)


def write_weather(folder):
    for seed, name in enumerate(SEVEN):
        pressure = 100_000 + 500 * daily_load(seed)
        write_readings(
            folder / name, make_readings(daily_load(seed), known_ahead=("pressure",), pressure=pressure)
        )
    return folder


def test_a_dropout_on_any_trip_leaves_the_others_sum(start):
    runs = {trip: start().play(silent=misses(trip)) for trip in TRIPS}
    assert runs["keys"].model() == runs["shares"].model() == runs["vectors"].model() != runs["unmask"].model()
    assert runs["unmask"].model() == start().play().model()
    assert [list(run.rounds()[0].absent) for run in runs.values()] == [["home-3"]] * 3 + [[]]


def test_a_round_with_too_few_survivors_is_void(start):
    def silent(step, name):
        return step == (1, "masked_train", "vectors") and name in ("home-1", "home-2")

    run = start().play(silent=silent)
    first, second = run.rounds()
    assert (first.clients, first.model_sha256, len(second.clients)) == ((), run.state().first_model, 6)
    assert first.rmse is None  # A second sum of one model's errors could differ from the first by one home.
    assert "void, since a masked sum needs 5 clients, and 4 were left" in str(first)
    assert "Every round was void" in start(training__rounds=1).play(silent=silent).error()


def test_a_wrong_share_voids_the_round_and_changes_no_model(start):
    run = start().play(until=(1, "masked_train", "unmask"))
    run.answer("home-1", Revealed(shares=bytes(len(run.perform("home-1").result.shares))))
    assert "the masks did not cancel" in str(run.play().rounds()[0])


@pytest.mark.parametrize("settings", [{}, NOISY | {"privacy__repeatable": True}, NOISY])
def test_a_crash_of_either_side_on_any_trip_repeats_the_replies_and_charges_once(start, settings):
    run = start(**settings)
    while not run.engine.has_ended:
        replies = {name: run.perform(name) for name in run.engine.open_rows}
        for name in list(replies)[::2]:
            run.answer(name, *replies[name][:2])
        run.restart()
        for name in list(run.engine.open_rows):
            again = run.perform(name)
            assert again == replies[name]
            run.answer(name, *again[:2])
        run.engine.close_step()
    assert (run.model() == start(**settings).play().model()) == (settings != NOISY)
    spent = [Ledger(client.storage, client.policy).spent() for client in run.clients.values()]
    assert spent == pytest.approx([3 * (settings == NOISY)] * 6 + [0], abs=1e-3)


def test_a_device_gives_one_kind_of_share_once_and_only_in_a_large_group(start):
    run = start().play(until=(1, "masked_train", "unmask"))
    task = run.task("home-1")
    others = [place for place in range(6) if place != list(run.engine.phase.keys).index("home-1")]

    def refusal(**changes):
        return run.perform("home-1", task.model_copy(update=changes)).result.message

    assert "below this device's --min-group of 5" in refusal(survivors=4)
    assert "below this device's --min-group of 5" in refusal(dropped=tuple(others[:2]))
    assert "no neighbor" in refusal(dropped=(15 - sum(others),))
    assert run.perform("home-1").result.shares
    assert "has changed the dropouts" in refusal(dropped=(others[0],))


def test_a_device_masks_only_one_vector_and_only_for_the_model_that_it_agreed_to(start):
    run = start().play(until=(1, "masked_train", "vectors"))
    task, first = run.task("home-1"), run.perform("home-1")
    run.clients["home-1"] = type(client := run.clients["home-1"])(
        **vars(client) | {"data": run.clients["home-4"].data}
    )
    assert run.perform("home-1") == first
    other_model = task.model_copy(update={"model": task.model[:8]})
    assert "another model" in run.perform("home-1", other_model).result.message


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"privacy__masking": False}, "sends only masked values"),
        ({"policy": Policy(min_group=7)}, "below this device's --min-group of 7"),
        ({"policy": Policy(max_epsilon=5)}, "only sums with secret noise"),
        ({"policy": Policy(max_epsilon=2.5), **NOISY}, "would pass their --max-epsilon"),
        ({"aggregation__rule": "median"}, "median needs each client's own update"),
    ],
)
def test_a_run_stops_on_what_the_devices_or_masking_rule_out(start, settings, message):
    assert message in start(**settings).play().error()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"clustering__enabled": True}, "Clustering needs"),
        ({"codecs__updates": ["difference", "top_k"]}, "top_k"),
        ({"training__clients_per_round": 4}, "needs 5 training clients.*--allow-plain"),
        ({"privacy__epsilon": 1, "privacy__masking": False}, "masking cannot be false"),
        ({"privacy__epsilon": 1, "training__target_rmse": 1}, "target_rmse cannot work"),
    ],
)
def test_what_cannot_be_masked_is_refused_by_name(start, settings, message):
    with pytest.raises(FedloadError, match=message):
        start(**settings)


def test_a_devices_limit_holds_across_runs(start, tmp_path):
    settings = {"policy": Policy(max_epsilon=3.9), "storage": tmp_path / "devices", **NOISY}
    assert start(**settings).play().error() is None
    second = start(id="1" * 8, **settings).play()
    assert (second.rounds(), "would pass their --max-epsilon" in second.error()) == ((), True)


def test_a_device_that_cannot_afford_the_run_gets_its_model_and_stops_nobody(start):
    run = start(**NOISY | {"training__quorum": 1})
    poor = run.clients["home-1"] = replace(run.clients["home-1"], policy=Policy(max_epsilon=1))
    assert [len(each.clients) for each in run.play().rounds()] == [5, 5]
    assert (Ledger(poor.storage, poor.policy).spent(), "home-1" in run.state().ignored[0]) == (0, True)
    assert list(poor.storage.glob("runs/*/personal.npy"))
    assert not list(poor.storage.parent.glob("*/private/*/*-terms.*"))


def test_a_sum_is_void_if_it_falls_below_one_survivors_own_minimum(start):
    run = start()
    run.clients["home-1"] = replace(run.clients["home-1"], policy=Policy(min_group=6))
    first, second = run.play(silent=misses("vectors")).rounds()
    assert (first.clients, len(second.clients)) == ((), 6)


def test_with_noise_a_home_whose_training_diverges_does_not_say_so(start):
    run = start(**NOISY, training__optimizer="sgd", training__learning_rate=1e6)
    assert [each.absent for each in run.play((2, "masked_train", "keys")).rounds()] == [{}]


def test_one_homes_readings_move_the_sum_by_at_most_twice_the_clip(start, tmp_path):
    other = write_seven(
        tmp_path / "other",
        lambda name, power: power[::-1] ** 4 if name == "home-1" else power[100 * (name == "home-2") :],
    )
    settings = NOISY | {"privacy__repeatable": True, "training__rounds": 1, "training__learning_rate": 0.5}
    first, second = (start(**settings, **homes).play().weights() for homes in ({}, {"homes": other}))
    assert 0.2 * 0.01 < 6 * np.linalg.norm(first - second) <= 2 * 0.01 * 1.001


def test_the_noise_has_its_variance_with_the_fewest_survivors_and_is_new_in_each_round(start):
    still = {
        "training__learning_rate": 1e-12,
        "training__rounds": 12,
        "model__features": ["recent", "habits", "spread"],
    }
    run, models = start(**NOISY, **still), []
    for round in range(1, 14):
        run.play((round, "masked_train", "keys"), lambda step, name: (step[2], name) == ("vectors", "home-1"))
        models.append(run.weights())
    noise = run.state().noise
    sums = np.diff(models, axis=0) * 6 * noise.units / noise.clip
    # Noise that the homes shared would have five times this variance.
    assert (noise.survivors, sums.var()) == (5, pytest.approx(5 * noise.variance, rel=0.3))
    assert abs(np.corrcoef(sums[1:].ravel(), sums[:-1].ravel())[0, 1]) < 0.22
    assert ({each.rmse for each in run.rounds()}, run.state().fleet_sums) == ({None}, None)


def test_the_server_and_the_logs_get_no_seed_and_a_device_forgets_old_ones(start, tmp_path, caplog):
    caplog.set_level("DEBUG")
    run = start(**NOISY).play(until=(1, "masked_train", "unmask"))
    files = list(tmp_path.glob("0/home-*/private/*/*-terms.*"))
    seeds = [seed for file in files for seed in shamir.from_bytes(file.read_bytes().partition(b"\n")[2])]
    run.play()
    seen = caplog.text.encode() + b"".join(file.read_bytes() for file in tmp_path.glob("0/server/*"))
    assert len(seeds) == 6 * 4
    for content in (shamir.as_bytes([seed]) for seed in seeds):
        texts = (base64.urlsafe_b64encode(content[start : start + 12]) for start in range(3))
        assert not any(form in seen for form in (content, content.hex().encode(), *texts))
    assert not any(file.exists() for file in files)


def test_max_noise_shortens_the_step_to_the_stated_length(start):
    still = {"training__learning_rate": 1e-12, "training__rounds": 1, "privacy__repeatable": True}
    first = start(**NOISY, **still).play((1, "masked_train", "keys")).weights()
    free, limited = (
        start(**NOISY | {"privacy__epsilon": 0.1}, **still, privacy__max_noise=most).play().weights() - first
        for most in (0, 0.5)
    )
    assert np.linalg.norm(free) > 10 * np.linalg.norm(limited)
    assert np.linalg.norm(limited) == pytest.approx(0.5 * NOISY["privacy__clip"], rel=0.4)
