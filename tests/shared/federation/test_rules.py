"""Every rule over three rounds, against values worked by hand."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedload.experiment.choices import RULES
from fedload.federation.rules import find_rule
from fedload.federation.rules.base import Round, Update
from fedload.federation.rules.fedfzy import control
from tests.support.commands import CHECKOUT
from tests.support.rules import play

# With samples 1, 1 and 2, the mean changes are 4, -1 and 2.
ROUNDS = [
    {"a": (0, 1), "b": (2, 1), "c": (7, 2)},
    {"a": (-4, 1), "b": (2, 1), "c": (-1, 2)},
    {"a": (1, 1), "b": (-3, 1), "c": (5, 2)},
]
ADAPTIVE = {"step": 1, "beta_1": 0.5, "tau": 1}  # so m is 2, 0.5 and 1.25
M = np.array([2, 0.5, 1.25])


@pytest.mark.parametrize(
    ("rule", "settings", "steps"),
    [
        ("fedavg", {}, [4, -1, 2]),
        ("fedavg", {"step": 0.5}, [2, -0.5, 1]),
        ("fedprox", {}, [4, -1, 2]),
        ("median", {}, [2, -1, 1]),
        ("trimmed_mean", {"share": 0.34}, [2, -1, 1]),
        ("trimmed_mean", {"share": 0.3}, [3, -1, 1]),
        # Distances from the plain mean are 3, 1 and 4; after that one is 0, which leaves the plain mean.
        ("ida", {}, [(2 + 7 / 4) / (1 / 3 + 1 + 1 / 4), -1, 1]),
        ("fedadagrad", ADAPTIVE, M / (np.sqrt([16, 17, 21]) + 1)),
        ("fedadam", ADAPTIVE | {"beta_2": 0.75}, M / (np.sqrt([4, 3.25, 3.4375]) + 1)),
        ("fedyogi", ADAPTIVE | {"beta_2": 0.75}, M / (np.sqrt([4, 3.75, 4.75]) + 1)),
        ("xcfl", {"weights": "samples"}, [4, -1, 2]),
        # s is 6, 6 and 9. On nine rules the damping table is bilinear between (-1, 0, 1), so
        # F = e (1 - |c|) + |c| F(e, sign c), with F(e, -1) = 0.5 + (e if e < 0 else e / 2) and F odd.
        (
            "fedfzy",
            {"rules": 9},
            [
                6 * (0 + 1 / 3 + 2 * 1) / 4,
                6 * ((-2 / 9 + 2 / 3 * -1 / 6) + 1 / 3 + 2 * (1 / 3)) / 4,
                9
                * ((4 / 81 + 5 / 9 * -7 / 18) + (-4 / 27 + 5 / 9 * 1 / 6) + 2 * (5 / 27 + 2 / 3 * 1 / 18))
                / 4,
            ],
        ),
    ],
)
def test_three_rounds_by_hand(rule, settings, steps):
    np.testing.assert_allclose(play(rule, ROUNDS, **settings).ravel(), np.cumsum(steps), rtol=1e-6)


def test_twa_remembers_those_who_were_not_drawn():
    fade = 2 / math.e
    second = (1 * 4 * fade + 2 * 10) / (fade + 2)
    third = (1 * (second + 1) + 2 * 10 * fade) / (1 + 2 * fade)
    models = play("twa", [{"a": (4, 1)}, {"b": (6, 2)}, {"a": (1, 1)}])
    np.testing.assert_allclose(models.ravel(), [4, second, third])


def test_xcfl_by_the_full_equation():
    importance, distinctness = np.array([[0.8, 0.2], [0.4, 0.6]]), np.array([0.5, 1])
    totals = importance.sum(axis=0)
    shares = (importance / totals * (totals / totals.sum()) * distinctness).sum(axis=1)
    assert shares.tolist() == pytest.approx([0.3, 0.4])
    rounds = [
        {
            client: (change, 1, {"importance": row, "r2": r2})
            for client, change, row, r2 in zip("ab", changes, importance, r2s, strict=True)
        }
        for changes, r2s in [((7, 0), (0.2, 0.6)), ((0, 7), (-1, 0.5)), ((14, -7), (-1, 0))]
    ]
    np.testing.assert_allclose(play("xcfl", rounds, distinctness=distinctness).ravel(), [3, 7, 9])
    np.testing.assert_allclose(play("xcfl", rounds, weights="r2").ravel(), [1.75, 8.75, 12.25])


def test_fedproxs_client_is_pulled_back_to_the_global_model():
    rule, settings = find_rule("fedprox", {"mu": 0.5}, ())
    half = rule.client_half(np.array([1.0, 1]), None, None, settings)
    assert half.correct(np.array([10.0, 10]), np.array([3.0, -1])).tolist() == [11, 9]


VECTORS = st.lists(st.integers(-50, 50), min_size=3, max_size=3).map(lambda values: np.array(values) / 10)
FULL_ROUNDS = st.lists(st.tuples(VECTORS, VECTORS, VECTORS), min_size=1, max_size=4)


@pytest.mark.parametrize(
    ("rule", "settings"), [("twa", {}), ("fedprox", {"mu": 0}), ("xcfl", {"weights": "samples"})]
)
@given(FULL_ROUNDS, st.tuples(*[st.integers(1, 99)] * 3))
def test_reductions_to_fedavg(rule, settings, changes, samples):
    rounds = [dict(zip("abc", zip(each, samples, strict=True), strict=True)) for each in changes]
    np.testing.assert_allclose(
        play(rule, rounds, [0] * 3, **settings), play("fedavg", rounds, [0] * 3), atol=1e-9
    )


@given(FULL_ROUNDS)
def test_with_equal_samples_an_untrimmed_mean_is_fedavg(changes):
    rounds = [{client: (change, 5) for client, change in zip("abc", each, strict=True)} for each in changes]
    np.testing.assert_allclose(
        play("trimmed_mean", rounds, [0] * 3, share=0), play("fedavg", rounds, [0] * 3), atol=1e-9
    )


@pytest.mark.parametrize("rule", RULES)
def test_no_change_leaves_the_model_as_it_is(rule):
    still = {client: (0, 1, {"importance": np.ones(1)}) for client in "abc"}
    assert play(rule, [still] * 2, [1, -2], distinctness=[1]).tolist() == [[1, -2]] * 2


@given(st.integers(2, 5), st.floats(-2, 2), st.floats(-2, 2), st.integers(0, 99))
def test_the_controller_is_product_inference_over_every_rule(size, e, c, seed):
    table = np.random.default_rng(seed).uniform(-1, 1, (size, size))
    centers = np.linspace(-1, 1, size)
    degrees = [
        np.maximum(1 - np.abs(np.clip(value, -1, 1) - centers) * (size - 1) / 2, 0) for value in (e, c)
    ]
    firing = np.outer(*degrees)
    assert control(table, np.array([e]), np.array([c])).item() == pytest.approx(
        (firing * table).sum() / firing.sum(), abs=1e-9
    )


@pytest.mark.parametrize("rules", [9, 25])
def test_damping_holds_back_an_oversized_and_an_oscillating_update(rules):
    steady = {"a": (1, 1), "b": (1, 1)}
    assert play("fedfzy", [steady | {"c": (1000, 1)}], rules=rules).item() == pytest.approx(
        5 / 3
    )  # FedAvg: 334

    def last_step(table, changes):
        return np.diff(
            play("fedfzy", [{"a": (change, 1)} for change in changes], table=table, rules=rules).ravel()
        ).item()

    assert last_step("damping", [1, 1]) == pytest.approx(1)
    assert last_step("damping", [-1, 1]) < 0.1 < 1.5 < last_step("textbook", [-1, 1])


def test_fedfzy_takes_a_table_of_ones_own_and_scales_each_layer_apart():
    rule, settings = find_rule("fedfzy", {"table": [[-1, -1], [1, 1]]}, ())  # F = e
    updates = [
        Update(client, np.array(weights, float), 1)
        for client, weights in zip("abc", ([1, 100, 0], [1, 100, 0], [10, 100, 3]), strict=True)
    ]
    model, _ = rule.aggregate(
        Round(1, np.zeros(3), updates, layers=[slice(place, place + 1) for place in range(3)]), settings
    )
    np.testing.assert_allclose(model, [5 / 3, 100, 1], rtol=1e-6)  # the last has no scale: the plain mean


def test_scaffold_finds_the_optimum_that_fedavg_drifts_from():
    """Two clients with losses 0.5 (w - 0)^2 and 4.5 (w - 10)^2, whose sum is least at 9."""
    rule, settings = find_rule("scaffold.py:scaffold", {}, (CHECKOUT / "examples" / "scaffold.py",))

    def final_model(corrected):
        model, state, memories = np.zeros(1), {}, {}
        for number in range(1, 60):
            updates = []
            for client, curvature, optimum in ("a", 1, 0), ("b", 9, 10):
                half, weights = (
                    rule.client_half(model, state.get("broadcast"), memories.get(client), settings),
                    model,
                )
                for _ in range(10):
                    gradient = curvature * (weights - optimum)
                    weights = weights - 0.05 * (half.correct(gradient, weights) if corrected else gradient)
                updates.append(Update(client, weights, 1, half.finish(weights, 10, 0.05)))
                memories[client] = half.memory
            model, state = rule.aggregate(Round(number, model, updates, state, fleet_size=2), settings)
        return model.item()

    assert final_model(corrected=True) == pytest.approx(9)
    assert final_model(corrected=False) < 7.5
