"""A home's part in its feeder's two sums: whether it has a reading at each step, and its load."""

import numpy as np

from fedload.basics import DAY, Floats, Indices, Mask
from fedload.client.daily_forecasts import kept_for_feeder
from fedload.client.identity import Client
from fedload.client.kept_model import open_kept_model
from fedload.client.masked_sum import MaskedSum
from fedload.client.outcome import Outcome
from fedload.client.store import ClientStore
from fedload.errors import DisclosableError
from fedload.feeders.differences import differences, slots, to_units, to_words
from fedload.feeders.filling import fill_gaps
from fedload.feeders.orders import MAX_STEPS, Span
from fedload.privacy.given_hours import GivenHours
from fedload.protocol.feeders import CountReadings, FeederTask, SumLoad
from fedload.protocol.tasks import Downloads
from fedload.series.readings import Readings


def handle_count_readings(
    task: CountReadings, client: Client, blobs: Downloads, store: ClientStore
) -> Outcome:
    readings = _known(task, client)
    is_real = fill_gaps(readings, *task.span).is_real & _is_present(task, readings)
    return MaskedSum(task, "counts", client, store).send(task.inbox, [], is_real.astype(np.int64))


def handle_sum_load(task: SumLoad, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    masked_sum, record = MaskedSum(task, "load", client, store), GivenHours(client.storage, client.policy)
    readings = _known(task, client)
    steps_a_day = DAY // readings.step
    kept = {} if task.last_sum is None else {task.last_sum: record.last_day(task.last_sum)}

    def compute() -> bytes:
        is_given = _is_present(task, readings)
        for first, end in task.withheld:
            is_given[first:end] = False
        units = to_units(fill_gaps(readings, *task.span).load)
        last_day = np.array(next(iter(kept.values()), [0] * steps_a_day))
        sent, last_day = differences(
            units, slots(task.span.start, len(units), readings.step), is_given, last_day
        )
        forecasts = _own_forecasts(task, task.ahead, client, blobs, store) if task.ahead else np.empty(0)
        return np.concatenate([last_day, sent, to_units(forecasts)]).tobytes()

    # The values are stored, since new readings may arrive before a crashed client does the task again.
    last_day, units = np.split(np.frombuffer(masked_sum.remember("values", compute), np.int64), [steps_a_day])
    record.give(masked_sum.name, task.span, task.ahead, kept | {task.span.end: tuple(last_day.tolist())})
    return masked_sum.send(task.inbox, [], to_words(units))


def _known(task: FeederTask, client: Client) -> Readings:
    readings = client.data.readings
    for span in filter(None, (task.span, getattr(task, "ahead", None))):
        if any((time - readings.start) % readings.step for time in span):
            raise DisclosableError("The sum's steps are not those of this device's readings.")
        if not 0 < (span.end - span.start) // readings.step <= 2 * MAX_STEPS:
            raise DisclosableError("The sum has too many steps, or none.")
    return readings.as_of(task.now)


def _is_present(task: FeederTask, readings: Readings) -> Mask:
    times = _times(task.span, readings)
    is_present = np.ones(len(times), bool)
    for start in task.away:
        is_present[slice(*np.searchsorted(times, [start, start + DAY]))] = False
    return is_present


def _own_forecasts(
    task: SumLoad, ahead: Span, client: Client, blobs: Downloads, store: ClientStore
) -> Floats:
    """Where the home has no forecast it gives its usual load, so that every home hides the others."""
    readings = client.data.readings.as_of(task.now)
    if task.plan:
        model = open_kept_model(client.storage, task.run, blobs["plan"], b"", client.user_files)
        by_time = model.forecasts_until(readings, ahead.start, task.now)
    else:
        by_time = kept_for_feeder(store)
    usual = fill_gaps(readings, *ahead).load
    return np.array(
        [by_time.get(time, each) for time, each in zip(_times(ahead, readings).tolist(), usual, strict=True)]
    )


def _times(span: Span, readings: Readings) -> Indices:
    return np.arange(*span, readings.step)
