"""Whether the server takes an experiment, and how it completes one."""

from collections.abc import Mapping
from dataclasses import dataclass

from fedload.basics import Role
from fedload.errors import FedloadError
from fedload.experiment.schema import Experiment
from fedload.federation.masking import require_maskable
from fedload.federation.opening import new_run
from fedload.federation.own_methods import require_valid_options
from fedload.federation.rules import find_rule, require_valid_tables
from fedload.federation.state import OpeningRun
from fedload.user_code import UserFiles, supplied_file
from fedload_server.refusals import ConflictError

PILOT = "pilot"


@dataclass(frozen=True)
class Admission:
    user_files: UserFiles = ()
    data: str | None = None  # the name of the clients' data set, which runs record
    is_pilot: bool = False  # whether the clients are other people's devices

    def completed(self, experiment: Experiment) -> Experiment:
        experiment = experiment.with_setting("data.path", self.data or experiment.data.path)
        if self.is_pilot and experiment.privacy.masking == "auto":
            return experiment.with_setting("privacy.masking", True)
        return experiment

    def new_run(
        self, id: str, experiment: Experiment, roles: Mapping[str, Role], data: Mapping[str, str]
    ) -> OpeningRun:
        if experiment.data.generate:
            raise FedloadError("A server has its enrolled clients, so it takes no data.generate.")
        run = new_run(id, experiment := self.completed(experiment), roles, data)
        if any(row.role != roles[client] for client, row in run.clients.items()):
            testing = [name for name, role in roles.items() if role == "test"]
            raise ConflictError(f"data.test_clients must select the enrolled testing clients, {testing}.")
        if experiment.data.clients != "all" and set(experiment.data.clients) != set(roles):
            raise ConflictError("A run takes all enrolled clients, so data.clients must be those.")
        for name in experiment.code_names.values():
            supplied_file(name, self.user_files)
        require_valid_options(experiment, self.user_files)
        require_valid_tables(experiment.aggregation)
        require_maskable(experiment, find_rule(*experiment.aggregation.chosen, self.user_files)[0])
        return run

    def feeder_scope(self, owner: str) -> str:
        """A pilot's devices give each hour once, so all its runs and schedules share one set of sums."""
        return PILOT if self.is_pilot else owner
