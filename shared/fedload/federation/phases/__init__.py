"""A run is a sequence of phases. This file holds their order.

describe -> survey -> the phases of ROUND, once for each round -> finish
"""

from itertools import pairwise
from typing import Any

from fedload.federation.phases.base import AnyPhase, OpenedPhase
from fedload.federation.phases.describe import DescribePhase
from fedload.federation.phases.evaluate import EvaluatePhase
from fedload.federation.phases.finish import FinishPhase
from fedload.federation.phases.survey import SurveyPhase
from fedload.federation.phases.train import TrainPhase
from fedload.federation.state import Run

ROUND: list[type[OpenedPhase[Any]]] = [TrainPhase, EvaluatePhase]


def following(phase: AnyPhase, run: Run) -> type[OpenedPhase[Any]] | None:
    """The phase that comes after one that has closed, or None if the run is complete."""
    if isinstance(phase, FinishPhase):
        return None
    usual = dict[type, type[OpenedPhase[Any]]](pairwise(ROUND))
    return usual.get(type(phase)) or (FinishPhase if run.is_trained else ROUND[0])


def phase_named(name: str) -> type[AnyPhase]:
    phases: list[type[AnyPhase]] = [DescribePhase, SurveyPhase, *ROUND, FinishPhase]
    return {phase.name: phase for phase in phases}[name]
