"""What a client has to send once it has done a task."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from fedload.protocol.message import Message
from fedload.protocol.results import (
    Evaluated,
    Failure,
    Forecasted,
    InvalidResultError,
    Result,
    TaskReport,
    Trained,
)
from fedload.protocol.tasks import Task

ReplyT = TypeVar("ReplyT")


class Outcome(NamedTuple):
    result: Result
    update: bytes | None = None
    seconds: float = 0

    def report(self, counts: tuple[int, int]) -> TaskReport:
        return TaskReport(result=self.result, seconds=self.seconds, bytes=counts)

    def message(self, counts: tuple[int, int]) -> Message:
        return Message.of(self.report(counts).encode(), self.update)

    def deliver(self, send: Callable[["Outcome"], ReplyT]) -> ReplyT:
        """Sends the result. If the server refuses it, sends a failure, so that the server stops waiting."""
        try:
            return send(self)
        except InvalidResultError as refusal:
            return send(Outcome(Failure.saying(f"refused: {refusal}"), seconds=self.seconds))

    def describe(self, task: Task) -> str:
        return f"{self._summary(task)}  {self.seconds:.1f} s"

    def _summary(self, task: Task) -> str:
        match self.result:
            case Trained(loss=loss):
                return f"round {task.round:>2}  trained  loss {loss:.4f}"
            case Evaluated(rmse=float(rmse)):
                return f"round {task.round:>2}  evaluated  RMSE {rmse:.4f}"
            case Forecasted(has_forecast=has_forecast):
                return "made the day's forecast" if has_forecast else "made no forecast"
            case Failure(message=message):
                return f"run {task.run}  {task.kind} failed: {message}"
        return f"run {task.run}  {task.kind} done"
