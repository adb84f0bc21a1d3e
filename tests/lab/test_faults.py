"""Faults as an experiment, through whole runs."""

import pytest

from tests.support.chaos import STATEFUL, outcome
from tests.support.fleets import TINY, write_fleet
from tests.support.runs import run_unreported


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    return write_fleet(tmp_path_factory.mktemp("fleet"), [f"home-{number}" for number in range(5)])


def run(fleet, out, backend="sim", **settings):
    changes = {key.replace("__", "."): value for key, value in settings.items()}
    everyone = {"training.clients_per_round": "all"}
    return run_unreported("paper", data=fleet, settings=TINY | everyone | changes, backend=backend, out=out)


@pytest.mark.slow
def test_dropouts_and_stragglers_are_the_same_in_simulation_and_over_http(fleet, tmp_path):
    faults = {
        "faults.dropout": 0.25,
        "faults.slow": 0.25,
        "faults.delay": 60,
        "training.deadline": 8,
        "seed": 1,
    }
    sim, http = (run(fleet, tmp_path / name, name, **STATEFUL | faults) for name in ("sim", "process"))
    assert outcome(sim.folder.path) == outcome(http.folder.path)
    assert sim.rounds.absent.tolist() == http.rounds.absent.tolist()
    assert {why for absent in sim.rounds.absent for why in absent.values()} == {
        "dropped out",
        "missed the deadline",
    }


def test_results_name_those_who_were_missing(fleet, tmp_path):
    results = run(fleet, tmp_path / "run", faults__slow=0.25, training__deadline=30)
    [slow] = results.summary["faults"]["slow"]
    assert results.summary["absences"] == {slow: 2}
    assert all(slow not in clients for clients in results.rounds.clients)


def test_the_median_withstands_a_client_that_fedavg_does_not(fleet, tmp_path):
    def error(rule):
        faults = {"faults.faulty": 0.25, "faults.fault": "sign_flip", "training.learning_rate": 0.02}
        return run(fleet, tmp_path / rule, aggregation__rule=rule, **faults).rounds.rmse.iloc[-1]

    assert error("median") < error("fedavg") / 2


def test_simulated_faults_never_cost_the_quorum(fleet, tmp_path):
    faults = {"faults.dropout": 0.6, "faults.slow": 0.5, "training.deadline": 30, "training.rounds": 8}
    rounds = run(fleet, tmp_path / "run", training__clients_per_round=2, **faults).rounds
    assert {len(clients) for clients in rounds.clients} == {0, 1}
