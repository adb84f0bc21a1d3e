"""The audit's attacks succeed without protection, and fail where the protection says that they should."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from fedload.series.readings import write_readings
from fedload_lab.audit.attacks import Success
from tests.support.commands import fedload, refusal
from tests.support.fleets import make_readings
from tests.support.runs import run_unreported

SETTINGS = {"training.rounds": 3, "model.lookback": "7d", "baselines": [], "data.test_clients": 0.5}
SETTINGS |= {"personalization.epochs": [], "personalization.adaptive": False}


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """Each home repeats its own reading of some hours before, so that it needs its own weights."""
    folder = tmp_path_factory.mktemp("homes")
    for seed in range(16):
        power, lag = np.random.default_rng(seed).normal(0, 0.2, 2400), (1, 2, 3, 4)[seed % 4]
        for hour in range(lag, len(power)):
            power[hour] += (0.8 if seed % 8 < 4 else -0.8) * power[hour - lag]
        write_readings(folder / f"home-{seed:02}", make_readings((2 + power).round(3)))
    return folder


def audited(homes, out, **privacy):
    settings = SETTINGS | {f"privacy.{key}": value for key, value in privacy.items()}
    run_unreported("private", data=homes, settings=settings, out=out)
    printed = " ".join(fedload("audit", out).split())
    return printed, *pd.read_csv(out / "audit" / "attacks.csv").success


@pytest.mark.parametrize("hits", [0, 3, 18, 25])
def test_the_interval_is_the_exact_one(hits):
    assert Success(hits / 25, 0.04, 25).interval == pytest.approx(binomtest(hits, 25).proportion_ci())


@pytest.mark.slow
def test_both_attacks_succeed_with_no_protection(homes, tmp_path):
    printed, matching, membership = audited(homes, tmp_path / "run", epsilon=0, masking=False)
    assert (matching >= 6 / 8, membership) == (True, 1)
    assert printed.count("better than chance") == 2
    assert "There is none" in (tmp_path / "run" / "audit.html").read_text()
    assert "not a run folder" in refusal("audit", homes)


@pytest.mark.slow
def test_masks_stop_the_matching_and_only_noise_hides_who_took_part(homes, tmp_path):
    printed, matching, membership = audited(homes, tmp_path / "masked", epsilon=0)
    assert (matching < 6 / 8, membership) == (True, 1)
    assert "nothing bounds" in printed
    printed, _, membership = audited(homes, tmp_path / "noisy", repeatable=True)
    assert membership < 0.85
    assert "the privacy guarantee does not hold" in printed
