"""Counting the client's samples in each period."""

import logging

import numpy as np

from fedload.basics import PERIODS
from fedload.client.explanation import summarize
from fedload.client.identity import Client
from fedload.client.outcome import Outcome
from fedload.client.store import ClientStore
from fedload.federation.correlation import moments_of
from fedload.privacy.ledger import Ledger
from fedload.protocol.results import Surveyed
from fedload.protocol.tasks import Downloads, Survey, SurveyPrivately
from fedload.series.encoders.weather import WeatherEncoder
from fedload.series.windows import Windows

log = logging.getLogger(__name__)


def handle_survey(task: Survey, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    ledger = Ledger(client.storage, client.policy)
    if isinstance(task, SurveyPrivately) and not ledger.can_afford(task.privacy, task.rounds):
        return Outcome(Surveyed(train=0, validation=0, test=0, abstains=True))
    windows = client.windows(task.layout)
    for reading in windows.implausible[:20]:
        log.info("implausible, so missing: %s", reading.describe(windows.readings.meter.unit))
    found = survey(windows, task.summary)
    return Outcome(found.without_counts() if isinstance(task, SurveyPrivately) else found)


def survey(windows: Windows, with_summary: bool = False) -> Surveyed:
    train, validation, test = map(windows.samples, PERIODS)
    moments = None
    if isinstance(windows.encoder, WeatherEncoder) and train:
        origins = windows.origins("train")
        origins = origins[~np.isnan(windows.actuals(origins)[:, 0])]
        moments = moments_of(windows.encoder.table(origins, windows.actuals(origins)))
    return Surveyed(
        train=train,
        validation=validation,
        test=test,
        implausible=len(windows.implausible) or None,
        moments=moments,
        summary=summarize(windows) if with_summary else None,
    )
