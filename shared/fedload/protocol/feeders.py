"""The tasks with which homes add up their feeder's load. Each is the vector of one masked sum."""

from typing import Literal

from fedload.feeders.orders import Span
from fedload.protocol.masking import Inbox, Masked
from fedload.protocol.tasks import Blob, Task


class FeederTask(Task):
    result_type = Masked

    span: Span
    now: int  # The client uses no reading from after this time.
    away: tuple[int, ...] = ()  # The experiment makes the client miss the day that starts at each of these.
    inbox: Inbox


class CountReadings(FeederTask):
    """Say for each step whether you have a reading."""

    kind: Literal["masked_counts"] = "masked_counts"


class SumLoad(FeederTask):
    """Give your load at each step, as its difference from what you last gave for that time of day."""

    kind: Literal["masked_load"] = "masked_load"
    withheld: tuple[tuple[int, int], ...] = ()  # the first and the end of each run of steps to leave out
    last_sum: int | None = None  # the end of the latest sum that holds this client, if the total still has it
    ahead: Span | None = None  # Also give your own forecasts for these times.
    plan: str | None = None  # Make them with this run's model. Otherwise they are those of the day.

    def downloads(self) -> dict[Blob, str]:
        return {"plan": self.plan} if self.plan else {}
