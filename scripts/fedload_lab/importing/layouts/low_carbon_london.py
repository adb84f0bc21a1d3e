"""Low Carbon London, as UK Power Networks publishes it and as Kaggle's copy has it."""

from fedload_lab.importing.layouts.base import FileLayout, Term

_ENERGY = "kwh_hh_per_half_hour|energy_kwh_hh"

LOW_CARBON_LONDON = FileLayout(
    name="Low Carbon London",
    signature=("lclid", "datetime|tstp", _ENERGY),
    client="lclid",
    time=("datetime|tstp",),
    use=(Term(_ENERGY),),
    unit="kWh",
    timezones=("Europe/London",),
    country="GB-ENG",
    clock="UTC",
)
