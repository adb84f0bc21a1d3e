"""HUE: a file for each home near Vancouver, on the local clock, and weather on standard time."""

from fedload_lab.importing.layouts.base import FileLayout, Term

HUE = FileLayout(
    name="HUE",
    signature=("date", "hour", "energy_kwh"),
    exact=True,
    time=("date", "hour"),
    use=(Term("energy_kwh"),),
    unit="kWh",
    timezones=("America/Vancouver",),
)

HUE_WEATHER = FileLayout(
    name="HUE weather",
    signature=("date", "hour", "temperature", "humidity", "pressure", "weather"),
    exact=True,
    time=("date", "hour"),
    inputs="temperature|humidity|pressure",
    timezones=("America/Vancouver",),
    clock="UTC-08:00",
    weather="weather",
)
