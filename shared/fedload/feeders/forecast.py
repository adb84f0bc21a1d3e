"""One day's forecast of a feeder, from what the server knew at the issue time."""

from datetime import date

import numpy as np

from fedload.basics import DAY, Document, Floats, Indices
from fedload.errors import FedloadError
from fedload.feeders.linking import linked
from fedload.feeders.load import HISTORY, FeederLoad
from fedload.feeders.model import forecast_last_day
from fedload.series.calendar import are_holidays, local_times, weekdays
from fedload.series.gaps import mean_of_present, take
from fedload.series.issue_times import IssueTimes
from fedload.series.times import format_stamp

MAX_DELAY = 7 * DAY


class FeederForecast(Document):
    feeder: str
    day: date  # the local day that it covers
    issued: int
    cutoff: int  # the start of the last step whose sum it used
    homes: int
    unit: str
    times: tuple[int, ...]
    # The keys are `feeder`, the two ends of its band, `bottom_up` and the naive forecasts.
    values: dict[str, tuple[float | None, ...]]
    peak: float  # the expected size of the day's largest load
    rating: float | None = None
    chance_above_rating: float | None = None


def forecast_feeder(
    load: FeederLoad, times: IssueTimes, day: date, homes: int | None = None
) -> FeederForecast:
    """The forecast that is issued on `day`. `homes` counts the feeder's homes, if the sum lacks some."""
    issued = times.time(day)
    load = load.between(issued - HISTORY, issued)
    known = np.flatnonzero(~np.isnan(load.values))
    if not known.size or (read_until := load.start + int(known[-1] + 1) * load.step) < issued - MAX_DELAY:
        raise FedloadError(load.problem or f"There is no sum from the week before {format_stamp(issued)}.")
    homes = homes or load.stretches[-1].homes
    history = linked(load)[: known[-1] + 1] * homes / load.stretches[-1].homes
    first, end = (-((load.start - time) // load.step) for time in times.target_span(day))
    steps_a_day, targets = DAY // load.step, np.arange(first, end)

    positions = local_times(load.start + np.arange(end) * load.step, load.timezone) // load.step
    days = np.arange(positions[0] // steps_a_day, positions[first] // steps_a_day + 1)
    positions -= days[0] * steps_a_day
    by_day = np.full((len(days), steps_a_day), np.nan)
    by_day.ravel()[positions[: len(history)]] = history
    lead = by_day.size - steps_a_day - int(positions[len(history) - 1]) - 1
    found = forecast_last_day(
        by_day, max(lead, 0), np.where(are_holidays(days, load.country), 6, weekdays(days))
    )
    if not found:
        raise FedloadError("A feeder's forecast needs about a week of sums, with few gaps.")

    target_times = (load.start + targets * load.step).tolist()
    columns = dict(
        zip(
            ("feeder", "feeder-lo-80", "feeder-hi-80"),
            found.values[positions[targets] % steps_a_day].T,
            strict=True,
        )
    )
    columns["bottom_up"] = np.array([load.bottom_up.get(time) for time in target_times], float)
    columns |= _naive(history, targets, steps_a_day)
    return FeederForecast(
        feeder=load.name,
        day=times.target_day(day),
        issued=issued,
        cutoff=read_until - load.step,
        homes=homes,
        unit=load.unit,
        times=target_times,
        values={name: tuple(map(_rounded, values.tolist())) for name, values in columns.items()},
        peak=float(f"{found.peak:.7g}"),
        rating=load.rating,
        chance_above_rating=round(found.chance_above(load.rating), 4) if load.rating else None,
    )


def describe_delay(forecast: FeederForecast) -> str | None:
    if forecast.issued - forecast.cutoff <= DAY:
        return None
    return f"Readings are late, so the forecast uses no sum after {format_stamp(forecast.cutoff)}."


def _naive(history: Floats, targets: Indices, steps_a_day: int) -> dict[str, Floats]:
    """These are defined as for a client, in `evaluation/naive.py`."""
    unread_days = (targets - len(history)) // steps_a_day
    week = take(history, targets - (unread_days + np.arange(1, 8)[:, None]) * steps_a_day)
    last_value = np.full(len(targets), history[-1])
    return {"last_value": last_value, "previous_day": week[0], "week_mean": mean_of_present(week, axis=0)}


def _rounded(value: float) -> float | None:
    return None if np.isnan(value) else float(f"{value:.7g}")
