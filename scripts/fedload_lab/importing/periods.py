"""A column that numbers the periods of a day, such as hours 1 to 25 or settlement periods 1 to 50."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedload.basics import DAY, HOUR, Floats
from fedload.series.times import parse_timezone

NUMBER = re.compile(r"(\d{1,3})([.,]0|:00)?")


def parse_number(cell: str) -> int:
    if not (match := NUMBER.fullmatch(cell)):
        raise ValueError(cell)
    return int(match[1])


class Periods(NamedTuple):
    first: int  # the number of a day's first period: 0 or 1
    seconds: int  # the length of each period
    last_by_day: dict[float, float]

    @classmethod
    def find(cls, chunks: Iterable[tuple[Floats, Floats]]) -> "Periods | None":
        """Finds the numbering from the whole file. Returns None for hours 0 to 23, which are times of day."""
        parts = [pd.Series(numbers).groupby(days).agg(["min", "max"]) for days, numbers in chunks]
        by_day = pd.concat(parts).groupby(level=0).agg({"min": "min", "max": "max"})
        first = int(by_day["min"].min() > 0)
        count = by_day["max"].max() - first + 1
        for usual in 24, 48, 96, 288:
            if usual <= count <= usual * 25 / 24 and (first, count) != (0, 24):
                return cls(first, DAY // usual, dict(zip(by_day.index, by_day["max"], strict=True)))
        return None

    def ends(self, numbers: Floats) -> Floats:
        """The end of each period, in seconds after midnight."""
        return (numbers - self.first + 1) * self.seconds

    def offsets(self, days: Floats, zone: str) -> Floats:
        """The UTC offset of each row whose day numbers its periods straight through a clock change.

        Such periods count from midnight, so they get midnight's offset. Any other day follows the local
        clock, as where hour 3 is left out in spring, and gets NaN.
        """
        offsets = {}
        for day in np.unique(days[~np.isnan(days)]).tolist():
            start, end = (_offset_at(midnight, zone) for midnight in (day, day + DAY))
            last_end = (self.last_by_day.get(day, 0) - self.first + 1) * self.seconds
            if (start < end and last_end <= DAY - HOUR) or last_end > DAY:
                offsets[day] = start
        return pd.Series(days).map(offsets).to_numpy(np.float64)


def _offset_at(clock: float, zone: str) -> float:
    return clock - datetime.fromtimestamp(clock, UTC).replace(tzinfo=parse_timezone(zone)).timestamp()
