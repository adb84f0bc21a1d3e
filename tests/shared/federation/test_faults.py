from collections import Counter

import numpy as np
import pytest

from fedload.federation.cohorts import assign_roles
from fedload.federation.faults import dropouts, faulty_clients, slow_clients
from fedload.updates.pipeline import decode_change
from tests.support.fleets import tiny_experiment

NAMES = [f"home-{number:02}" for number in range(25)]
ROLES = assign_roles(NAMES, tiny_experiment())


def test_the_share_that_drops_out_is_met_in_each_round_and_falls_on_all_alike():
    experiment = tiny_experiment(faults__dropout=0.3)
    rounds = [dropouts(NAMES[:5], experiment, round) for round in range(1000)]
    assert {len(dropped) for dropped in rounds} == {1, 2}
    assert all(260 < count < 340 for count in Counter(np.concatenate(rounds)).values())
    assert dropouts(NAMES, tiny_experiment(), 1) == []


def test_the_seed_picks_slow_and_faulty_training_clients():
    picks = [faulty_clients(ROLES, tiny_experiment(faults__faulty=0.2, seed=seed)) for seed in (0, 0, 1)]
    assert picks[0] == picks[1] != picks[2]
    assert len(picks[0]) == 4
    assert picks[0] < set(NAMES[:20])
    assert [len(slow_clients(ROLES, tiny_experiment(faults__slow=share))) for share in (0.001, 0)] == [1, 0]


def test_each_fault():
    def spoil(fault, change):
        experiment = tiny_experiment(faults__fault=fault, faults__strength=3)
        start, fault = np.ones(len(change), np.float32), (experiment.faults, np.random.default_rng(0))
        return (
            decode_change((start + np.float32(change)).tobytes(), start, experiment.codecs, 0, fault).end - 1
        )

    assert spoil("scale", [1.0, -2]).tolist() == [3, -6]
    assert spoil("sign_flip", [1.0, -2]).tolist() == [-3, 6]
    assert np.std(spoil("noise", [2.0] * 10_000)) == pytest.approx(6, rel=0.03)
