"""Ausgrid's solar homes: a row for each customer, day and category, on Sydney's clock."""

from fedload_lab.importing.layouts.base import FileLayout, Term

AUSGRID = FileLayout(
    name="Ausgrid",
    signature=("customer", "generator_capacity", "consumption_category", "date"),
    client="customer",
    time=("date",),
    channel="consumption_category",
    use=(Term("gc"), Term("cl", empty_is_zero=True)),  # general use, and the controlled load
    solar=(Term("gg"),),
    unit="kWh",
    timezones=("Australia/Sydney",),
    stamps_at_end=True,
    day_first=True,
)
