"""The numbers that each client adds to a masked sum, which scores the fleet and no single client.

Only metrics that every client has are summed. A metric that few clients have would not hide them.
"""

import math
from collections.abc import Collection, Mapping

from fedload.evaluation.metrics import Metrics
from fedload.evaluation.naive import NAIVE_FORECASTS

MAX_RATIO = (
    2  # A ratio of two errors is limited to this factor, so that no client decides a comparison alone.
)


def federated_result(methods: Collection[str]) -> str:
    """The method that a client ends up with. The choice does not depend on the test errors."""
    return next(name for name in ("adaptive", "personal", "cluster", "global") if name in methods)


def fleet_numbers(scores: Mapping[str, Metrics], csv_bytes: int, compressed_bytes: int) -> dict[str, float]:
    """One client's numbers by name, in an order that depends only on the methods."""
    numbers: dict[str, float] = {"csv_bytes": csv_bytes, "compressed_bytes": compressed_bytes}
    for method in sorted(scores):
        for metric in "rmse", "mae", "bias", "pinball", "coverage", "points":
            numbers[f"{method}.{metric}"] = scores[method].get(metric, 0)
    own = scores[federated_result(scores)]["rmse"]
    naive = {name: scores[name]["rmse"] for name in NAIVE_FORECASTS if name in scores}
    for method, error in naive.items():
        ratio = min(max(own / error, 1 / MAX_RATIO), MAX_RATIO) if error else 1
        numbers |= {
            f"{method}.log_ratio": math.log(ratio),
            f"{method}.log_ratio_squared": math.log(ratio) ** 2,
        }
    return numbers | {"naive_wins": float(min(naive.values(), default=math.inf) < own)}


def fleet_names(methods: Collection[str]) -> list[str]:
    return list(fleet_numbers({method: {"rmse": 1} for method in methods}, 0, 0))
