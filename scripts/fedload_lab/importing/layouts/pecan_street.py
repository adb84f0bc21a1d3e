"""Pecan Street Dataport, 15-minute and 1-minute: a column for each circuit, in kW."""

from fedload_lab.importing.layouts.base import FileLayout, Term

PECAN_STREET = FileLayout(
    name="Pecan Street",
    signature=("dataid", "local_15min|localminute", "grid"),
    client="dataid",
    time=("local_15min|localminute",),
    use=(Term("grid"), Term("solar", empty_is_zero=True), Term("solar2", empty_is_zero=True)),
    solar=(Term("solar"), Term("solar2", empty_is_zero=True)),
    inputs=r"(?!leg\dv).+",  # those two are volts
    unit="kW",
    timezones=("America/Chicago", "America/New_York", "America/Los_Angeles"),
)
