"""What some origins see of a client's history. Arrays have a row for each origin."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fedload.basics import Floats, Indices, Mask, Tensor
from fedload.series.features.history import History
from fedload.series.gaps import take
from fedload.series.layout import FORMAT_1_FEATURES
from fedload.series.past_days import Days


class Feature(NamedTuple):
    name: str
    values: NDArray[Any]
    is_load: bool = True  # A load is given relative to the level, and the usual load takes a gap's place.


Features: TypeAlias = Iterator[Feature]


class View:
    def __init__(self, history: History, origins: Indices) -> None:
        self.history, self.origins = history, origins[:, None]
        self.targets = history.schedule.targets(origins)
        self.level = history.level[self.origins]
        self.days = self.earlier_days(self.targets)
        self._lags: dict[tuple[int, float], Days] = {}
        usual = self.days.mean(history.decay(10, 28))
        self.usual = np.where(np.isnan(usual), history.lookback_mean()[self.origins], usual)

    def earlier_days(self, steps: Indices, shift: Indices | int = 0, hours: float = 0) -> Days:
        """Readings on the days before the origin, at the time of day of `steps` moved by `shift` steps.

        With `hours`, they are the means over so many hours up to that time.
        """
        history, by_utc = self.history, self.history.by_utc[self.origins[:, 0]]

        def look_up(by_utc: bool, rows: Mask | slice) -> Days:
            positions = history.utc_positions if by_utc else history.positions
            moved = (positions[steps] + shift)[rows]
            return history.past_days(hours, by_utc).before(moved, positions[self.origins[rows]])

        # Each origin follows one clock. Most follow the same one, and the others' rows are then replaced.
        usual = bool(2 * np.count_nonzero(by_utc) > len(by_utc))
        days = look_up(usual, slice(None))
        if (others := by_utc != usual).any():
            days.values[others], days.present[others] = look_up(not usual, others)
        return days

    def at_lag(self, back: int, hours: float = 0) -> Days:
        """What was read `back` steps before the origin's time of day, on the days before the origin."""
        if (back, hours) not in self._lags:
            self._lags[back, hours] = self.earlier_days(self.origins, -back, hours)
        return self._lags[back, hours]

    def before_origin(self, back: int, hours: float = 0) -> Days:
        """What was read `back` steps before the origin on each of the days in `days`, for comparing them."""
        if not self._unread_days.any():
            return self.at_lag(back, hours)
        return self.earlier_days(self.origins, -back - self._unread_days * self.history.steps_a_day, hours)

    def latest(self, back: int) -> Floats:
        return take(self.history.power, self.origins - back)

    @cached_property
    def ages(self) -> Indices:
        """How many days before its target each entry of `days` lies."""
        ages: Indices = self.history.ages.astype(int) + self._unread_days[..., None]
        return ages

    @cached_property
    def target_days(self) -> Indices:
        """The local day of each target, as an index of the history's days."""
        days: Indices = self.history.positions[self.targets] // self.history.steps_a_day
        return days - self.history.first_day

    @cached_property
    def is_alike(self) -> Tensor:
        """Which earlier days are of the same kind as the target's day: working days, or days of rest."""
        is_rest_day, day = self.history.is_rest_day, self.target_days[..., None]
        if not self._unread_days.any():  # Each day's row is then worked out once, for all of its targets.
            day, places = np.unique(day, return_inverse=True)
            rows = is_rest_day[day[:, None] - self.ages[0]] == is_rest_day[day[:, None]]
            return np.asarray(rows, np.float32)[places.reshape(self.target_days.shape)]
        return np.asarray(is_rest_day[day - self.ages] == is_rest_day[day], np.float32)

    @cached_property
    def likeness(self) -> Tensor:
        """A weight for each earlier day, which fades with age, and is halved for another kind of day."""
        return self.history.decay(40) * (1 + self.is_alike) / 2

    @cached_property
    def _unread_days(self) -> Indices:
        """For a target more than a day ahead, the days just before it have not been read yet."""
        history, layout = self.history, self.history.layout
        unread = (history.positions[self.targets] - history.positions[self.origins]) // history.steps_a_day
        # Models of format 1 were trained as if no day were unread.
        is_format_1 = layout.features == FORMAT_1_FEATURES and layout.issue is None
        return np.zeros((1, 1), np.int64) if is_format_1 or not (unread > 0).any() else np.maximum(unread, 0)
