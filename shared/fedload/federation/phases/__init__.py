"""A run is a sequence of phases. Each phase is one kind of step, and names the phase that follows it."""

from fedload.federation.phases.base import Phase
from fedload.federation.phases.describe import DescribePhase
from fedload.federation.phases.evaluate import EvaluatePhase
from fedload.federation.phases.finish import FinishPhase
from fedload.federation.phases.survey import SurveyPhase
from fedload.federation.phases.train import TrainPhase
from fedload.federation.state import RunState

PHASES: dict[str, Phase] = {
    "describe": DescribePhase(),
    "survey": SurveyPhase(),
    "train": TrainPhase(),
    "evaluate": EvaluatePhase(),
    "finish": FinishPhase(),
}


def phase_of(state: RunState) -> Phase:
    """A run that is done has no phase."""
    return PHASES[state.stage]
