from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from fedload.federation.faults import dropouts, faulty_clients, slow_clients, spoiled
from fedload.federation.run import open_run
from tests.support.fleets import tiny_experiment

NAMES = [f"home-{number:02}" for number in range(25)]


def state(**settings):
    return open_run("0" * 8, tiny_experiment(**settings), NAMES, {})


def test_the_share_that_drops_out_is_met_in_each_round_and_falls_on_all_alike():
    first = state(faults__dropout=0.3)
    rounds = [dropouts(replace(first, round=round), NAMES[:5]) for round in range(1000)]
    assert {len(dropped) for dropped in rounds} == {1, 2}
    assert all(260 < count < 340 for count in Counter(np.concatenate(rounds)).values())
    assert dropouts(state(), NAMES) == []


def test_the_seed_picks_slow_and_faulty_training_clients():
    picks = [faulty_clients(state(faults__faulty=0.2, seed=seed)) for seed in (0, 0, 1)]
    assert picks[0] == picks[1] != picks[2]
    assert len(picks[0]) == 4
    assert set(picks[0]) < set(NAMES[:20])
    assert (len(slow_clients(state(faults__slow=0.001))), slow_clients(state())) == (1, [])


def test_each_fault():
    def spoil(fault, change):
        return spoiled(state(faults__fault=fault, faults__strength=3), "a", np.array(change))

    assert spoil("scale", [1.0, -2]).tolist() == [3, -6]
    assert spoil("sign_flip", [1.0, -2]).tolist() == [-3, 6]
    assert np.std(spoil("noise", [2.0] * 10_000)) == pytest.approx(6, rel=0.03)
