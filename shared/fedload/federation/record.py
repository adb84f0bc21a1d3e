"""All that the server tells the operator about one run."""

from dataclasses import dataclass, field

from pydantic import ConfigDict, with_config

from fedload.basics import Document, Role
from fedload.errors import FedloadError
from fedload.experiment.schema import Experiment
from fedload.federation.state import BaseRun, Run, Setup, TrainingState
from fedload.feeders.load import FeederLoad
from fedload.protocol.operator import RunHeader, TrafficRow
from fedload.protocol.results import Finished, Surveyed, Trained
from fedload.protocol.round_log import RoundLog


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, kw_only=True)
class OpeningState:
    """What is known of a run before its opening has ended."""

    id: str
    experiment: Experiment
    stage: str  # the name of the open phase, or "done"
    round: int
    enrolled: dict[str, Role]
    data: dict[str, str]  # each client's data hash
    left_out: dict[str, str]  # why each of these clients has no results
    # In a sampled run, the fields above hold only the sample. These two hold the rest.
    unsampled: int = 0  # how many clients are outside the sample
    # These are the clients outside the sample that have trained, each with its data hash if it is known.
    others: dict[str, str] = field(default_factory=dict)

    @property
    def roles(self) -> dict[str, Role]:
        """The role of each client that still takes part."""
        return {client: role for client, role in self.enrolled.items() if client not in self.left_out}


@dataclass(frozen=True, kw_only=True)
class RunState(OpeningState, Setup, TrainingState):
    """A run's state after its opening: the setup, the training state and the clients' fields."""

    surveys: dict[str, Surveyed]
    cluster_of: dict[str, int]
    trained: dict[str, Trained]
    finished: dict[str, Finished]
    slow: tuple[str, ...]
    faulty: tuple[str, ...]
    noisy_sums: int = 0  # the most sums with noise that any client has joined


class RunRecord(Document):
    run: RunHeader
    state: RunState | OpeningState
    rounds: tuple[RoundLog, ...]
    traffic: tuple[TrafficRow, ...]
    feeders: tuple[FeederLoad, ...] = ()
    reported: dict[str, int]  # each client's own count of its bytes, as of its last report

    def opened_state(self) -> RunState:
        if not isinstance(self.state, RunState):
            raise FedloadError(f"Run {self.run.id} has not finished its opening.")
        return self.state


def state_of(run: BaseRun, stage: str) -> RunState | OpeningState:
    everyone = run.clients.items()
    rows = [(client, row) for client, row in everyone if row.is_sampled]
    others = [(client, row) for client, row in everyone if row.last_round and not row.is_sampled]
    opening = OpeningState(
        id=run.id,
        experiment=run.experiment,
        stage=stage,
        round=run.round,
        enrolled={client: row.role for client, row in rows},
        data={client: row.data for client, row in rows if row.data},
        left_out=run.clients.rosters.left_out,
        unsampled=len(everyone) - len(rows),
        others={client: row.data or "" for client, row in others},
    )
    if not isinstance(run, Run):
        return opening
    return RunState(
        **vars(opening) | vars(run.setup) | vars(run.training),
        surveys={client: row.survey for client, row in rows if row.survey},
        cluster_of={client: row.cluster for client, row in rows if row.cluster is not None},
        trained={client: row.trained for client, row in rows if row.trained},
        finished={client: row.finished for client, row in rows if row.finished},
        slow=tuple(client for client, row in rows + others if row.is_slow),
        faulty=tuple(client for client, row in rows + others if row.is_faulty),
        noisy_sums=max(row.noisy_sums for _, row in everyone),
    )
