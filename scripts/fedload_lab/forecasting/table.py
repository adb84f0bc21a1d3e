"""Forecasts as one long table. A device prints it too, so this needs no pandas."""

import csv
import io
import math
from collections.abc import Iterable
from typing import Any, TypeAlias

from fedload.evaluation.forecasts import COLUMN_SUFFIXES
from fedload.feeders.forecast import FeederForecast
from fedload.files import spreadsheet_text
from fedload.series.times import format_stamp

Columns: TypeAlias = dict[str, list[Any]]


def stacked(label: str, tables: Iterable[tuple[str, Columns]]) -> Columns:
    """Joins named tables, with their names in a first column."""
    whole: Columns = {label: []}
    for name, columns in tables:
        whole[label] += [name] * len(columns["time"])
        for key, cells in columns.items():
            whole.setdefault(key, []).extend(cells)
    return whole


def as_csv(columns: Columns) -> str:
    text = io.StringIO()
    cells = ([_cell(value) for value in column] for column in columns.values())
    csv.writer(text, lineterminator="\n").writerows([list(columns), *zip(*cells, strict=True)])
    return text.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.7g}"
    return "" if value is None else spreadsheet_text(str(value))


def feeder_table(forecasts: Iterable[FeederForecast]) -> Columns:
    return stacked("feeder", ((each.feeder, _feeder_columns(each)) for each in forecasts))


def _feeder_columns(forecast: FeederForecast) -> Columns:
    daily = {
        "cutoff": format_stamp(forecast.cutoff),
        "unit": forecast.unit,
        "rating": forecast.rating,
        "chance_above_rating": forecast.chance_above_rating,
    }
    return {
        "time": [*map(format_stamp, forecast.times)],
        **{f"forecast{suffix}": [*forecast.values[f"feeder{suffix}"]] for suffix in COLUMN_SUFFIXES},
        **{name: [value] * len(forecast.times) for name, value in daily.items()},
    }
