"""A schedule's daily task. The client forecasts with the model in use, and keeps the forecast."""

import logging
import shutil
from pathlib import Path

from fedload.client.daily_forecasts import LIVE, REPLAYED, keep_for_feeder, write_forecast
from fedload.client.handlers.describe import describe_until
from fedload.client.identity import Client, kept_files
from fedload.client.kept_model import open_kept_model
from fedload.client.outcome import Outcome
from fedload.client.store import ClientStore
from fedload.errors import DamagedFileError, FedloadError
from fedload.files import write_atomically
from fedload.protocol.results import Forecasted
from fedload.protocol.tasks import Downloads, MakeForecast

log = logging.getLogger(__name__)


def handle_forecast(task: MakeForecast, client: Client, blobs: Downloads, store: ClientStore) -> Outcome:
    _forget_old_runs(task, client.storage)
    description = describe_until(client, task.now, task.feeders).model_dump(
        exclude={"kind", "data", "columns", "known_ahead"}
    )
    try:
        model = open_kept_model(
            client.storage, task.model_run, blobs["plan"], blobs["global_model"], client.user_files
        )
        forecast = model.forecast(client.data.readings, task.now)
    except FedloadError as error:
        # A home with no forecast of its own is still part of its feeder.
        log.log(
            logging.ERROR if isinstance(error, DamagedFileError) else logging.INFO, "no forecast: %s", error
        )
        return Outcome(Forecasted(**description, has_forecast=False))
    write_forecast(client.storage / (REPLAYED if task.is_replay else LIVE), forecast, task.model_run)
    if task.feeders:
        keep_for_feeder(store, forecast)
    return Outcome(Forecasted(**description, has_forecast=True))


def _forget_old_runs(task: MakeForecast, storage: Path) -> None:
    """Deletes what is left of the last day's job, and of the models that the schedule has dropped."""
    marker = storage / "private" / "last-job"
    last_job = marker.read_text(encoding="ascii", errors="replace") if marker.exists() else ""
    for run in {*task.retired, *[last_job] * last_job.isalnum()} - {task.run, task.model_run}:
        for folder in storage / "private" / run, kept_files(storage, run):
            shutil.rmtree(folder, ignore_errors=True)
    write_atomically(marker, task.run.encode())
