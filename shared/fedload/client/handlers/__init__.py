"""A handler does one kind of task. Its outcome is checked by `gate.py` before it is sent."""

from collections.abc import Callable
from typing import Any, TypeAlias

from fedload.client.handlers import masked
from fedload.client.handlers.compare import handle_compare
from fedload.client.handlers.describe import handle_describe
from fedload.client.handlers.evaluate import handle_evaluate
from fedload.client.handlers.feeder import handle_count_readings, handle_sum_load
from fedload.client.handlers.finish import handle_finish
from fedload.client.handlers.forecast import handle_forecast
from fedload.client.handlers.survey import handle_survey
from fedload.client.handlers.train import handle_train
from fedload.client.identity import Client
from fedload.client.outcome import Outcome
from fedload.client.store import ClientStore
from fedload.protocol import tasks
from fedload.protocol.feeders import CountReadings, SumLoad
from fedload.protocol.tasks import Describe, Downloads, Evaluate, Finish, Survey, Task, Train

Handler: TypeAlias = Callable[[Any, Client, Downloads, ClientStore], Outcome]

HANDLERS: dict[type[Task], Handler] = {
    Describe: handle_describe,
    Survey: handle_survey,
    Train: handle_train,
    Evaluate: handle_evaluate,
    tasks.Compare: handle_compare,
    Finish: handle_finish,
    tasks.SurveyPrivately: handle_survey,
    tasks.FinishPrivately: masked.handle_finish_privately,
    tasks.JoinSum: masked.handle_join,
    tasks.ShareSeeds: masked.handle_share,
    tasks.Unmask: masked.handle_unmask,
    tasks.MaskedMoments: masked.handle_masked_moments,
    tasks.MaskedTrain: masked.handle_masked_train,
    tasks.MaskedEvaluate: masked.handle_masked_evaluate,
    tasks.MakeForecast: handle_forecast,
    CountReadings: handle_count_readings,
    SumLoad: handle_sum_load,
    tasks.MaskedCompare: handle_compare,
    tasks.MaskedScores: masked.handle_masked_scores,
}
