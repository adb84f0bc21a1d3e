"""Green Button's usual CSV: a home's name and address, then its readings on a clock of no stated zone."""

from fedload_lab.importing.layouts.base import FileLayout

GREEN_BUTTON = FileLayout(
    name="Green Button",
    signature=("type", "date", "start_time", "end_time", "(usage|import)(_k?wh)?"),
    time=("date", "start_time"),
    keep_rows=("type", "electric"),
)
