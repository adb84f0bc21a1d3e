"""What a client's result must satisfy before it is stored, so that no stored one can stop a run."""

from typing import NoReturn

import numpy as np

from fedload.basics import PERIODS
from fedload.errors import FedloadError
from fedload.experiment.schema import TRAINED_BASELINES
from fedload.federation.state import RunState
from fedload.protocol.buffers import MAX_WEIGHT, is_sound
from fedload.protocol.results import Description, Evaluated, Failure, Finished, Result, Surveyed, Trained
from fedload.series.encoders import ENCODERS
from fedload.series.times import parse_timezone
from fedload.updates.codecs import update_chain
from fedload.updates.encoding import read_update

SUMMARY_LENGTH = 8


def vet(state: RunState, client: str, result: Result, update: bytes | None) -> None:
    if result.kind not in (state.stage, "failure"):
        _refuse(f"A {state.stage} task does not take a {result.kind} result.")
    if (update is not None) != isinstance(result, Trained):
        _refuse("A train result comes with an update, and no other does.")
    match result:
        case Description():
            _vet_description(state, client, result)
        case Surveyed():
            _vet_survey(state, client, result)
        case Trained():
            _vet_importance(state, result.importance, required=state.needs_importance)
            _vet_update(state, update or b"")
        case Finished():
            _vet_scores(state, result)
        case Evaluated() | Failure():
            pass


def _vet_description(state: RunState, client: str, description: Description) -> None:
    if state.data.get(client, description.data) != description.data:
        _refuse("It does not hold the readings that the run was submitted for.")
    if description.end <= description.start:
        _refuse("Its readings end before they start.")
    try:
        parse_timezone(description.timezone)
    except ValueError:
        _refuse("Its time zone is unknown.")


def _vet_survey(state: RunState, client: str, survey: Surveyed) -> None:
    layout = state.layout
    assert layout
    for period in PERIODS:
        start, end = layout.for_role(state.enrolled[client]).span(period)
        steps = -((start - end) // layout.step)
        origins = steps * layout.step // (23 * 3600) + 1 if layout.at_midnight else steps
        if (claimed := getattr(survey, period)) > origins * layout.horizon:
            _refuse(f"{claimed:,} samples are more than the {period} period can hold.")
    if layout.encoder == "weather" and survey.train:
        size = _features(state) + 2  # with the count and the output
        rows = survey.moments or ()
        if [len(row) for row in rows] != [size] * size or rows[0][0] != survey.train:
            _refuse(f"Its moments must be {size} by {size}, and start with its count of samples.")
    needs_summary = state.experiment.clustering.enabled and survey.train
    if (survey.summary is not None or needs_summary) and len(survey.summary or ()) != SUMMARY_LENGTH:
        _refuse(f"Its summary must have {SUMMARY_LENGTH} numbers.")


def _vet_update(state: RunState, update: bytes) -> None:
    """Against a model of zeros, so that of a difference it is the change that is bounded."""
    zeros = np.zeros(state.shared_weights().sum(), np.float32)
    if not all(
        map(is_sound, read_update(update, update_chain(state.experiment.codecs), zeros, state.extra_values))
    ):
        _refuse(f"The update has a weight beyond ±{MAX_WEIGHT:g}. Lower the learning rate.")


def _vet_importance(state: RunState, shares: tuple[float, ...] | None, required: bool) -> None:
    if shares is None and not required:
        return
    if not shares or len(shares) != _features(state) or min(shares) < 0 or abs(sum(shares) - 1) > 1e-3:
        _refuse("Its importances must be one share for each feature, adding up to 1.")


def _vet_scores(state: RunState, finished: Finished) -> None:
    _vet_importance(state, finished.importance, required=False)
    methods = set(state.experiment.methods) - set(TRAINED_BASELINES)
    for by_method in filter(None, finished.scores.values()):
        if set(by_method) != methods or not all("rmse" in metrics for metrics in by_method.values()):
            _refuse(f"Its scores must give the RMSE of {', '.join(sorted(methods))}, and of nothing else.")


def _features(state: RunState) -> int:
    assert state.layout
    return len(ENCODERS[state.layout.encoder].feature_names(state.layout))


def _refuse(reason: str) -> NoReturn:
    raise FedloadError(reason)
