"""Feeding a finished model with a client's latest readings."""

from pathlib import Path

import numpy as np

from fedload.basics import Document, Indices
from fedload.errors import FedloadError
from fedload.series.encoders.base import Encoded
from fedload.series.gaps import take
from fedload.series.layout import Layout
from fedload.series.readings import Meter, Readings
from fedload.series.times import format_stamp
from fedload.series.windows import Windows


class Feeding(Document):
    """All that it takes, besides the weights, to forecast for one client."""

    format: int = 1
    layout: Layout
    meter: Meter
    scaling: dict[str, tuple[float, float]]

    @classmethod
    def read(cls, path: Path) -> "Feeding":
        return cls.model_validate_json(Path(path).read_bytes())

    def next_inputs(self, readings: Readings) -> tuple[Indices, Encoded]:
        """The times that the next forecast covers, and its inputs.

        It starts after the last reading or, for a model that is issued at midnight, at the last one.
        """
        if (readings.step, readings.meter.unit) != (self.layout.step, self.meter.unit):
            raise FedloadError(f"The model needs readings in {self.meter.unit}, every {self.meter.step}.")
        # Room for a midnight that is only a short gap away, as when the day's last reading is late.
        slack = self.layout.max_gap * self.layout.at_midnight
        padded = {name: np.append(values, [np.nan] * slack) for name, values in readings.columns.items()}
        windows = Windows(Readings(self.meter, readings.start, padded), self.layout, self.scaling)
        read = np.flatnonzero(~np.isnan(readings.power))
        origin = windows.issue_times(np.arange(read.max(initial=-1) + 2 + slack))[-1:]
        if origin.size:
            self._require_columns(readings, windows.targets(origin)[0])
        if not (origin.size and windows.encoder.can_encode(origin).all()):
            raise FedloadError(
                f"Too few readings: the model looks back {self.layout.lookback} steps"
                + (" from the last midnight." if self.layout.at_midnight else ".")
            )
        targets, encoded = windows.targets(origin), windows.encoder.encode(origin)
        if self.layout.daylight:  # the model has never seen a night, when the output is zero
            is_dark = take(readings.columns[self.layout.daylight], targets) <= 0
            encoded = encoded._replace(
                offset=np.where(is_dark, 0, encoded.offset), scale=np.where(is_dark, 0, encoded.scale)
            )
        return readings.times(targets[0]), encoded

    def _require_columns(self, readings: Readings, targets: Indices) -> None:
        layout = self.layout
        is_weather = layout.encoder == "weather"
        used = [name for name in layout.columns if is_weather or name in self.scaling]  # others it never had
        for name in [*used, *filter(None, [layout.daylight])]:
            if name not in readings.columns:
                raise FedloadError(f"The model was trained with a column {name!r}, which the readings lack.")
            is_needed_ahead = is_weather or name in (*layout.known_ahead, layout.daylight)
            if is_needed_ahead and np.isnan(take(readings.columns[name], targets)).any():
                raise FedloadError(
                    f"The model needs {name!r} in advance. Add a row with it for every step up to "
                    f"{format_stamp(int(readings.times(targets)[-1]))}."
                )
