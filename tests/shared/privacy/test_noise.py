"""The accountant against reference values, the noise against its variance, and a device's ledger."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedload.errors import DamagedFileError
from fedload.experiment.schema import PrivacySettings
from fedload.privacy.accountant import cost_of, epsilon_of, skellam_cost
from fedload.privacy.ledger import LEDGER_FILE, Ledger
from fedload.privacy.noise import calibrate, clip_to_units, draw_noise
from fedload.privacy.policy import Policy, PolicyError

NOISE = calibrate(PrivacySettings(epsilon=1, clip=0.1), rounds=3, length=50, cohort=20, survivors=10)


@pytest.mark.parametrize(("rounds", "exact", "renyi"), [(1, 0.725522, 0.7945), (20, 3.848610, 4.1616)])
def test_fine_skellam_noise_costs_what_gaussian_noise_does(rounds, exact, renyi):
    epsilon = epsilon_of(rounds * skellam_cost((5 * 1e6) ** 2, 1e6, 1e7), 1e-5)
    assert epsilon == pytest.approx(renyi, abs=4e-4)
    assert epsilon > max(exact, renyi - 5e-5)


def test_the_bound_holds_for_the_true_divergence_of_coarse_noise():
    from scipy.stats import skellam

    values = np.arange(-60, 61)
    first, second = (skellam.logpmf(values - shift, 10, 10) for shift in (0, 2))
    for place, order in enumerate(range(2, 6)):
        divergence = np.logaddexp.reduce(order * first + (1 - order) * second) / (order - 1)
        assert divergence <= skellam_cost(20, 2, 2)[place] < 1.3 * divergence


@given(
    epsilon=st.floats(0.05, 50),
    rounds=st.integers(1, 200),
    length=st.integers(1, 30_000),
    cohort=st.integers(5, 2000),
)
def test_the_chosen_noise_spends_the_epsilon_and_no_more(epsilon, rounds, length, cohort):
    noise = calibrate(PrivacySettings(epsilon=epsilon), rounds, length, cohort, (cohort + 1) // 2)
    assert 0.999 * epsilon < epsilon_of(rounds * cost_of(noise), 1e-5) <= epsilon
    assert cohort * noise.units + 10 * np.sqrt(cohort * float(noise.variance)) < 2**31


@given(st.lists(st.floats(-1e6, 1e6), min_size=50, max_size=50))
def test_no_update_is_longer_than_the_sensitivity(change):
    units = clip_to_units(np.array(change), NOISE, np.random.default_rng(0))
    assert np.linalg.norm(units) <= NOISE.units + np.sqrt(50)
    if np.linalg.norm(change) < NOISE.clip:
        np.testing.assert_allclose(units / NOISE.units * NOISE.clip, change, atol=NOISE.clip / NOISE.units)


def test_the_fewest_survivors_together_have_the_whole_variance():
    random, noise = np.random.default_rng(0), NOISE.model_copy(update={"length": 50_000})
    total = sum(draw_noise(noise, random) for _ in range(noise.survivors))
    assert total.var() == pytest.approx(noise.survivors * noise.variance, rel=0.02)
    # Three rounds at an epsilon of 1 need a noise multiplier of 4.045 times the root of 3.
    assert total.std() / noise.units == pytest.approx(4.045 * np.sqrt(3), rel=0.01)


def test_a_ledger_charges_each_sum_once_and_stops_at_the_limit(tmp_path):
    def ledger():
        return Ledger(tmp_path, Policy(max_epsilon=1))

    for name in "aabbcc":
        ledger().charge(name, NOISE)
    assert ledger().spent() == pytest.approx(1, abs=1e-3)
    with pytest.raises(PolicyError, match="past its --max-epsilon of 1"):
        ledger().charge("d", NOISE)
    (tmp_path / LEDGER_FILE).write_text("{}")
    with pytest.raises(DamagedFileError):
        ledger().require_room(NOISE)


@pytest.mark.parametrize("noise", [None, NOISE.model_copy(update={"is_repeatable": True})])
def test_a_limit_rules_out_sums_with_no_secret_noise(tmp_path, noise):
    Ledger(tmp_path, Policy()).charge("a", noise)
    with pytest.raises(PolicyError, match="only sums with secret noise"):
        Ledger(tmp_path, Policy(max_epsilon=100)).charge("b", noise)
