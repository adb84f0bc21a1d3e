"""Choosing and scaling the weather features, from the training clients' pooled moments."""

from dataclasses import replace

import numpy as np

from fedload.errors import FedloadError
from fedload.evaluation.shapley import MAX_FEATURES
from fedload.federation.cohorts import trainers
from fedload.federation.correlation import pool_moments
from fedload.federation.state import RunState
from fedload.series.encoders import ENCODERS
from fedload.series.encoders.weather import WeatherEncoder
from fedload.series.layout import Layout


def choose_features(state: RunState) -> RunState:
    """Only the weather encoder has features to choose, and only its clients send moments."""
    layout = state.layout
    assert layout
    if layout.encoder != "weather":
        return state
    statistics = pool_moments(state.surveys[client].moments or () for client in trainers(state))
    candidates = WeatherEncoder.feature_names(layout)
    with_target = dict(zip(candidates, statistics.correlations[-1].tolist(), strict=False))
    strongest = sorted(layout.columns, key=lambda name: -abs(with_target[name]))[
        : state.experiment.data.select or None
    ]
    layout = layout.model_copy(update={"columns": tuple(sorted(strongest))})
    places = [candidates.index(name) for name in WeatherEncoder.feature_names(layout)]
    scaling = tuple(
        (float(statistics.means[place]), float(statistics.deviations[place]) or 1.0) for place in places
    )
    overlaps = np.abs(statistics.correlations[np.ix_(places, places)]).sum(axis=1)
    return replace(
        state,
        layout=layout.model_copy(update={"fleet_scaling": scaling}),
        correlations=with_target,
        distinctness=tuple((1 / overlaps).tolist()),
    )


def count_features(state: RunState) -> int:
    assert state.layout
    return len(ENCODERS[state.layout.encoder].feature_names(state.layout))


def check_importance(state: RunState, shares: tuple[float, ...] | None, required: bool) -> None:
    if shares is None and not required:
        return
    if not shares or len(shares) != count_features(state) or min(shares) < 0 or abs(sum(shares) - 1) > 1e-3:
        raise FedloadError("Its importances must be one share for each feature, adding up to 1.")


def require_explainable(layout: Layout) -> None:
    if layout.encoder != "weather" or len(WeatherEncoder.feature_names(layout)) > MAX_FEATURES:
        raise FedloadError(
            f"Shapley values need the weather encoder, with at most {MAX_FEATURES} features; data.select "
            "keeps fewer. Clustering alone works with any model and any other rule."
        )
