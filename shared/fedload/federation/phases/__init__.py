"""A run is a sequence of phases. This file holds their order.

describe -> survey -> the phases of ROUND, once for each round -> finish

A masked run has its own phases for the rounds and the end, and may sum the moments after the survey.
"""

from itertools import pairwise
from typing import Any, TypeAlias

from fedload.federation.phases.base import AnyPhase, OpenedPhase
from fedload.federation.phases.describe import DescribePhase
from fedload.federation.phases.evaluate import EvaluatePhase
from fedload.federation.phases.finish import FinishPhase
from fedload.federation.phases.masked_finish import MaskedScoresPhase, PrivateFinishPhase
from fedload.federation.phases.masked_moments import MaskedMomentsPhase
from fedload.federation.phases.masked_round import MaskedEvaluatePhase, MaskedTrainPhase
from fedload.federation.phases.survey import SurveyPhase
from fedload.federation.phases.train import TrainPhase
from fedload.federation.state import Run

Phases: TypeAlias = list[type[OpenedPhase[Any]]]

ROUND: Phases = [TrainPhase, EvaluatePhase]
END: Phases = [FinishPhase]
MASKED_ROUND: Phases = [MaskedTrainPhase, MaskedEvaluatePhase]
MASKED_END: Phases = [PrivateFinishPhase, MaskedScoresPhase]


def following(phase: AnyPhase, run: Run) -> type[OpenedPhase[Any]] | None:
    """The phase that comes after one that has closed, or None if the run is complete."""
    round, end = (MASKED_ROUND, MASKED_END) if run.experiment.privacy.is_masked else (ROUND, END)
    if type(phase) is end[-1]:
        return None
    usual = dict[type, type[OpenedPhase[Any]]]([*pairwise(round), *pairwise(end)])
    return usual.get(type(phase)) or (end[0] if run.is_trained else round[0])


def phase_named(name: str) -> type[AnyPhase]:
    phases: list[type[AnyPhase]] = [
        DescribePhase,
        SurveyPhase,
        MaskedMomentsPhase,
        *ROUND,
        *END,
        *MASKED_ROUND,
        *MASKED_END,
    ]
    return {phase.name: phase for phase in phases}[name]
