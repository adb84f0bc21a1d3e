"""Every method's forecasts for one client and period, scored on the same points."""

import csv
import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedload.basics import Floats, Indices, Mask
from fedload.evaluation.metrics import Metrics, measure
from fedload.files import spreadsheet_text
from fedload.series.times import format_stamps
from fedload.series.windows import Windows


@dataclass(frozen=True)
class Forecasts:
    windows: Windows
    origins: Indices
    by_method: dict[str, Floats]  # each with a row for an origin and a column for a lead time

    @cached_property
    def actuals(self) -> Floats:
        return self.windows.actuals(self.origins)

    @cached_property
    def scored(self) -> Mask:
        """The points with a real reading and a forecast from every method."""
        present = [~np.isnan(values) for values in (self.actuals, *self.by_method.values())]
        return np.asarray(np.logical_and.reduce(present))

    def metrics(self) -> dict[str, Metrics]:
        if not self.scored.any():
            return {}
        capacity = self.windows.readings.meter.capacity
        return {
            method: measure(self.actuals[self.scored], values[self.scored], capacity)
            for method, values in self.by_method.items()
        }

    def as_csv(self, client: str) -> bytes:
        """Nixtla's long layout, in which `cutoff` is the stamp of the last step before the origin."""
        rows, leads = np.nonzero(self.scored)
        order = np.argsort(self.origins[rows] + leads, kind="stable")
        rows, leads = rows[order], leads[order]
        times = self.windows.readings.times
        columns = [
            [spreadsheet_text(client)] * len(rows),
            format_stamps(times(self.origins[rows] + leads)),
            format_stamps(times(self.origins[rows] - 1)),
            *(
                [f"{value:.7g}" for value in values[rows, leads].tolist()]
                for values in (self.actuals, *self.by_method.values())
            ),
        ]
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["unique_id", "ds", "cutoff", "y", *self.by_method])
        writer.writerows(zip(*columns, strict=True))
        return text.getvalue().encode()
