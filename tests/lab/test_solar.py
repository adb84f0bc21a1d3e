"""The solar presets and clustering, on made-up stations in two planted groups."""

import numpy as np
import pandas as pd
import pytest

from fedload.errors import FedloadError
from fedload_lab.importing.options import ImportOptions
from tests.support.runs import next_forecast, run_unreported
from tests.support.stations import SCAFFOLD, SHADED, SOLAR, SUNNY, station_columns, write_stations


@pytest.fixture(scope="module")
def run_with(tmp_path_factory):
    stations = write_stations(tmp_path_factory.mktemp("stations"), SUNNY + SHADED)

    def run(backend="sim", **settings):
        changes = {key.replace("__", "."): value for key, value in settings.items()}
        return run_unreported(
            "xcfl",
            data=stations,
            settings=SOLAR | changes,
            backend=backend,
            out=tmp_path_factory.mktemp("run"),
        )

    return run


@pytest.fixture(scope="module")
def run(run_with):
    return run_with(
        data__test_clients=["sunny-3"],
        clustering__late_joiners=["shaded-1"],
        clustering__join_round=5,
        clustering__every=6,
    )


@pytest.mark.slow
def test_planted_groups_are_found_and_beat_one_model(run, run_with):
    assert run.summary["clusters"] == dict.fromkeys(SHADED, 0) | dict.fromkeys(SUNNY, 1)
    assert ["shaded-1" in clients for clients in run.rounds.clients] == [False] * 4 + [True] * 8
    one_model = run_with(clustering__enabled=False, aggregation__rule="fedavg").metrics.query(
        "method == 'global'"
    )
    clustered = run.metrics.query("method == 'cluster'")
    assert (clustered.rmse.to_numpy() < 0.6 * one_model.rmse.to_numpy()).all()


@pytest.mark.slow
def test_features_are_chosen_by_their_correlation_on_pooled_daylight_rows(run):
    founders = ["shaded-2", "shaded-3", "sunny-1", "sunny-2"]
    pooled = pd.concat(pd.DataFrame(station_columns(name))[:1008] for name in founders).query("light > 0")
    features = run.table("features").set_index("feature")
    np.testing.assert_allclose(
        features.correlation[:3], pooled.corr().power[["heat", "light", "noise"]], atol=1e-9
    )
    assert features.index[features.chosen].tolist() == [
        "heat",
        "light",
        "clock_sin",
        "clock_cos",
    ]  # never `measured`
    assert set(run.forecasts.ds.dt.hour) == set(range(7, 18))


@pytest.mark.slow
def test_explanations_for_each_client_each_cluster_and_the_whole(run):
    table = run.table("explanations")
    assert table.level.value_counts().to_dict() == {"client": 6 * 4, "cluster": 2 * 4, "fleet": 4}
    np.testing.assert_allclose(
        table.groupby(["level", "cluster", "client"], dropna=False).importance.sum(), 1, atol=1e-5
    )
    shaded, sunny = (
        table.query("level == 'cluster' and cluster == @number").set_index("feature").importance
        for number in (0, 1)
    )
    assert sunny.idxmax() == "light"
    assert shaded.clock_sin > 2 * sunny.clock_sin  # the shade comes with the afternoon
    assert all(round.aggregation.peak_bytes > 0 for round in run.folder.rounds())


@pytest.mark.slow
def test_a_users_rule_with_a_client_half_gives_the_same_bits_over_http(run_with):
    sim, process = (run_with(backend, **SCAFFOLD) for backend in ("sim", "process"))
    assert sim.summary["model_sha256"] == process.summary["model_sha256"]
    assert sim.summary["bytes_by_kind"]["update"] == 12 * 6 * 2 * 4 * sim.summary["weights"]
    assert sim.rounds.rmse.iloc[-1] < 0.7 * sim.rounds.rmse[0]


@pytest.mark.slow
def test_fedprox_is_fedavg_only_at_mu_zero(run_with):
    quick = {"training__rounds": 2, "clustering__enabled": False}
    plain = run_with(aggregation__rule="fedavg", **quick).summary["model_sha256"]
    same = [
        run_with(aggregation__rule="fedprox", aggregation__fedprox__mu=mu, **quick).summary["model_sha256"]
        == plain
        for mu in (0, 0.01)
    ]
    assert same == [True, False]


@pytest.mark.parametrize(
    ("body", "message"),
    [("1 / 0", r"mine\.py, line 2: ZeroDivisionError"), ("round.model / 0, {}", "not finite")],
)
def test_a_users_rule_that_fails_is_explained(run_with, tmp_path, body, message):
    code = f"from fedload.federation.rules.base import Rule\nmine = Rule(lambda round, settings: ({body}))"
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(FedloadError, match=message):
        run_with(aggregation__rule=f"{tmp_path}/mine.py:mine")


def test_measured_weather_is_only_for_an_estimate(run_with):
    with pytest.raises(FedloadError, match=r"known only afterwards.*model\.estimate"):
        run_with(data__inputs=["light", "measured"])


@pytest.mark.parametrize("preset", ["gefcom", "aemo", "fedfzy", "xcfl"])
def test_a_preset_says_where_its_data_is(preset):
    with pytest.raises(FedloadError, match=r"This preset needs .*`fedload import .*`--data"):
        run_unreported(preset)


@pytest.mark.slow
def test_a_forecast_for_the_night_is_zero(run, tmp_path):
    def forecast_at(hour):
        table = pd.DataFrame(
            station_columns("sunny-1"), pd.date_range("2024-01-01", periods=1440, freq="h", tz="UTC")
        )[: 25 + hour]
        table.assign(power=table.power[:-1]).to_csv(tmp_path / "latest.csv", index_label="time")
        return next_forecast(
            run.folder, "sunny-1", tmp_path / "latest.csv", ImportOptions(), print
        ).forecast.item(), table.power.iloc[-1]

    assert forecast_at(1) == (0, 0)
    forecast, actual = forecast_at(12)
    assert forecast == pytest.approx(actual, abs=1)
