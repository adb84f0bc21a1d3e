"""Each run's rounds in one table, with what they cost."""

from collections.abc import Sequence

import pandas as pd

from fedload_lab.runs.folder import RunFolder
from fedload_lab.sweeps.grid import Cell


def gather_rounds(cells: Sequence[Cell], runs: Sequence[RunFolder]) -> pd.DataFrame:
    return pd.DataFrame(
        {"setting": cell.setting, "seed": cell.experiment.seed, "round": round.round, "rmse": round.rmse}
        | {"bytes": round.bytes_up + round.bytes_down, "seconds": round.seconds}
        | {"shap_seconds": sum(part.shap_seconds or 0 for part in round.by_client.values())}
        | dict(round.aggregation or {})
        for cell, run in zip(cells, runs, strict=True)
        for round in run.rounds()
    )
