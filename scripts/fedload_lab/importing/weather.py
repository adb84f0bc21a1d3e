"""Weather tables, joined to each client's grid."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fedload.basics import HOUR, Floats
from fedload.errors import FedloadError
from fedload.series.gaps import mean_of_present
from fedload.series.merging import merge
from fedload.series.readings import AHEAD, TARGET, Readings
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.spool import Spool
from fedload_lab.importing.timeline import Grid, Timeline, read_timeline

MAX_INTERVAL = 24 * HOUR


class Weather:
    """A client gets the station that bears its id. If not all clients have one, each gets the mean."""

    def __init__(
        self, spool: Spool, clients: Collection[str], are_its_own: bool, options: ImportOptions
    ) -> None:
        plain = replace(options, cumulative=False)
        timelines = {station: read_timeline(spool, station, plain, Counter()) for station in spool.clients()}
        self.stations = {station: timeline for station, timeline in timelines.items() if timeline}
        self.columns = list(dict.fromkeys(name for found in self.stations.values() for name in found.columns))
        if timelines and not self.columns:
            raise FedloadError("The weather table has no column of numbers.")
        self.by_client = are_its_own and set(clients) <= set(self.stations)
        self._known_ahead = options.known_ahead

    def on(self, client: str, grid: Grid) -> dict[str, Floats]:
        stations = [self.stations[client]] if self.by_client else self.stations.values()
        return {
            name: mean_of_present(
                np.array([self._column(station, name, grid) for station in stations]), axis=0
            )
            for name in self.columns
        }

    def joined(self, client: str, readings: Readings) -> Readings:
        """The readings with this weather, and with rows after their end for as long as it is known ahead."""
        if not self.columns:
            return readings
        grid = Grid(readings.start, readings.step, len(readings.power) + AHEAD // readings.step)
        columns = self.on(client, grid)
        ahead = [np.flatnonzero(~np.isnan(columns[name])) for name in columns if name in self._known_ahead]
        length = max([len(readings.power), *(int(rows.max(initial=0)) + 1 for rows in ahead)])
        # A column that is known only afterwards has no value past the last reading, whatever the table says.
        last_read = int(np.flatnonzero(~np.isnan(readings.power)).max(initial=-1))
        for name in columns.keys() - self._known_ahead:
            columns[name][last_read + 1 :] = np.nan
        columns = {TARGET: np.full(length, np.nan)} | {name: each[:length] for name, each in columns.items()}
        return merge(readings, Readings(readings.meter, readings.start, columns)).readings

    def _column(self, station: Timeline, name: str, grid: Grid) -> Floats:
        values = station.columns.get(name, np.full(len(station.starts), np.nan))
        starts = grid.start + grid.step * np.arange(grid.length)
        ends = station.starts + np.minimum(station.durations, MAX_INTERVAL)
        if name in self._known_ahead:
            if station.durations.max() < grid.step:
                return station.resample(values, grid, partial=True)
            row = np.searchsorted(station.starts, starts, "right") - 1
            return np.where((row >= 0) & (starts < ends[row]), values[row], np.nan)
        # A measurement is never used in a step that ends before it does, since that would leak the future.
        if station.durations.max() < grid.step:
            return replace(station, starts=ends - 1).resample(values, grid, partial=True)
        row = np.searchsorted(ends, starts + grid.step, "right") - 1
        is_fresh = starts + grid.step < ends[row] + station.durations[row]
        return np.where((row >= 0) & is_fresh, values[row], np.nan)
