"""Choosing and scaling the weather features, from the training clients' pooled moments."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fedload.errors import FedloadError
from fedload.evaluation.shapley import MAX_FEATURES
from fedload.federation.correlation import Moments, pool_moments
from fedload.series.encoders import ENCODERS
from fedload.series.encoders.weather import WeatherEncoder
from fedload.series.layout import Layout


class Features(NamedTuple):
    """`Setup` explains each field."""

    layout: Layout
    correlations: dict[str, float]
    distinctness: tuple[float, ...]


def choose_features(layout: Layout, moments: Iterable[Moments], most: int) -> Features:
    """Only the weather encoder has features to choose. If `most` is 0, it keeps them all."""
    if layout.encoder != "weather":
        return Features(layout, {}, ())
    statistics = pool_moments(moments)
    candidates = WeatherEncoder.feature_names(layout)
    with_target = dict(zip(candidates, statistics.correlations[-1].tolist(), strict=False))
    strongest = sorted(layout.columns, key=lambda name: -abs(with_target[name]))[: most or None]
    layout = layout.model_copy(update={"columns": tuple(sorted(strongest))})
    places = [candidates.index(name) for name in WeatherEncoder.feature_names(layout)]
    scaling = tuple(
        (float(statistics.means[place]), float(statistics.deviations[place]) or 1.0) for place in places
    )
    overlaps = np.abs(statistics.correlations[np.ix_(places, places)]).sum(axis=1)
    return Features(
        layout.model_copy(update={"fleet_scaling": scaling}), with_target, tuple((1 / overlaps).tolist())
    )


def count_features(layout: Layout) -> int:
    return len(ENCODERS[layout.encoder].feature_names(layout))


def check_importance(layout: Layout, shares: tuple[float, ...] | None, required: bool) -> None:
    if shares is None and not required:
        return
    if not shares or len(shares) != count_features(layout) or min(shares) < 0 or abs(sum(shares) - 1) > 1e-3:
        raise FedloadError("Its importances must be one share for each feature, adding up to 1.")


def require_explainable(layout: Layout) -> None:
    if layout.encoder != "weather" or len(WeatherEncoder.feature_names(layout)) > MAX_FEATURES:
        raise FedloadError(
            f"Shapley values need the weather encoder, with at most {MAX_FEATURES} features; data.select "
            "keeps fewer. Clustering alone works with any model and any other rule."
        )
