"""Which of several settings is best on validation, and whether that is more than chance."""

import numpy as np
import pandas as pd

from fedload.errors import name_some
from fedload.evaluation.differences import trimmed_mean, typical_difference

MAX_TIED = 2  # So many of the settings that tie with the first get a verdict too.
_MUST_AGREE = {
    "task": "forecast different things",
    "readings": "have different readings",
    "period": "are validated on different periods",
}


def rank_settings(validation: pd.DataFrame, settings: list[str], metric: str) -> tuple[list[str], list[str]]:
    """Ranks the settings by their federated results. Returns the leaders, and sentences that name them."""
    if len(settings) == 1:
        return settings, []
    for column, difference in _MUST_AGREE.items():
        if validation[column].nunique() > 1:
            return settings, [f"The settings {difference}, so none is named best."]
    errors = validation.pivot(index=["client", "seed"], columns="setting", values=metric)
    errors = errors.reindex(columns=settings)
    if len(validation) and not set.intersection(
        *(set(rows["seed"]) for _, rows in validation.groupby("setting"))
    ):
        return settings, ["The settings share no seed, so a lead could be a seed's luck. None is named best."]
    errors = errors[(errors > 0).all(axis=1)]
    by_seed = {setting: errors[setting].unstack("seed").dropna().to_numpy() for setting in settings}
    if not (size := by_seed[settings[0]].shape)[0]:
        return settings, ["No client has a validation error in every setting, so none is named best."]

    logs = np.column_stack([np.log(table).mean(axis=1) for table in by_seed.values()])
    typical = trimmed_mean(logs - logs.mean(axis=1, keepdims=True))
    best, *others = (settings[place] for place in np.argsort(typical, kind="stable"))
    differences = {other: typical_difference(by_seed[best], by_seed[other]) for other in others}
    basis = f"{size[0]:,} client{'s' * (size[0] > 1)} and {size[1]} seed{'s' * (size[1] > 1)}"
    if tied := [other for other in others if differences[other].is_tie]:
        return [best, *tied[:MAX_TIED]], [
            f"No setting is best on validation: {best} ties with {name_some(tied)}, over {basis}."
        ]
    lead = differences[others[0]].sentence("It", f"the runner-up, {others[0]}")
    return [best], [f"Best on validation: {best}, over {basis}.", lead]
