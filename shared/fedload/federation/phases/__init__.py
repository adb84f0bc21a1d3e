"""A run is a sequence of phases. This file holds their order.

describe -> survey -> the phases of ROUND, once for each round -> compare, in a retraining -> finish

A masked run has its own phases for the rounds and the end, and may sum the moments after the survey.
The feeders' sums come last. A schedule's daily job is the forecast phase, and then those sums.
"""

from itertools import pairwise
from typing import Any, TypeAlias

from fedload.federation.phases.base import AnyPhase, OpenedPhase
from fedload.federation.phases.buffered import BufferedPhase
from fedload.federation.phases.compare import ComparePhase, MaskedComparePhase
from fedload.federation.phases.describe import DescribePhase
from fedload.federation.phases.evaluate import EvaluatePhase
from fedload.federation.phases.feeders import CountsPhase, FeedersPhase, LoadPhase, VoidSumPhase
from fedload.federation.phases.finish import FinishPhase
from fedload.federation.phases.forecast import ForecastPhase
from fedload.federation.phases.masked_finish import MaskedScoresPhase, PrivateFinishPhase
from fedload.federation.phases.masked_moments import MaskedMomentsPhase
from fedload.federation.phases.masked_round import MaskedEvaluatePhase, MaskedTrainPhase
from fedload.federation.phases.survey import SurveyPhase
from fedload.federation.phases.train import TrainPhase
from fedload.federation.state import Run

Phases: TypeAlias = list[type[OpenedPhase[Any]]]

ROUND: Phases = [TrainPhase, EvaluatePhase]
ASYNC_ROUNDS: Phases = [BufferedPhase, EvaluatePhase]  # The first repeats itself until the last round.
END: Phases = [FinishPhase]
MASKED_ROUND: Phases = [MaskedTrainPhase, MaskedEvaluatePhase]
MASKED_END: Phases = [PrivateFinishPhase, MaskedScoresPhase]


def following(phase: AnyPhase, run: Run) -> type[OpenedPhase[Any]] | None:
    """The phase that comes after one that has closed, or None if the run is complete."""
    is_masked = run.experiment.privacy.is_masked
    round, end = (MASKED_ROUND, MASKED_END) if is_masked else (ROUND, END)
    round = ASYNC_ROUNDS if run.experiment.training.mode == "async" else round
    # With noise no error may be sent, so each device compares the models by itself when it finishes.
    if run.setup.is_retraining and not run.setup.noise:
        end = [MaskedComparePhase if is_masked else ComparePhase, *end]
    end = [*end, *[FeedersPhase] * run.experiment.feeders.enabled]
    if isinstance(phase, end[-1]):
        return None
    usual = dict[type, type[OpenedPhase[Any]]]([*pairwise(round), *pairwise(end)])
    return usual.get(type(phase)) or (end[0] if run.is_trained else round[0])


def phase_named(name: str) -> type[AnyPhase]:
    phases: list[type[AnyPhase]] = [
        DescribePhase,
        SurveyPhase,
        MaskedMomentsPhase,
        ForecastPhase,
        FeedersPhase,
        VoidSumPhase,
        CountsPhase,
        LoadPhase,
        ComparePhase,
        MaskedComparePhase,
        BufferedPhase,
        *ROUND,
        *END,
        *MASKED_ROUND,
        *MASKED_END,
    ]
    return {phase.name: phase for phase in phases}[name]
