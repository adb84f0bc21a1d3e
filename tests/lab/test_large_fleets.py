"""Fleets that are generated from real homes, and runs that ask only a sample of their clients."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fedload.errors import FedloadError
from fedload.evaluation.differences import sampling_margin
from fedload.experiment.loading import load_experiment
from fedload.federation.cohorts import assign_roles
from fedload.federation.sampling import draw_sample
from fedload_lab import api
from fedload_lab.analysis.caveats import caveats
from fedload_lab.runs.generation import generate, generated_names
from tests.support.commands import refusal
from tests.support.fleets import daily_load, make_readings, write_fleet
from tests.support.masked import SMALL
from tests.support.runs import run_unreported

PLAIN = SMALL | {"privacy.masking": False, "data.test_clients": 0.25}


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """Twelve homes with different counts of samples."""

    def with_gap(name, power):
        power[200 : 200 + 10 * int(name[5:])] = np.nan
        return power

    return write_fleet(
        tmp_path_factory.mktemp("homes"), [f"home-{number:02}" for number in range(12)], with_gap
    )


def run(homes, out, **settings):
    changes = {key.replace("__", "."): value for key, value in settings.items()}
    return run_unreported("frugal", data=homes, settings=PLAIN | changes, out=out, workers=1).folder


def test_a_generated_client_keeps_its_homes_gaps_and_on_average_its_load():
    power = daily_load(0)
    power[5:9] = np.nan
    home = make_readings(power, temperature=np.arange(len(power)))
    clients = [generate(home, f"a~{number}") for number in range(400)]
    ratios = np.array([each.power for each in clients]) / power
    assert (np.isnan(ratios) == np.isnan(power)).all()
    assert np.nanmean(ratios) == pytest.approx(1, abs=0.04)
    assert np.log(np.nanmean(ratios, axis=1)).std() == pytest.approx(0.3, abs=0.04)
    np.testing.assert_array_equal(generate(home, "a~7").power, clients[7].power)
    np.testing.assert_array_equal(clients[7].columns["temperature"], home.columns["temperature"])


@given(st.integers(4, 30), st.integers(0, 200), st.integers(2, 40))
def test_no_home_both_trains_and_tests_and_the_sample_has_each_home_once(homes, more, size):
    experiment = load_experiment("frugal", None, {"data.generate": homes + more, "data.sample": size})
    home_of = generated_names([f"h{number}" for number in range(homes)], homes + more)
    roles = assign_roles(home_of, experiment)
    assert len(roles) == homes + more
    assert len({(home_of[client], role) for client, role in roles.items()}) == homes
    sample = draw_sample(roles, experiment.data)
    assert len(sample) == len({home_of[client] for client in sample}) == min(size, homes)
    assert {roles[client] for client in sample} == {"train", "test"}


def test_the_interval_holds_the_fleets_mean_95_times_in_100():
    random = np.random.default_rng(0)
    fleet = random.gamma(8, size=200)
    samples = (random.choice(fleet, 80, replace=False) for _ in range(1000))
    hits = [abs(each.mean() - fleet.mean()) <= sampling_margin(each, 0.4) for each in samples]
    assert np.mean(hits) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(
    "more", [{}, {"privacy__masking": True}, {"training__mode": "async", "training__buffer": 9}]
)
def test_a_sample_changes_who_is_scored_and_not_the_model(homes, tmp_path, more):
    whole, sampled = (run(homes, tmp_path / str(size), data__sample=size, **more) for size in ("all", 8))
    np.testing.assert_array_equal(sampled.weights(), whole.weights())
    summary, errors = sampled.complete_summary(), sampled.table("metrics")
    assert (len(summary.roles), summary.sample.fleet, len(summary.sample.others)) == (8, 12, 3)
    assert len(list(sampled.clients.iterdir())) == 8
    assert len(errors.merge(whole.table("metrics"))) == len(errors) == 16
    assert set(sampled.table("traffic").query("round == 0")["client"]) == set(summary.roles)
    own = errors.query("method == 'global'")["rmse"]
    expected = stats.t.interval(0.95, 7, own.mean(), stats.sem(own) * np.sqrt(1 - 8 / 12))
    row = sampled.table("sample").query("figure == 'rmse' and method == 'global'")
    np.testing.assert_allclose(row[["low", "high"]].iloc[0], expected, atol=1e-6)


def test_a_drawn_client_checks_what_the_opening_would_have(tmp_path):
    names = [f"home-{number}" for number in range(10)]
    roles = assign_roles(names, experiment := load_experiment("frugal", None, PLAIN | {"data.sample": 4}))
    short, odd, *_ = (name for name in names[:7] if name not in draw_sample(roles, experiment.data))
    homes = write_fleet(tmp_path / "homes", names, lambda name, power: power[: 10 if name == short else None])
    meter = homes / odd / "meter.json"
    meter.write_text(meter.read_text().replace("kW", "W"))
    assert run(homes, tmp_path / "run", data__sample=4).rounds()[0].absent == {
        short: "It has too few readings to train on.",
        odd: "Its readings have another unit or step than the run's.",
    }


def test_noise_on_generated_clients_is_not_said_to_protect_homes(homes, tmp_path):
    settings = {"data__generate": 100, "training__clients_per_round": 6, "training__patience": 1}
    folder = run(homes, tmp_path / "run", privacy__masking=True, privacy__epsilon=3, **settings)
    said = " ".join(caveats(folder))
    assert "protects no real home" in said
    assert "No generated client spent more than an epsilon of" in said


def test_a_generated_fleet_has_intervals_and_a_report_and_cannot_leak_a_home(homes, tmp_path):
    settings = PLAIN | {
        "data.generate": 3000,
        "training.clients_per_round": 5,
        "baselines": ["week_mean", "pooled"],
    }
    folder = api.run("frugal", data=homes, settings=settings, out=tmp_path / "run", workers=1).folder
    assert all(0 < each.rmse_margin < 10 for each in folder.rounds())
    assert (
        "Sampled from a generated fleet of 3,000: 9 training and 3 testing"
        in (folder.path / "report.html").read_text()
    )
    assert folder.table("traffic")["client"].nunique() <= 12 + 2 * 5
    with pytest.raises(FedloadError, match="trained on readings of home-00 that this run holds out"):
        run(homes, tmp_path / "next", model__start_from=str(folder.path), data__test_clients=["home-00"])


def test_what_needs_real_files_or_every_client_is_refused(homes, tmp_path):
    assert "needs the sim or ray" in refusal(
        "run", "--set=data.generate=99", "--backend=process", cwd=tmp_path
    )
    with pytest.raises(FedloadError, match="at least the data set's 12 homes"):
        run(homes, tmp_path / "run", data__generate=11)
    with pytest.raises(FedloadError, match="the sample has 3"):
        run(homes, tmp_path / "run", data__sample=3, privacy__masking=True)
    with pytest.raises(FedloadError, match="need every client"):
        run(homes, tmp_path / "run", data__sample=5, clustering__enabled=True)
