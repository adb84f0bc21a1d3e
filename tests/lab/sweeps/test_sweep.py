import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from fedload.errors import FedloadError
from fedload.evaluation.differences import mean_interval
from fedload_lab.sweeps.comparison import compare
from fedload_lab.sweeps.grid import make_grid, parse_variation
from tests.support.commands import fedload, refusal
from tests.support.fleets import tiny_arguments


def scores(**errors):
    """For each setting, the global model's error by client and seed."""
    return pd.DataFrame(
        {
            "setting": setting,
            "method": "global",
            "client": client,
            "seed": seed,
            "period": "May",
            "task": "the next hour",
            "readings": "the same",
            "unit": "kW",
            "role": "train",
            "rmse": rmse,
        }
        for setting, table in errors.items()
        for (client, seed), rmse in np.ndenumerate(table)
    )


def test_settings_are_paired_by_client_and_chosen_on_validation():
    test = scores(a=[[1, 3], [10, 10], [4, 4], [4, 4]], b=[[2, 3], [6, 6], [4, 4], [3, 4]])
    comparison = compare(test, scores(a=[[1]], b=[[2]]), against=None)
    row = comparison.table.set_index("setting").loc["b"]
    assert row[["test", "difference", "change", "worse"]].tolist() == [4, -1, -0.2, 0.25]
    assert row.low < -1 < row.high
    assert comparison.leading[0] == "a"  # though b is better on test


def test_settings_with_other_periods_are_neither_paired_nor_ranked():
    table = scores(a=[[1]], b=[[2]]).assign(period=["May", "June"])
    comparison = compare(table, table, against=None)
    assert "none is named best" in comparison.ranking[0]
    assert comparison.table.difference.isna().all()


def test_one_large_client_does_not_choose_the_best_setting():
    table = scores(a=[[1], [2], [3], [4], [1000]], b=[[1.1], [2.2], [3.3], [4.5], [900]])
    assert (
        compare(table, table, against=None).ranking[0] == "Best on validation: a, over 5 clients and 1 seed."
    )


def test_a_lead_within_the_noise_is_a_tie():
    table = scores(a=[[1.0], [2.1], [3.0], [3.9]], b=[[1.02], [2.0], [3.1], [4.0]])
    assert "No setting is best on validation: a ties with b" in compare(table, table, against=None).ranking[0]


@pytest.mark.slow
def test_the_next_hour_is_never_ranked_against_the_next_day(fleet, tmp_path):
    arguments = ["--vary", "model.horizon=1h,24h", "--seeds", 1, "--set", "baselines=[]", "--metric", "mae"]
    printed = fedload("sweep", "frugal", "--data", fleet, *arguments, "--out", tmp_path)
    table, answer = (pd.read_csv(tmp_path / name) for name in ("comparison.csv", "report/answer.csv"))
    for text in printed, (tmp_path / "report.html").read_text():
        assert "none is named best" in text
        assert "the next 24h of power" in text
        assert "Below zero" not in text
    assert table.query("setting == 'model.horizon=24h'").difference.isna().all()
    assert answer["MAE, kW"].tolist() == pytest.approx(table.query("method == 'adaptive'").test.tolist())
    assert tmp_path.stat().st_mode & 0o077 == 0


def test_the_interval_over_clients_is_scipys_and_seeds_widen_it():
    differences = np.random.default_rng(0).normal(1, 1, (40, 1))
    theirs = ttest_1samp(differences[:, 0], 0).confidence_interval()
    assert mean_interval(differences) == pytest.approx(theirs)
    low, high = mean_interval(differences + np.array([-1, 0, 1]))
    assert high - low > 2 * (theirs.high - theirs.low)


@pytest.mark.parametrize(
    ("text", "values"), [("k=1,5", [1, 5]), ("k=14d,all", ["14d", "all"]), ("k=[8],[4, 2]", [[8], [4, 2]])]
)
def test_values_to_vary(text, values):
    assert parse_variation(text) == ("k", values)


def test_the_grid_has_every_combination_and_seed():
    cells = make_grid("paper", None, {"seed": 7}, [("scenario", [1, 4]), ("model.l2", [0, 0.1])], seeds=2)
    found = {(each.training.epochs, each.model.l2, each.seed) for _, each, _ in cells}
    assert found == {(epochs, l2, seed) for epochs in (1, 5) for l2 in (0, 0.1) for seed in (7, 8)}
    with pytest.raises(FedloadError, match="no setting"):
        make_grid("paper", None, {}, [("model.size", [1])], seeds=1)


@pytest.mark.slow
def test_a_sweep_continues_where_it_stopped_and_never_mixes_in_other_runs(fleet, tmp_path):
    out = tmp_path / "sweep"
    arguments = ["sweep", *tiny_arguments(fleet, out)[1:], "--vary", "training.epochs=1,3", "--seeds", 2]
    arguments += ["--set", "model.name=linear"]
    printed = fedload(*arguments, "--paper-tables")
    assert "Best on validation: training.epochs=3" in printed
    assert [line.split(":")[0] for line in printed.splitlines() if line.startswith("Table")] == [
        "Table II",
        "Table III",
        "Table IV",
        "Table V",
    ]
    table = (out / "comparison.csv").read_text()
    first, *others = sorted(out.glob("runs/*/summary.json"))
    errors = [
        pd.read_csv(path.with_name("metrics.csv")).query("method == 'personal'").rmse.mean()
        for path in others[1:]
    ]
    assert pd.read_csv(out / "comparison.csv").query("method == 'personal'").test.iloc[1] == pytest.approx(
        np.mean(errors)
    )

    kept = [path.read_text() for path in others]
    first.write_text(json.dumps(json.loads(first.read_text()) | {"status": "running"}))  # as a kill leaves it
    assert "3 are done already" in fedload(*arguments)
    assert ([path.read_text() for path in others], (out / "comparison.csv").read_text()) == (kept, table)
    assert "other settings" in refusal(*arguments, "--set", "training.rounds=1")
    assert "--against must be a method" in refusal(*arguments, "--against", "local")


@pytest.mark.slow
def test_new_meters_are_compared_though_they_have_no_validation_period(fleet, tmp_path):
    arguments = ["--set", "data.test_history=0", "--vary", "training.rounds=1,2", "--role", "test"]
    printed = fedload("sweep", "frugal", "--data", fleet, *arguments, "--seeds", 1, "--out", tmp_path)
    table = pd.read_csv(tmp_path / "comparison.csv")
    assert table.validation.isna().all()
    assert f"{table.test[0]:.4f}" in printed
    assert f"{table.test[0]:.4f}" in (tmp_path / "report.html").read_text()
    assert "Best on validation" not in printed
