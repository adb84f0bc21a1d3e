"""Pecan Street Dataport, 15-minute and 1-minute: a column for each circuit, in kW."""

from fedload.basics import HOUR
from fedload_lab.importing.layouts.base import FileLayout, Term

PECAN_STREET = FileLayout(
    name="Pecan Street",
    signature=("dataid", "local_15min|localminute", "grid"),
    client="dataid",
    time=("local_15min|localminute",),
    use=(Term("grid"), Term("solar", empty_is_zero=True), Term("solar2", empty_is_zero=True)),
    solar=(Term("solar"), Term("solar2", empty_is_zero=True)),
    inputs=r"(?!leg\dv).+",  # The columns leg1v and leg2v are voltages.
    unit="kW",
    # The homes of every state may be stamped on Chicago's clock, so only the other offsets tell a zone.
    timezones=("America/New_York", "America/Los_Angeles"),
    shared_offsets=(-5 * HOUR, -6 * HOUR),
    places=(
        ("austin", "America/Chicago"),
        ("newyork", "America/New_York"),
        ("california", "America/Los_Angeles"),
    ),
)
