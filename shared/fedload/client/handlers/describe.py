"""Saying which columns and which span of readings the client has."""

import numpy as np

from fedload.client.identity import Client, ClientData
from fedload.client.outcome import Outcome
from fedload.client.store import ClientStore
from fedload.protocol.results import Description
from fedload.protocol.tasks import Describe, Downloads


def handle_describe(task: Describe, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    name = client.policy.name_data(client.data.data_hash, client.storage)
    return Outcome(describe(client.data).model_copy(update={"data": name}))


def describe(data: ClientData) -> Description:
    readings = data.readings
    # Empty rows at either end are left out of the span, since they could leave a period nothing to score.
    read = np.flatnonzero(~np.isnan(readings.power))
    start, end = (
        readings.times(np.array([read[0], read[-1] + 1])).tolist()
        if read.size
        else (readings.start, readings.end)
    )
    return Description(
        data=data.data_hash,
        unit=readings.meter.unit,
        timezone=readings.meter.timezone,
        step=readings.step,
        start=start,
        end=end,
        columns=tuple(
            name for name, values in list(readings.columns.items())[1:] if not np.isnan(values).all()
        ),
        known_ahead=readings.meter.known_ahead,
    )
