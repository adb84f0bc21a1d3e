"""What a worker process needs to know of a run to train and score a baseline."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from fedload.basics import Role, Tensor
from fedload.client.identity import cached_windows
from fedload.client.learner import Learner
from fedload.client.runtime import Runtime, open_plan
from fedload.protocol.plan import Recipe
from fedload.user_code import UserFiles
from fedload_lab.runs.data_source import DataSource


class BaselineClient(NamedTuple):
    name: str
    role: Role
    source: DataSource


@dataclass(frozen=True)
class BaselineContext:
    plan: bytes
    recipe: Recipe  # The plan holds it too, but opening the plan starts LiteRT, which only a worker needs.
    user_files: Callable[[], UserFiles]
    first_model: Tensor

    @property
    def runtime(self) -> Runtime:
        return open_plan(self.plan, self.user_files())[1]

    @property
    def is_adaptive(self) -> bool:
        """Whether the baselines get the correction that the run's own forecasts get."""
        return self.recipe.personalization.adaptive

    def learner(self, member: BaselineClient) -> Learner:
        layout = self.recipe.layout.for_role(member.role)
        return Learner(self.runtime, cached_windows(member.source.load(), layout))
