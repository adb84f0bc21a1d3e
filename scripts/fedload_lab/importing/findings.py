"""What an import found in each client's readings."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from fedload.basics import PERIODS, Mask, Period
from fedload.client.handlers.describe import describe
from fedload.client.handlers.survey import survey
from fedload.client.identity import ClientData
from fedload.errors import FedloadError, name_some
from fedload.experiment.schema import Experiment
from fedload.federation.opening import agree_on_layout, require_alike
from fedload.federation.span import beyond_span, outside_span, shared_span
from fedload.series.plausibility import ImplausibleReading, find_implausible
from fedload.series.readings import TARGET, Meter, Readings
from fedload.series.windows import Windows


@dataclass
class ClientFindings:
    meter: Meter
    start: int
    end: int
    interval: int  # the seconds between readings in the original file
    present: Mask
    dropped: dict[str, int]  # the number of dropped rows, by reason
    longest_zero: int  # the longest stretch of zeros, in seconds
    longest_flat: int  # the longest stretch of any other constant value, in seconds
    implausible: list[ImplausibleReading]
    too_little_for: list[Period] = field(default_factory=list)

    @classmethod
    def of(cls, readings: Readings, interval: int, dropped: Counter[str]) -> "ClientFindings":
        power = readings.power
        starts = np.flatnonzero(np.diff(power, prepend=np.nan) != 0)
        seconds = np.diff(starts, append=len(power)) * readings.step
        return cls(
            readings.meter,
            readings.start,
            readings.end,
            interval,
            present=~np.isnan(power),
            dropped=dict((+dropped).most_common()),
            longest_zero=int(seconds[power[starts] == 0].max(initial=0)),
            longest_flat=int(seconds[np.abs(power[starts]) > 0].max(initial=0)),
            implausible=find_implausible(readings),
        )

    def outline(self) -> ClientData:
        """Placeholder readings with the same gaps, which is all that a count of samples depends on."""
        return ClientData(
            Readings(self.meter, self.start, {TARGET: np.where(self.present, 1.0, np.nan)}), "", 0
        )


@dataclass
class Findings:
    clients: dict[str, ClientFindings] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def check_sufficiency(self) -> None:
        """Finds clients with too little data, under the default split and a day or less of look-back."""
        descriptions = {name: describe(client.outline()) for name, client in self.clients.items()}
        try:
            require_alike(descriptions)
        except FedloadError as error:
            raise FedloadError(f"{error} Import such clients apart.") from None
        experiment = Experiment()
        if not shared_span(descriptions):
            self.note("There is no span of time in which most clients have readings, and a run needs one.")
            for client in self.clients.values():
                client.too_little_for = list(PERIODS)
            return
        outside = outside_span(experiment.data.split, descriptions)
        inside = {name: found for name, found in descriptions.items() if name not in outside}
        if odd := [*outside, *beyond_span(experiment.data.split, inside)]:
            self.note(f"Readings outside the span that most clients share: {name_some(odd)}.")
        layout = agree_on_layout(experiment, inside)
        for client in self.clients.values():
            counts = survey(Windows(client.outline().readings, layout))
            client.too_little_for = [period for period in PERIODS if not getattr(counts, period)]
