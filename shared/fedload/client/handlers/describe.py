"""Saying which columns and which span of readings the client has."""

import numpy as np

from fedload.client.identity import Client, ClientData
from fedload.client.outcome import Outcome
from fedload.client.store import ClientStore
from fedload.errors import DisclosableError
from fedload.privacy.given_hours import GivenHours
from fedload.protocol.results import Description
from fedload.protocol.tasks import Describe, Downloads


def handle_describe(task: Describe, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    name = client.policy.name_data(client.data.data_hash, client.storage)
    return Outcome(describe_until(client, task.until, task.feeders).model_copy(update={"data": name}))


def describe_until(client: Client, until: int | None, with_feeder: bool | None) -> Description:
    if until is not None and np.isnan(client.data.readings.power[: client.data.readings.index(until)]).all():
        raise DisclosableError("It has no readings yet.")
    given_until = GivenHours(client.storage, client.policy).until if with_feeder else None
    return describe(client.data, until, bool(with_feeder)).model_copy(update={"given_until": given_until})


def describe(data: ClientData, until: int | None = None, with_feeder: bool = False) -> Description:
    readings = data.readings if until is None else data.readings.as_of(until)
    meter = readings.meter
    # Empty rows at either end are left out of the span, since they could leave a period nothing to score.
    read = np.flatnonzero(~np.isnan(readings.power))
    start, end = (
        readings.times(np.array([read[0], read[-1] + 1])).tolist()
        if read.size
        else (data.readings.start, data.readings.end)
    )
    description = Description(
        data=data.data_hash,
        unit=meter.unit,
        timezone=meter.timezone,
        step=readings.step,
        start=start,
        end=end,
        columns=tuple(
            name for name, values in list(readings.columns.items())[1:] if not np.isnan(values).all()
        ),
        known_ahead=meter.known_ahead,
    )
    place = {"feeder": meter.feeder, "rating": meter.rating, "country": meter.country}
    return description.model_copy(update=place) if with_feeder else description
