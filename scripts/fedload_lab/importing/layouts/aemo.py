"""AEMO's price and demand files: MW, stamped at each interval's end, in market time all year."""

from fedload_lab.importing.layouts.base import FileLayout, Term

AEMO = FileLayout(
    name="AEMO",
    signature=("region", "settlementdate", "totaldemand"),
    client="region",
    time=("settlementdate",),
    use=(Term("totaldemand"),),
    unit="MW",
    timezones=("UTC+10:00",),
    country="AU",
    regions=tuple((f"{state}1", f"AU-{state}") for state in ("NSW", "QLD", "SA", "TAS", "VIC")),
    clock="UTC+10:00",
    stamps_at_end=True,
    step="5min",
)
