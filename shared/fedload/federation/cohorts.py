"""Who does what: roles for a run, and a cohort for each round."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

from fedload.basics import Role
from fedload.errors import FedloadError, name_some
from fedload.experiment.schema import Experiment
from fedload.federation.sampling import home_of
from fedload.federation.state import BaseRun
from fedload.hashing import random_stream


def assign_roles(clients: Iterable[str], experiment: Experiment) -> dict[str, Role]:
    names = sorted(clients)
    # All the clients that are generated from a home have its role, or a testing client's home would train.
    homes, held_out = sorted({home_of(name, experiment.data) for name in names}), experiment.data.test_clients
    if not isinstance(held_out, tuple):
        count = math.ceil(Fraction(str(held_out)) * len(homes))  # 0.28 * 25 is above 7 in floats
        held_out = tuple(homes[len(homes) - count :])
    if unknown := sorted((testing := set(held_out)) - set(homes)):
        raise FedloadError(f"data.test_clients names clients that do not exist: {name_some(unknown)}.")
    roles: dict[str, Role] = {
        name: "test" if home_of(name, experiment.data) in testing else "train" for name in names
    }
    if unknown := [name for name in experiment.clustering.late_joiners if roles.get(name) != "train"]:
        raise FedloadError(f"clustering.late_joiners must be training clients, unlike {name_some(unknown)}.")
    if unknown := [each.client for each in experiment.links.by_client if each.client not in roles]:
        raise FedloadError(f"links.by_client names clients that do not exist: {name_some(unknown)}.")
    training = list(roles.values()).count("train")
    if not training:
        raise FedloadError("No client is left to train. Lower data.test_clients; it may be 0.")
    wanted = experiment.training.clients_per_round
    if wanted != "all" and wanted > training:
        raise FedloadError(
            f"A round needs {wanted} clients, but only {training} of the {len(names)} are training "
            "clients. Lower training.clients_per_round."
        )
    if experiment.training.mode == "async" and experiment.training.buffer > (
        at_once := training if wanted == "all" else wanted
    ):
        raise FedloadError(
            f"Only {at_once} clients train at a time, so training.buffer must be at most that."
        )
    if training - len(set(experiment.clustering.late_joiners)) < (1 if wanted == "all" else wanted):
        raise FedloadError("Until clustering.late_joiners join, there are too few clients for a round.")
    return roles


def trainers(run: BaseRun, round: int) -> Sequence[str]:
    """The clients that can be drawn in a round."""
    able, clustering = run.clients.rosters.able_to_train, run.experiment.clustering
    not_joined = set(clustering.late_joiners if round < clustering.join_round else ())
    return [name for name in able if name not in not_joined] if not_joined else able


def draw_cohort(candidates: Sequence[str], experiment: Experiment, round: int, busy: int = 0) -> list[str]:
    """Draws at random. `busy` other clients are still at work, and count towards the cohort's size."""
    size = experiment.training.clients_per_round
    if size == "all":
        return list(candidates)
    order = random_stream(experiment.seed, "cohort", round).permutation(len(candidates))
    return sorted(candidates[place] for place in order[: size - busy])
