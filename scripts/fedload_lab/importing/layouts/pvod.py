"""PVOD: a file for each solar station in Hebei, with forecast (nwp) and measured (lmd) weather."""

from pathlib import Path

import pandas as pd

from fedload_lab.importing.layouts.base import FileLayout, Term
from fedload_lab.importing.names import column_key


def _capacities(folder: Path) -> dict[str, float]:
    path = folder / "metadata.csv"
    if not path.is_file():
        return {}
    # Only its ids and numbers are needed, and those are ASCII.
    table = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig", encoding_errors="replace")
    table = table.rename(columns=column_key).reindex(columns=["station_id", "capacity"]).dropna()
    return dict(zip(table["station_id"], table["capacity"].astype(float), strict=True))


PVOD = FileLayout(
    name="PVOD",
    signature=("date_time", "nwp_globalirrad", "lmd_totalirrad", "power"),
    time=("date_time",),
    use=(Term("power"),),
    solar=(Term("power"),),
    inputs="(nwp|lmd)_.+",
    known_ahead="nwp_.+",
    unit="MW",
    timezones=("Asia/Shanghai",),
    clock="UTC",
    step="15min",
    capacities=_capacities,
)
