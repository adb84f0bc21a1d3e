"""A DataFrame of readings becomes a file, so that it is imported exactly as a file would be."""

from pathlib import Path

import pandas as pd

from fedload.errors import FedloadError

Frame = pd.DataFrame | pd.Series


def write_frame(frame: Frame, file: Path) -> str | None:
    """Returns the time zone of the frame's stamps, if they have a named one."""
    table = frame.to_frame(frame.name or "power") if isinstance(frame, pd.Series) else frame
    if table.columns.nlevels > 1:
        raise FedloadError("The DataFrame's columns have several levels. Give each one a single name.")
    if isinstance(table.index, pd.PeriodIndex):
        table = table.to_timestamp()
    # An index of whole numbers with no name only counts the rows.
    if any(table.index.names) or table.index.dtype.kind not in "iu":
        names = [
            name or ("time" if _holds_times(table, place) else "client")
            for place, name in enumerate(table.index.names)
        ]
        table = table.rename_axis(names)
        table = table.reset_index([name for name in names if name not in table.columns])
    table.to_csv(file, index=False, date_format="%Y-%m-%dT%H:%M:%S%z")
    zones = (getattr(getattr(dtype, "tz", None), "key", None) for dtype in table.dtypes)
    return next((zone for zone in zones if zone), None)


def _holds_times(table: pd.DataFrame, level: int) -> bool:
    return table.index.nlevels == 1 or table.index.get_level_values(level).dtype.kind == "M"
