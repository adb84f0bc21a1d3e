"""Which method is federation's result, and which won."""

from collections.abc import Collection

import pandas as pd

from fedload.evaluation.naive import NAIVE_FORECASTS


def federated_result(methods: Collection[str]) -> str:
    """The method that a client ends up with. The test period has no say."""
    return next(name for name in ("personal", "cluster", "global") if name in methods)


def verdict(metrics: pd.DataFrame, unit: str) -> str:
    errors = metrics.groupby("method", sort=False).rmse.mean().sort_values(kind="stable")
    winner = str(errors.index[0])
    federated = [
        name for name in errors.index if name in ("global", "cluster") or name.startswith("personal")
    ]
    naive = [name for name in errors.index if name in NAIVE_FORECASTS]
    sentence = f"{winner} won, with a mean test RMSE of {errors[winner]:,.4g} {unit} over all clients"
    if winner not in federated:
        rival, what = federated[0], "the best federated model"
    elif naive:
        rival, what = naive[0], "the best naive forecast"
    else:
        return f"{sentence}."
    if errors[rival] == errors[winner]:
        return f"{sentence}; {what}, {rival}, ties with it."
    share = 1 - errors[winner] / errors[rival]
    margin = f"{share:.1%}" if share >= 0.001 else "less than 0.1%"
    return f"{sentence}, {margin} below {what}, {rival} ({errors[rival]:,.4g} {unit})."
