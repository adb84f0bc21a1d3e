"""All that the server knows of one feeder. It comes from masked sums alone."""

from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np

from fedload.basics import DAY, Document, Floats, Indices, Mask
from fedload.feeders.differences import UNITS, slots, totals
from fedload.series.readings import FeederName

HISTORY = 210 * DAY  # The forecast looks back this far, so no older load is asked for.


class Stretch(NamedTuple):
    """From `start` on, the total holds this many homes. A new stretch begins whenever the homes change."""

    start: int
    homes: int


class FeederLoad(Document):
    name: FeederName
    unit: str
    step: int
    timezone: str
    country: str | None = None
    rating: float | None = None
    members: dict[str, int] = {}  # when each home's readings ended, as last heard
    problem: str | None = None  # why the latest sum was not made

    start: int = 0
    total: tuple[float | None, ...] = ()  # None where too few homes had a reading, or a sum was lost
    real: tuple[int, ...] = ()  # how many of the homes had a reading at each step
    stretches: tuple[Stretch, ...] = ()
    bottom_up: dict[int, float] = {}  # the sum of the homes' own forecasts, by time

    # The homes have been asked for their load and their forecasts up to these times, and never are again.
    asked_until: int | None = None
    forecast_until: int | None = None
    in_total: dict[str, int] = {}  # the homes in `last_day`, each with the end of its latest sum
    last_day: tuple[int, ...] = ()  # the latest total for each time of day, in whole units

    @property
    def end(self) -> int:
        return self.start + len(self.total) * self.step

    @property
    def values(self) -> Floats:
        return np.array(self.total, float)

    def changed(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def restarted(self) -> Self:
        """The server cannot take one home out of the total, so the homes start it afresh."""
        return self.changed(in_total={}, last_day=())

    def with_sum(
        self, start: int, summed: Indices, real: Indices, is_given: Mask, homes: Collection[str]
    ) -> Self:
        """Adds the summed differences of some homes. `is_given` is false at the steps that were withheld."""
        last_day = np.array(self.last_day or [0] * (DAY // self.step))
        units, last_day = totals(summed, slots(start, len(summed), self.step), last_day)
        total = np.where(is_given, units / UNITS, None).tolist()  # type: ignore[call-overload]
        in_total = self.in_total | dict.fromkeys(homes, start + len(summed) * self.step)
        first = self.start if self.total else start
        lost = (start - first) // self.step - len(self.total)
        return self.changed(
            start=first,
            total=(*self.total, *[None] * lost, *total),
            real=(*self.real, *[0] * lost, *real.tolist()),
            stretches=self.stretches
            + (Stretch(start, len(in_total)),) * (len(in_total) > len(self.in_total)),
            in_total=in_total,
            last_day=tuple(last_day.tolist()),
            problem=None
            if is_given.any()
            else f"Too few homes of {self.name} had readings for the latest sum.",
        )

    def between(self, start: int, end: int) -> Self:
        """The same feeder with only the whole steps between two times."""
        first, last = (
            min(max((time - self.start) // self.step, 0), len(self.total)) for time in (start, end)
        )
        known = [each for each in self.stretches if each.start < self.start + last * self.step]
        past = sum(each.start <= start for each in known)
        return self.changed(
            start=self.start + first * self.step,
            total=self.total[first:last],
            real=self.real[first:last],
            stretches=tuple(known[max(past - 1, 0) :]),
            bottom_up={time: value for time, value in self.bottom_up.items() if time >= start},
        )
