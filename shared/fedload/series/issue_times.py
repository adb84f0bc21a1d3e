"""When each day's forecast is issued in one time zone, and which day it covers."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from fedload.series.times import parse_timezone

ONE_DAY = timedelta(days=1)


class IssueTimes(NamedTuple):
    timezone: str
    # Seconds after midnight, for a forecast of the next day. None means midnight, for the day that starts.
    issue: int | None

    def time(self, day: date) -> int:
        """If the clock shows that time twice, the first counts. If it skips it, the issue comes later."""
        return self._at(day, self.issue or 0)

    def latest_day(self, now: float) -> date:
        """The day of the last issue at or before `now`."""
        day = datetime.fromtimestamp(now, parse_timezone(self.timezone)).date()
        return day if self.time(day) <= now else day - ONE_DAY

    def target_day(self, day: date) -> date:
        return day if self.issue is None else day + ONE_DAY

    def target_span(self, day: date) -> tuple[int, int]:
        target = self.target_day(day)
        return self._at(target, 0), self._at(target + ONE_DAY, 0)

    def days_within(self, start: int, end: int) -> list[date]:
        """The days whose forecasts are issued from `start` on, and cover nothing after `end`."""
        days = [self.latest_day(start - 1) + ONE_DAY]
        while self.target_span(days[-1])[1] <= end:
            days.append(days[-1] + ONE_DAY)
        return days[:-1]

    def _at(self, day: date, seconds: int) -> int:
        local = datetime.combine(day, time()) + timedelta(seconds=seconds)
        return int(local.replace(tzinfo=parse_timezone(self.timezone)).timestamp())
