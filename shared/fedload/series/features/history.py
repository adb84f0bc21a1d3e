"""A client's readings, arranged so that features can be looked up for any origin."""

from collections.abc import Callable

import numpy as np

from fedload.basics import DAY, HOUR, Floats, Tensor
from fedload.series.calendar import are_holidays, weekdays
from fedload.series.features.clocks import clock_evidence, follows_utc, training_evidence
from fedload.series.layout import Layout
from fedload.series.past_days import PastDays
from fedload.series.readings import Readings
from fedload.series.scaling import Scaling, scaled
from fedload.series.schedule import Schedule
from fedload.series.trailing import trailing_max, trailing_mean, trailing_min

# A look-back up to this long is never shortened, so sums give the same bits however long the history is.
_USUAL_LOOKBACK_DAYS = 84
_MIN_LEVEL = 1e-6  # This avoids dividing by zero for a meter that has read only zeros.
CLOCK = "time"  # This key of the scaling holds the evidence on the home's clock. No column has that name.


class History:
    """Each series here is indexed by origin, and its entry covers only the steps before that origin."""

    def __init__(self, readings: Readings, layout: Layout, scaling: Scaling, is_fitting: bool) -> None:
        self.layout, self.schedule = layout, Schedule(readings, layout)
        self.power = power = readings.power
        self.inputs = {name: scaled(readings, name, scaling) for name in layout.columns}
        self.steps_a_day = DAY // layout.step
        # Days before the first reading add nothing, and a look-back of centuries would fill the memory.
        useful_days = max(len(power) // self.steps_a_day + 2, _USUAL_LOOKBACK_DAYS)
        self.ages = np.arange(
            1, min(max(layout.lookback // self.steps_a_day, 1), useful_days) + 1, dtype=np.float32
        )

        local = self.schedule.local_times
        self.positions = local // layout.step
        self.utc_positions = readings.times(np.arange(len(local))) // layout.step
        self.first_day = int(local.min()) // DAY - len(self.ages) - 1
        days = np.arange(self.first_day, local.max() // DAY + 1)
        self.is_holiday = are_holidays(days, readings.meter.country)
        self.is_rest_day = self.is_holiday | (weekdays(days) >= 5)

        self._series: dict[object, Floats] = {}
        self._past_days: dict[tuple[float, bool], PastDays] = {}
        week, whole = (trailing_mean(np.abs(power), steps) for steps in (self.steps(168), layout.lookback))
        self.level = np.fmax(week, whole / 4) + _MIN_LEVEL  # It is NaN where the look-back has no reading.
        self.floor = np.where(trailing_min(power, layout.lookback) < 0, -np.inf, 0)

        self.by_utc = np.zeros(len(power) + 1, bool)
        if "either_clock" in layout.features and np.ptp(self.positions - self.utc_positions):
            evidence = clock_evidence(power, self._usual_by(False), self._usual_by(True), self.level[:-1])
            if is_fitting:
                scaling[CLOCK] = training_evidence(
                    evidence[slice(*map(readings.index, layout.span("train")))]
                )
            self.by_utc = follows_utc(evidence, scaling.get(CLOCK), layout)

    def steps(self, hours: float) -> int:
        return min(max(int(hours * HOUR // self.layout.step), 1), self.layout.lookback)

    def mean(self, hours: float) -> Floats:
        return self.series(("mean", hours), lambda: trailing_mean(self.power, self.steps(hours)))

    def lookback_mean(self) -> Floats:
        return self.series("lookback", lambda: trailing_mean(self.power, self.layout.lookback))

    def lowest(self, hours: float) -> Floats:
        return self.series(("min", hours), lambda: trailing_min(self.power, self.steps(hours)))

    def highest(self, hours: float) -> Floats:
        return self.series(("max", hours), lambda: trailing_max(self.power, self.steps(hours)))

    def series(self, key: object, compute: Callable[[], Floats]) -> Floats:
        if key not in self._series:
            self._series[key] = compute()
        return self._series[key]

    def expected(self) -> Floats:
        """Each step's usual load, from the days before it. Unlike the other series, it is indexed by step."""

        def compute() -> Floats:
            by_utc = self.by_utc[:-1]
            return (
                np.where(by_utc, self._usual_by(True), self._usual_by(False))
                if by_utc.any()
                else self._usual_by(False)
            )

        return self.series("expected", compute)

    def past_days(self, hours: float, by_utc: bool) -> PastDays:
        """The readings by day and time of day or, with `hours`, their means up to and including each step."""
        if (hours, by_utc) not in self._past_days:
            values = self.mean(hours)[1:] if hours else self.power
            positions = (self.utc_positions if by_utc else self.positions)[: len(values)]
            ahead = self.layout.horizon + 3 * self.steps_a_day
            self._past_days[hours, by_utc] = PastDays(
                values, positions, self.steps_a_day, len(self.ages), ahead
            )
        return self._past_days[hours, by_utc]

    def decay(self, half_life: float, days: float = np.inf) -> Tensor:
        """A weight for each earlier day, which halves with every `half_life` days and ends after `days`."""
        return (0.5 ** (self.ages / half_life) * (self.ages <= days)).astype(np.float32)

    def _usual_by(self, by_utc: bool) -> Floats:
        positions = (self.utc_positions if by_utc else self.positions)[: len(self.power)]
        return self.series(
            ("usual", by_utc), lambda: self.past_days(0, by_utc).means(positions, self.decay(10, 28))
        )
