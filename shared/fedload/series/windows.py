"""Which forecasts a client can make in each period, and what really happened."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from fedload.basics import Floats, Indices, Period
from fedload.series.encoders import ENCODERS
from fedload.series.encoders.base import Encoded, Encoder
from fedload.series.gaps import take
from fedload.series.layout import Layout
from fedload.series.outliers import without_outliers
from fedload.series.plausibility import find_implausible, first_safe_origin, without
from fedload.series.readings import TARGET, Readings
from fedload.series.scaling import Scaling
from fedload.series.schedule import Schedule
from fedload.series.spill import Spilled, SpillFile

# Up to this size a period's inputs are encoded once and kept. Above it, memory matters more than time.
_MAX_KEPT_BYTES = 8_000_000
_POINTS_AT_ONCE = 2048


class Windows:
    def __init__(self, readings: Readings, layout: Layout, scaling: Scaling | None = None) -> None:
        known = readings if layout.earliest is None else _blank_before(readings, layout.earliest)
        self.implausible = [] if layout.keep_implausible else find_implausible(known, layout.columns)
        self.readings = without_outliers(without(known, self.implausible), layout)
        self._first_origin = first_safe_origin(known, self.implausible)
        self.layout, self.schedule = layout, Schedule(readings, layout)
        self._scaling = scaling
        self.window_bytes = 4 * math.prod(ENCODERS[layout.encoder].input_shape(layout))
        self._targets = self.readings.power
        if layout.daylight:
            self._targets = np.where(readings.columns.get(layout.daylight, 0) > 0, self._targets, np.nan)
        self._targets_as_read = self._targets
        if glitches := [each for each in self.implausible if each.column == TARGET]:
            self._targets_as_read = self._targets.copy()
            self._targets_as_read[[known.index(each.time) for each in glitches]] = [
                each.value for each in glitches
            ]
        self.rows_at_once = max(_POINTS_AT_ONCE // layout.horizon, 1)
        self._origins: dict[Period, Indices] = {}
        self._encoded: dict[Period, Encoded] = {}
        self._spilled: dict[Period, Spilled] = {}

    @cached_property
    def encoder(self) -> Encoder:
        return ENCODERS[self.layout.encoder](self.readings, self.layout, self._scaling)

    def split_at(self, boundaries: tuple[int, int, int, int], scaling: Scaling | None = None) -> "Windows":
        """The same readings in other periods, of any length. They are not cleaned a second time."""
        changes = {"boundaries": boundaries, "min_samples": 1, "outliers": 0, "keep_implausible": True}
        return Windows(self.readings, self.layout.model_copy(update=changes), scaling)

    def slim(self, file: SpillFile) -> None:
        """Frees the encoder, and moves the encoded inputs to the file."""
        vars(self).pop("encoder", None)
        for period, encoded in self._encoded.items():
            if period not in self._spilled and (spilled := file.add(encoded)):
                self._spilled[period] = spilled
        self._encoded = {}

    def origins(self, period: Period) -> Indices:
        """The period's forecast origins. Inputs may look back out of the period, but targets stay in it.

        A client with too few samples in the period gets no origins.
        """
        if period not in self._origins:
            first, end = map(self.readings.index, self.layout.span(period))
            origins = self._issued_within(first, end)
            # An implausible target keeps its place in training, with no weight. Removing it would
            # reshuffle every batch, which changes a client's error as much as another seed does.
            targets = self._targets_as_read if period == "train" else self._targets
            origins = origins[(self._samples_at(origins, targets) > 0) & self.encoder.can_encode(origins)]
            is_enough = self._samples_at(origins, self._targets).sum() >= self.layout.min_samples
            self._origins[period] = origins if is_enough else origins[:0]
        return self._origins[period]

    def samples(self, period: Period) -> int:
        """A sample is one step of one forecast, with a real reading to compare it with."""
        return int(self._samples_at(self.origins(period), self._targets).sum())

    def past_origins(self, first: int, end: int) -> Indices:
        """The origins from step `first` up to `end` at which a forecast could be issued, in any period."""
        origins = self.schedule.issued(np.arange(max(first, self._first_origin, 0), end))
        return origins[self.encoder.can_encode(origins)]

    def encoded(self, period: Period, rows: Indices) -> Encoded:
        """The encoded inputs for some of the period's origins. `rows` indexes `origins(period)`."""
        origins = self.origins(period)
        if len(origins) * self.window_bytes > _MAX_KEPT_BYTES:
            return self.encoder.encode(origins[rows])
        if period not in self._encoded:
            spilled = self._spilled.get(period)
            self._encoded[period] = spilled.read() if spilled else self._encode_in_pieces(origins)
        return Encoded._make(part.take(rows, axis=0) for part in self._encoded[period])

    def encode(self, origins: Indices) -> Encoded:
        """The encoded inputs for any rising origins. It reuses the periods that are encoded already."""
        pieces, places, is_left = [], [], np.ones(len(origins), bool)
        for period in self._encoded.keys() | self._spilled.keys():
            _, here, rows = np.intersect1d(origins, self.origins(period), True, return_indices=True)
            pieces.append(self.encoded(period, rows))
            places.append(here)
            is_left[here] = False
        if is_left.any():
            pieces.append(self.encoder.encode(origins[is_left]))
            places.append(np.flatnonzero(is_left))
        order = np.argsort(np.concatenate(places))
        return Encoded._make(np.concatenate(parts).take(order, axis=0) for parts in zip(*pieces, strict=True))

    def targets(self, origins: Indices) -> Indices:
        """The index of each step of each forecast."""
        return self.schedule.targets(origins)

    def actuals(self, origins: Indices) -> Floats:
        """The readings that each forecast is compared with. A missing reading is never filled in."""
        return np.where(self.schedule.is_covered(origins), take(self._targets, self.targets(origins)), np.nan)

    def _encode_in_pieces(self, origins: Indices) -> Encoded:
        pieces = np.array_split(origins, math.ceil(len(origins) / self.rows_at_once))
        return Encoded._make(map(np.concatenate, zip(*map(self.encoder.encode, pieces), strict=True)))

    def _issued_within(self, first: int, end: int) -> Indices:
        origins = self.schedule.issued(np.arange(max(first, self._first_origin), end))
        return origins[self.schedule.spans(origins)[1] <= end]

    def _samples_at(self, origins: Indices, targets: Floats) -> Indices:
        present_before = np.concatenate([[0], np.cumsum(~np.isnan(targets))])
        first, end = self.schedule.spans(origins)
        counts: Indices = present_before[end] - present_before[first]
        return counts


def _blank_before(readings: Readings, time: int) -> Readings:
    is_early = np.arange(len(readings.power)) < readings.index(time)
    return replace(
        readings,
        columns={name: np.where(is_early, np.nan, values) for name, values in readings.columns.items()},
    )
