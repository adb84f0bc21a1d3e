"""A forecast from a device's state folder. With the device's own readings, it needs no pandas."""

from importlib.util import find_spec
from pathlib import Path

from fedload.client.kept_model import InUse
from fedload.client.state_folder import read_format
from fedload.errors import FedloadError
from fedload.series.plain_csv import read_plain_csv
from fedload.series.readings import READINGS_FILE, read_readings
from fedload_lab.forecasting.request import Request, Warn, checked_forecast
from fedload_lab.forecasting.table import Columns
from fedload_lab.importing.options import ImportOptions


def is_state_folder(path: Path) -> bool:
    return not (path / "summary.json").exists() and (path / "private").is_dir()


def forecast_on_device(state: Path, request: Request, warn: Warn) -> Columns:
    read_format(state)
    in_use = InUse.read(state)
    model = in_use.open(state)
    if request.data or request.feeders or (in_use.client and request.client not in (None, in_use.client)):
        raise FedloadError(f"{state} forecasts only for its own client. A fleet needs the run's folder.")
    if not (path := request.readings or in_use.readings):
        raise FedloadError(f"{state} does not say where its readings are. Give them with --readings.")
    is_folder = (path / READINGS_FILE).is_file()
    if is_folder and request.options == ImportOptions():
        readings, is_unit_assumed = read_readings(path), False
    elif find_spec("pandas"):
        from fedload_lab.forecasting.files import read_one

        meter = model.feeding.meter if model.feeding else read_readings(in_use.readings or path).meter
        readings, is_unit_assumed = read_one(path, in_use.client, meter, model.recipe.layout, request.options)
    elif request.options == ImportOptions() and in_use.readings:
        own = read_readings(in_use.readings)
        readings, is_unit_assumed = read_plain_csv(path, own.meter, own.start), True
    else:
        raise FedloadError("That needs a full install of fedload. Give a client's folder as --readings.")
    return checked_forecast(model, readings, is_unit_assumed, request, warn).columns()
