"""Feeders' masked sums, with the real engine, store and client code."""

import base64
import itertools
from contextlib import ExitStack, closing

import numpy as np
import pytest

from fedload.feeders.differences import differences, slots, to_units, to_words
from fedload.protocol.feeders import SumLoad
from fedload.series.readings import write_readings
from fedload_lab import api
from fedload_server.database import Database
from tests.support.commands import refusal
from tests.support.fleets import HOUR, START
from tests.support.masked import MaskedRun
from tests.support.runs import run_unreported
from tests.support.street import DAY, HOMES, SMALL, street_readings, write_street

FEEDERS = {"feeders__enabled": True, "model__issue": "10:00", "training__rounds": 1}


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    folder = write_street(tmp_path_factory.mktemp("homes"), last_day=40)
    for name in HOMES[:3]:  # Only four homes have a reading in one hour.
        (readings := street_readings(name, last_day=40)).power[100] = np.nan
        write_readings(folder / name, readings)
    return folder


class Recorded(MaskedRun):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.traffic, self.spans = [], set()

    def answer(self, client, result, update=None):
        self.traffic += [self.task(client).encode(), result.encode(), getattr(result, "numbers", b"")]
        if isinstance(task := self.task(client), SumLoad):
            self.spans.add(task.span)
        super().answer(client, result, update)

    def load(self):
        return self.store.record(self.id).feeders[0]


@pytest.fixture
def start(homes, tmp_path):
    def start(id="0" * 8):
        database = stack.enter_context(closing(Database(tmp_path / f"server-{next(numbers)}")))
        return Recorded(database, homes, tmp_path / "devices", id=id, **FEEDERS)

    with ExitStack() as stack:
        numbers = itertools.count()
        yield start


def test_the_server_gets_each_hours_sum_once_and_nothing_of_one_home(start, tmp_path):
    run = start().play()
    powers = [street_readings(name, last_day=40).power for name in HOMES]
    expected = np.where(np.arange(960) == 100, np.nan, sum(powers))
    np.testing.assert_allclose(run.load().values, expected)
    assert (run.load().real[99:101], len(run.spans) > 2) == ((7, 4), True)
    for earlier, later in itertools.pairwise(sorted(run.spans)):
        assert earlier.end <= later.start

    seen = b"".join([*run.traffic, *(file.read_bytes() for file in tmp_path.glob("server-*/*"))])
    assert (
        b"%r,%r" % (round(float(expected[5]), 4), round(float(expected[6]), 4)) in seen
    )  # The search works.
    for power in powers:
        units, everything = to_units(power), np.ones(960, bool)
        sent, _ = differences(units, slots(START, 960, HOUR), everything, np.zeros(24, np.int64))
        lows = [to_words(each)[960 + 30 : 960 + 36].astype("<u4").tobytes() for each in (units, sent)]
        texts = [base64.urlsafe_b64encode(each[shift : shift + 18]) for each in lows for shift in range(3)]
        forms = [*lows, *texts, power[30:33].tobytes(), b"%r,%r,%r" % tuple(power[30:33].tolist())]
        assert not any(form in seen for form in forms)


def test_devices_refuse_to_give_the_same_hours_to_a_server_that_asks_again(start):
    start().play()
    again = start("1" * 8).play()
    assert "has given the hours before 2024-02-10T00:00:00Z to another sum" in again.error()
    assert not again.load().total


def test_a_crash_on_any_trip_changes_no_sum(start):
    run = start().play(until=(2, "feeders", None))
    while not run.engine.has_ended:
        replies = {name: run.perform(name) for name in run.engine.open_rows}
        run.restart()
        for name, reply in replies.items():
            assert run.perform(name) == reply
            run.answer(name, *reply[:2])
        run.engine.close_step()
    assert run.load().total[-1] == pytest.approx(sum(street_readings(name).power[959] for name in HOMES))


@pytest.mark.parametrize("trip", ["keys", "vectors"])
def test_a_home_that_misses_a_sum_is_no_fall_in_load(start, trip):
    def silent(step, name):
        is_later_sum = getattr(run.engine.phase, "part", 0) == 2
        return is_later_sum and (step[1:], name) == (("masked_load", trip), "home-7")

    run = start()
    load, (_, missed, *_) = run.play(silent=silent).load(), sorted(run.spans)
    first, end = ((time - START) // HOUR for time in missed)
    own, others = street_readings("home-7").power, sum(street_readings(name).power for name in HOMES[:6])
    np.testing.assert_allclose(
        load.values[first:end], others[first:end] + np.resize(own[first - 24 : first], end - first)
    )
    np.testing.assert_allclose(load.values[end:], (others + own)[end:960])


@pytest.mark.slow
def test_a_run_writes_each_feeders_forecasts_beside_the_true_sum(tmp_path):
    homes = write_street(tmp_path / "homes", last_day=60)
    write_street(homes, [f"home-{number}" for number in range(11, 16)], last_day=60, feeder="oak")
    whole, thinned = (
        run_unreported(
            "feeder",
            data=homes,
            settings=SMALL | {"faults.dropout": share, "privacy.masking": False},
            out=tmp_path / str(share),
        )
        for share in (0, 0.1)
    )
    table, own = (
        whole.folder.feeder_forecasts("elm").set_index("ds"),
        whole.forecasts.query("unique_id in @HOMES"),
    )
    for ours, theirs in {"y": "y", "bottom_up": "adaptive", "week_mean": "week_mean"}.items():
        np.testing.assert_allclose(table[ours], own.groupby("ds")[theirs].sum(), atol=1e-3)
    away = thinned.folder.feeder_forecasts("elm").set_index("ds")
    assert (away.y.equals(table.y), away.feeder.equals(table.feeder)) == (True, False)
    assert (table.index - table.cutoff).min().total_seconds() == 15 * HOUR

    tomorrow = api.forecast(whole, feeders=True)
    assert (
        tomorrow.groupby("feeder").time.min().map(lambda time: time.timestamp()).tolist()
        == [START + 60 * DAY] * 2
    )
    assert tomorrow.chance_above_rating.between(0, 1).all()
    write_street(homes, ["home-21"], last_day=60, feeder="ash")
    assert "These feeders have fewer: ash (1)" in refusal(
        "run", "feeder", "--data", homes, "--out", tmp_path / "no"
    )
