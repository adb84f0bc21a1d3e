"""A row of features for each step ahead: the latest readings, the home's habits at that time of day,
the calendar, and any weather. Load is divided by the window's own level, so that homes look alike.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fedload.basics import DAY, HOUR, Floats, Indices, Mask, Tensor
from fedload.series.calendar import are_holidays, local_times, weekdays
from fedload.series.encoders.base import Encoded, Scaling, fit_scaling, scaled
from fedload.series.gaps import take
from fedload.series.layout import Layout
from fedload.series.past_days import Days, PastDays, dot
from fedload.series.readings import TARGET, Meter, Readings
from fedload.series.times import format_duration
from fedload.series.trailing import trailing_max, trailing_mean, trailing_min

Features: TypeAlias = Iterator[tuple[str, NDArray[Any]]]

# A look-back up to this long is never shortened, so sums give the same bits however long the history is.
_USUAL_LOOKBACK_DAYS = 84
_MIN_LEVEL = 1e-6  # This avoids dividing by zero for a meter that has read only zeros.
_MAX_FEATURE = 20  # Features are clipped, so that a spike after an idle week cannot swamp the network.


class ProfileEncoder:
    def __init__(self, readings: Readings, layout: Layout, scaling: Scaling | None) -> None:
        if scaling is None:
            scaling = fit_scaling(
                readings, layout, [*layout.columns], lambda values: (values.mean(), values.std())
            )
        self.scaling = scaling
        self._layout = layout
        self._power = power = readings.power
        self._inputs = {name: scaled(readings, name, scaling) for name in layout.columns}
        self._steps_a_day = DAY // layout.step
        # Days before the first reading add nothing, and a look-back of centuries would fill the memory.
        useful_days = max(len(power) // self._steps_a_day + 2, _USUAL_LOOKBACK_DAYS)
        days_back = min(max(layout.lookback // self._steps_a_day, 1), useful_days)
        self._age = np.arange(1, days_back + 1, dtype=np.float32)

        local = local_times(
            readings.times(np.arange(len(power) + layout.horizon + 1)), readings.meter.timezone
        )
        self._positions = local // layout.step
        self._first_day = int(local.min()) // DAY - len(self._age) - 1
        days = np.arange(self._first_day, local.max() // DAY + 1)
        self._is_holiday = are_holidays(days, readings.meter.country)
        self._is_rest_day = self._is_holiday | (weekdays(days) >= 5)

        self._readings = self._past_days(power)
        # Each hourly mean ends with its own step.
        self._hours = self._past_days(trailing_mean(power, self._steps(1))[1:])
        self._recent = dict(self._summarize(power))
        week, whole = (trailing_mean(np.abs(power), steps) for steps in (self._steps(168), layout.lookback))
        # The level is NaN where the look-back has no reading.
        self._level = np.fmax(week, whole / 4) + _MIN_LEVEL
        self._floor = np.where(trailing_min(power, layout.lookback) < 0, -np.inf, 0)
        self._input_means = {
            (name, hours): trailing_mean(values, self._steps(hours))
            for name, values in self._inputs.items()
            for hours in (1, 24, 168)
        }

    @staticmethod
    def input_shape(layout: Layout) -> tuple[int, ...]:
        return layout.horizon, len(_feature_names(layout))

    @staticmethod
    def feature_names(layout: Layout) -> list[str]:
        return _feature_names(layout)

    @staticmethod
    def by_point(inputs: Tensor, layout: Layout) -> Tensor:
        return inputs.reshape(-1, inputs.shape[-1])

    def can_encode(self, origins: Indices) -> Mask:
        return ~np.isnan(self._level[origins])

    def encode(self, origins: Indices) -> Encoded:
        usual, features = self.features(origins[:, None])
        inputs = np.empty((len(features), len(origins), self._layout.horizon), np.float32)
        for place, values in enumerate(features.values()):
            inputs[place] = values
        inputs = np.clip(np.moveaxis(inputs, 0, -1), -_MAX_FEATURE, _MAX_FEATURE, order="C")
        return Encoded(inputs, usual, self._level[origins, None], self._floor[origins, None])

    def features(self, origins: Indices) -> tuple[Floats, dict[str, NDArray[Any]]]:
        """The usual load at each target's time of day, which the model corrects, and the features."""
        targets = origins + np.arange(self._layout.horizon)
        now, then, level = self._positions[origins], self._positions[targets], self._level[origins]
        days = self._readings.before(then, now)
        mean = self._recent["mean_lookback"][origins]
        usual = days.mean(self._decay_weights(10, 28))
        usual = np.where(np.isnan(usual), mean, usual)

        is_alike = self._days_alike(then)
        before_now = [self._readings.before(now - back, now) for back in (1, 2, 3)]
        latest = [take(self._power, origins - back) for back in (1, 2, 3, 4)]
        loads = {
            **{f"lag_{back}": values for back, values in enumerate(latest, 1)},
            **{name: values[origins] for name, values in self._recent.items()},
            **dict(self._habits(days, is_alike, then, now)),
            **{
                f"usual_at_lag_{back}": past.mean(self._decay_weights(10, 28))
                for back, past in enumerate(before_now, 1)
            },
            "long_usual_at_lag_1": before_now[0].mean(self._decay_weights(40)),
        }
        others = {"lag_1_is_missing": np.isnan(latest[0]), "history": days.present[..., :28].mean(axis=-1)}
        for name, values in self._follow_ups(days, before_now, latest, is_alike, usual, level):
            (loads if name.startswith("after") else others)[name] = values
        relative = {
            name: np.where(np.isnan(values), usual, values) / level - 1 for name, values in loads.items()
        }
        return usual, {
            **relative,
            **others,
            **dict(self._calendar(then)),
            **dict(self._other_inputs(origins, targets)),
        }

    def _summarize(self, power: Floats) -> Iterator[tuple[str, Floats]]:
        for hours in 2, 6, 12, 24, 72, 168:
            yield f"mean_{hours}h", trailing_mean(power, self._steps(hours))
        yield "mean_lookback", trailing_mean(power, self._layout.lookback)
        changes = np.abs(np.diff(power, prepend=np.nan))
        for hours in 6, 24, 168:
            yield f"min_{hours}h", trailing_min(power, self._steps(hours))
            yield f"max_{hours}h", trailing_max(power, self._steps(hours))
            yield f"unrest_{hours}h", trailing_mean(changes, max(self._steps(hours) - 1, 1))

    def _habits(self, days: Days, is_alike: Tensor, then: Indices, now: Indices) -> Features:
        """Features of earlier days' load, at the target's time of day and in the hours on either side."""
        month, fresh, weekly = self._decay_weights(10, 28), self._decay_weights(3, 28), self._age % 7 == 0
        yield from ((f"day_{back}", days.day(back)) for back in (1, 2, 7))
        yield "usual", days.mean(month)
        yield "fresh_usual", days.mean(fresh)
        yield "long_usual", days.mean(self._decay_weights(40))
        yield "usual_on_days_alike", days.mean(self._decay_weights(14, 28) * is_alike)
        yield "long_usual_on_days_alike", days.mean(self._decay_weights(40) * is_alike)
        yield "usual_on_weekday", days.mean(self._decay_weights(60) * weekly)
        for side, shift in ("earlier", -1), ("later", self._steps(1)):
            beside = self._hours.before(then + shift, now)
            yield f"{side}_day_1", beside.day(1)
            yield f"{side}_usual", beside.mean(month)
            yield f"{side}_fresh_usual", beside.mean(fresh)
            yield f"{side}_usual_on_weekday", beside.mean(self._decay_weights(60) * weekly)
        present = days.present[..., :28]
        ranked = np.sort(np.where(present > 0, days.values[..., :28], np.float32(np.nan)), axis=-1)
        last = np.maximum(present.sum(axis=-1, keepdims=True) - 1, 0)
        for percent in 10, 50, 90:
            yield (
                f"percentile_{percent}",
                np.take_along_axis(ranked, np.rint(last * percent / 100).astype(int), -1)[..., 0],
            )

    def _follow_ups(
        self,
        days: Days,
        before_now: list[Days],
        latest: list[Floats],
        is_alike: Tensor,
        usual: Floats,
        level: Floats,
    ) -> Features:
        """Features of what came next on earlier days, favoring days whose last readings match today's."""
        size = level[..., None].astype(np.float32)
        distances = [_distance(past, today, size) for past, today in zip(before_now, latest, strict=False)]
        prior = self._decay_weights(40) * (1 + is_alike) / 2
        # A narrow kernel compares the last step alone, and a wider one compares the last three.
        for name, distance in (
            ("step", 22 * distances[0]),
            ("steps", 5.5 * distances[0] + 2.2 * distances[1] + 1.1 * distances[2]),
        ):
            weights = prior * np.exp(-np.minimum(distance, 30))
            support = dot(days.present, weights)
            yield f"after_like_{name}", (dot(days.values, weights) + usual / 2) / (support + 0.5)
            yield f"days_with_like_{name}", np.log1p(support) / 2

        # A weighted linear regression over those days predicts the target from the last reading.
        weights = self._decay_weights(30) * days.present * before_now[0].present
        weights /= np.maximum(weights.sum(axis=-1, keepdims=True), 1e-9)
        start, end = dot(before_now[0].values, weights), dot(days.values, weights)
        spread = before_now[0].values - start[..., None]
        slope = dot(spread * days.values, weights) / (dot(spread * spread, weights) + 0.05 * level**2)
        yield "slope", (slope := np.clip(slope, -0.5, 1.5))
        yield "after_lag_1", end + slope * (latest[0] - start)

    def _calendar(self, then: Indices) -> Features:
        day, slot = np.divmod(then, self._steps_a_day)
        for turns in 1, 2, 3:
            yield f"clock_sin_{turns}", np.sin(2 * np.pi * turns * slot / self._steps_a_day)
            yield f"clock_cos_{turns}", np.cos(2 * np.pi * turns * slot / self._steps_a_day)
        yield "is_friday", weekdays(day) == 4
        yield "is_saturday", weekdays(day) == 5
        yield "is_holiday", self._is_holiday[day - self._first_day]
        yield "is_rest_day", self._is_rest_day[day - self._first_day]
        yield "follows_rest_day", self._is_rest_day[day - self._first_day - 1]
        yield "nearness", np.exp(-np.arange(self._layout.horizon) * self._layout.step / (3 * HOUR))

    def _other_inputs(self, origins: Indices, targets: Indices) -> Features:
        """Features of the other columns, as differences from last week's mean, since those move the load."""
        days_back = (targets - origins) // self._steps_a_day + 1
        for name, values in self._inputs.items():
            week = self._input_means[name, 168][origins]
            seen = {
                "1h": self._input_means[name, 1][origins],
                "24h": self._input_means[name, 24][origins],
                "day_1": take(values, targets - days_back * self._steps_a_day),
            }
            if name in self._layout.known_ahead:
                seen["ahead"] = take(values, targets)
            yield f"{name}:168h", np.nan_to_num(week).clip(-3, 3)
            yield from (
                (f"{name}:{when}", np.nan_to_num(found - week).clip(-5, 5)) for when, found in seen.items()
            )

    def _days_alike(self, then: Indices) -> Tensor:
        """Which earlier days are of the same kind as the target's day: working days, or days of rest."""
        day = then[..., None] // self._steps_a_day - self._first_day
        return np.asarray(
            self._is_rest_day[day - self._age.astype(int)] == self._is_rest_day[day], np.float32
        )

    def _decay_weights(self, half_life: int, days: float = np.inf) -> Tensor:
        return (0.5 ** (self._age / half_life) * (self._age <= days)).astype(np.float32)

    def _past_days(self, values: Floats) -> PastDays:
        ahead = self._layout.horizon + self._steps_a_day
        return PastDays(values, self._positions[: len(values)], self._steps_a_day, len(self._age), ahead)

    def _steps(self, hours: int) -> int:
        return min(max(hours * HOUR // self._layout.step, 1), self._layout.lookback)


def _distance(past: Days, today: Floats, level: Tensor) -> Floats:
    """The squared distance between today's reading and each earlier day's. A gap counts as far away.

    It uses a square-root scale, on which a kettle's load is far from an idle home's and near an oven's.
    """
    roots = np.sqrt(np.abs(past.values) / level)
    root_today = np.sqrt(np.abs(today[..., None]) / level).astype(np.float32)
    return np.where((past.present > 0) & ~np.isnan(root_today), (roots - root_today) ** 2, np.float32(1))


@cache
def _feature_names(layout: Layout) -> list[str]:
    """Finds the names by encoding one reading, so that no separate list has to be maintained."""
    meter = Meter(timezone="UTC", unit="", step=format_duration(layout.step))
    encoder = ProfileEncoder(Readings(meter, 0, {TARGET: np.ones(1)}), layout, {})
    return list(encoder.features(np.array([[1]]))[1])
