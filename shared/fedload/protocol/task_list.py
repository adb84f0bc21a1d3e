"""Every kind of task, so that one can be decoded."""

from functools import cache, reduce
from operator import or_
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from fedload.protocol import tasks
from fedload.protocol.feeders import CountReadings, SumLoad
from fedload.protocol.tasks import Task

TASKS: list[type[Task]] = [
    tasks.Describe,
    tasks.Survey,
    tasks.Train,
    tasks.Evaluate,
    tasks.Compare,
    tasks.Finish,
]
TASKS += [tasks.SurveyPrivately, tasks.FinishPrivately, tasks.JoinSum, tasks.ShareSeeds, tasks.Unmask]
TASKS += [
    tasks.MaskedMoments,
    tasks.MaskedTrain,
    tasks.MaskedEvaluate,
    tasks.MaskedCompare,
    tasks.MaskedScores,
]
TASKS += [tasks.MakeForecast, CountReadings, SumLoad]


def any_task() -> Any:
    """The union of all listed tasks."""
    return Annotated[reduce(or_, TASKS), Field(discriminator="kind")]


def decode_task(body: bytes) -> Task:
    return _adapter().validate_json(body)


@cache
def _adapter() -> TypeAdapter[Task]:
    return TypeAdapter(any_task())
