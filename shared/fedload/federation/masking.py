"""Whether a run can be masked, and how much noise it needs."""

from fedload.errors import FedloadError, name_some
from fedload.experiment.schema import Experiment
from fedload.federation.attendance import quorum_of
from fedload.federation.rules.base import Rule
from fedload.federation.state import BaseRun, Run
from fedload.privacy.noise import calibrate, describe_noise
from fedload.protocol.masking import Noise

_WITHOUT_MASKING = (
    "To run without masking, set privacy.masking = false. "
    "A pilot's devices must then be started with --allow-plain."
)


def require_maskable(experiment: Experiment, rule: Rule | None = None) -> None:
    if not experiment.privacy.is_masked:
        return
    obstacles = {
        f"The rule {experiment.aggregation.rule} needs each client's own update": rule
        and rule.needs_single_updates,
        "Clustering needs a summary of each client's readings": experiment.clustering.enabled,
        "The codec top_k sends other weights for each client": "top_k" in experiment.codecs.updates,
        "An asynchronous round discounts each update by its own age": experiment.training.mode == "async",
        "The selection power_of_choice needs each client's own loss": experiment.training.selection
        == "power_of_choice",
        "faults.faulty changes single updates on the server": experiment.faults.faulty,
    }
    for obstacle, applies in obstacles.items():
        if applies:
            raise FedloadError(f"{obstacle}, so it cannot be masked. {_WITHOUT_MASKING}")


def require_a_group(experiment: Experiment, trainers: int) -> None:
    privacy = experiment.privacy
    if privacy.is_masked and (cohort := _cohort_size(experiment, trainers)) < privacy.min_group:
        raise FedloadError(
            f"A masked round needs {privacy.min_group} training clients to hide each other, and this run has "
            f"{cohort}. For a smaller group, lower privacy.min_group and each device's --min-group. "
            + _WITHOUT_MASKING
            * (not privacy.epsilon)
        )


def noise_for(run: BaseRun, length: int) -> Noise | None:
    """The noise is sized for the fewest clients that make a quorum. A round with fewer is void."""
    privacy = run.experiment.privacy
    if not privacy.epsilon:
        return None
    cohort = _cohort_size(run.experiment, len(run.clients.rosters.able_to_train))
    survivors = max(quorum_of(run, cohort), privacy.min_group)
    return calibrate(privacy, run.experiment.training.rounds, length, cohort, survivors)


def describe_abstentions(run: BaseRun) -> list[str]:
    if not (names := [name for name, row in run.clients.items() if row.survey and row.survey.abstains]):
        return []
    why = "it would pass their --max-epsilon"
    if not run.experiment.privacy.epsilon or run.experiment.privacy.repeatable:
        why = "with --max-epsilon they join only sums with secret noise"
    return [f"These devices add nothing to the run, since {why}: {name_some(names)}."]


def notices_of(run: Run) -> tuple[str, ...]:
    """What the operator should know before the first round."""
    if not run.setup.noise:
        return run.setup.ignored
    cohort = _cohort_size(run.experiment, len(run.clients.rosters.able_to_train))
    return *run.setup.ignored, describe_noise(run.setup.noise, cohort)


def _cohort_size(experiment: Experiment, trainers: int) -> int:
    wanted = experiment.training.clients_per_round
    return trainers if wanted == "all" else min(wanted, trainers)
