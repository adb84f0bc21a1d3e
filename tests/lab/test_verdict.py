import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fedload.evaluation.differences import difference_over_days, typical_difference
from fedload_lab.analysis.verdict import Verdict
from fedload_lab.runs.folder import RunFolder
from tests.support.runs import run_unreported

NAIVE = "last_value", "previous_day", "week_mean"


@pytest.fixture(scope="module")
def real_run(fleet, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "run"
    return run_unreported("frugal", data=fleet, settings={"baselines": NAIVE}, out=out)


@pytest.fixture
def verdict_on(real_run, tmp_path):
    def verdict(feeder=None, **errors):
        """On a copy of the run that has these errors, and one more client that was left out."""
        folder = RunFolder(shutil.copytree(real_run.folder.path, tmp_path / "run", dirs_exist_ok=True))
        table = (
            pd.DataFrame(errors)
            .rename(str)
            .reset_index(names="client")
            .melt("client", None, "method", "rmse")
        )
        folder.write_table("metrics", table.assign(role="train"))
        fleet = {"roles": dict.fromkeys(table.client, "train"), "left_out": {"away": "late"}}
        folder.write_summary(folder.summary().model_copy(update=fleet))
        sums = {"method": list(errors), "rmse": 1, "result_change": 0, "result_low": -1, "result_high": 1}
        folder.write_table("feeder", pd.DataFrame(sums | (feeder or {})))
        folder.write_checksums()
        return " ".join(Verdict([folder]).sentences())

    return verdict


@pytest.mark.parametrize("clients", [2, 4, 6, 25])
def test_the_interval_is_yuens(clients):
    ratios = np.random.default_rng(clients).normal(-0.1, 0.05, clients)
    theirs = stats.ttest_ind(ratios, np.zeros(9), equal_var=False, trim=0.2).confidence_interval()
    ours = typical_difference(np.exp(ratios)[:, None], np.ones((clients, 1)))
    assert np.log1p(ours) == pytest.approx([stats.trim_mean(ratios, 0.2), *theirs])


@pytest.mark.parametrize(("clients", "seeds"), [(2, 1), (6, 1), (6, 3), (40, 3)])
def test_pure_noise_is_a_tie_about_19_times_in_20(clients, seeds):
    random = np.random.default_rng(0)

    def noise():
        by_seed = random.normal(0, 0.02 * (seeds > 1), (1, seeds))
        return np.exp(random.normal(0, 0.02, (clients, 1)) + by_seed)

    assert 0.9 < np.mean([typical_difference(noise(), noise()).is_tie for _ in range(500)]) < 0.995


def test_over_days_noise_is_a_tie_and_a_steady_lead_is_not():
    random = np.random.default_rng(0)
    ties = [difference_over_days(*random.chisquare(24, (2, 60))).is_tie for _ in range(500)]
    assert 0.92 < np.mean(ties) < 0.98
    days = random.chisquare(24, 60)
    assert difference_over_days(0.81 * days, days) == pytest.approx([-0.1] * 3)


def test_it_says_what_was_forecast_and_for_how_many(verdict_on):
    said = verdict_on(personal=[1, 2, 3])
    assert "the next 1h of power, issued at every step. It was scored for 3 of 4 clients" in said
    assert "No naive forecast ran" in said


def test_a_difference_within_the_noise_is_a_tie(verdict_on):
    said = verdict_on(personal=[1, 2.01, 2.99, 3.9934], local=[1.004, 2, 3, 3.996])
    assert "ties with training alone" in said
    assert "better" not in said


def test_one_large_site_decides_nothing(verdict_on):
    said = verdict_on(personal=[0.8, 1.6, 2.4, 3.2, 0.8, 1100], **dict.fromkeys(NAIVE, (1, 2, 3, 4, 1, 1000)))
    assert "is 20.0% better than the best naive forecast" in said
    assert "A naive forecast beats federation for 1 of 6 clients" in said


def test_an_idle_meter_decides_nothing(verdict_on):
    assert "is 20.0% better" in verdict_on(personal=[0.8, 1.6, 2.4, 1e-7], last_value=[1, 2, 3, 0])


def test_one_odd_home_of_four_moves_the_figure_only_so_far():
    difference = typical_difference(np.array([[0.8], [0.8], [0.8], [60]]), np.ones((4, 1)))
    assert difference.change == pytest.approx(0.8 * 1.5**0.25 - 1)


def test_only_all_three_have_a_best_naive_forecast(verdict_on):
    said = verdict_on(personal=[2, 4, 6], last_value=[3, 6, 9], week_mean=[1, 2, 3])
    assert "100.0% worse than the stronger of the two naive forecasts that ran (week_mean" in said
    assert "best naive" not in said


def test_a_loss_on_the_summed_load_is_told(verdict_on):
    feeder = {"rmse": [8.3, 8.11], "result_change": 0.0234, "result_low": 0.01, "result_high": 0.04}
    said = verdict_on(feeder, personal=[1, 2, 3], week_mean=[2, 4, 6])
    assert "RMSE of 8.3000 kW, and week_mean has 8.1100 kW. On that sum, federation is 2.3% worse" in said


def test_the_summed_loads_difference_is_that_of_its_errors(real_run):
    feeder = real_run.table("feeder").set_index("method")
    np.testing.assert_allclose(feeder.result_change, feeder.rmse["adaptive"] / feeder.rmse - 1, atol=1e-5)
