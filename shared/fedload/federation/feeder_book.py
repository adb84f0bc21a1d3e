"""The feeders that a run or a daily job works on, and which homes are on each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from fedload.errors import FedloadError, name_some
from fedload.experiment.schema import Experiment
from fedload.feeders.load import FeederLoad
from fedload.feeders.orders import Span
from fedload.protocol.results import MeterFacts

WHOLE_FLEET = "all"  # If no client names a feeder, they form one of this name.


@dataclass
class FeederBook:
    """The feeders in the store, and those that a step changes."""

    read_stored: Callable[[str], FeederLoad | None] = lambda name: None
    list_stored: Callable[[], Collection[str]] = tuple
    changed: dict[str, FeederLoad] = field(default_factory=dict)

    def names(self) -> list[str]:
        return sorted({*self.list_stored(), *self.changed})

    def find(self, name: str) -> FeederLoad | None:
        return self.changed.get(name) or self.read_stored(name)

    def get(self, name: str) -> FeederLoad:
        if not (load := self.find(name)):
            raise FedloadError(f"The store has no feeder {name}.")
        return load

    def put(self, load: FeederLoad) -> None:
        self.changed[load.name] = load


def homes_by_feeder(meters: Mapping[str, MeterFacts]) -> dict[str, dict[str, MeterFacts]]:
    has_feeders = any(meter.feeder for meter in meters.values())
    feeders: dict[str, dict[str, MeterFacts]] = defaultdict(dict)
    for client, meter in meters.items():
        if name := meter.feeder if has_feeders else WHOLE_FLEET:
            feeders[name][client] = meter
    return dict(sorted(feeders.items()))


def described(
    name: str, before: FeederLoad | None, homes: Mapping[str, MeterFacts], experiment: Experiment
) -> FeederLoad:
    """The feeder as most of its homes describe it. It keeps its sums, unless its step or unit is new."""
    [((unit, step, timezone, country), _)] = Counter(
        (meter.unit, meter.step, meter.timezone, meter.country) for meter in homes.values()
    ).most_common(1)
    stated = [each.rating for each in experiment.feeders.ratings if each.feeder == name]
    rating = min(stated or [meter.rating for meter in homes.values() if meter.rating], default=None)
    if before and ((before.unit, before.step) == (unit, step) or len(homes) <= len(before.members) / 2):
        # A device that has lost its record cannot go on from what it last gave.
        has_lost = any(
            (homes[home].given_until or 0) < end for home, end in before.in_total.items() if home in homes
        )
        return (before.restarted() if has_lost else before).changed(rating=rating)
    load = FeederLoad(name=name, unit=unit, step=step, timezone=timezone, country=country, rating=rating)
    if before and before.asked_until is not None:
        anchor = next(meter.start for meter in homes.values() if meter.step == step)
        asked_until = before.asked_until + (anchor - before.asked_until) % step
        return load.changed(asked_until=asked_until, forecast_until=before.forecast_until)
    return load


def spans_of(homes: Mapping[str, MeterFacts], load: FeederLoad) -> dict[str, Span]:
    """The span of readings of each home that can be added to the feeder's sum."""
    alike = {name: each for name, each in homes.items() if (each.unit, each.step) == (load.unit, load.step)}
    return {name: Span(meter.start, meter.end) for name, meter in alike.items()}


def too_small(name: str, homes: int, min_group: int) -> str:
    return f"The feeder {name} has {homes} homes with recent readings, and a sum needs {min_group}."


def require_feeders(meters: Mapping[str, MeterFacts], experiment: Experiment) -> None:
    feeders, min_group = homes_by_feeder(meters), experiment.privacy.min_group
    if small := [f"{name} ({len(homes)})" for name, homes in feeders.items() if len(homes) < min_group]:
        raise FedloadError(
            f"A feeder's sum needs {min_group} homes to hide each other. These feeders have fewer: "
            f"{name_some(small, 20)}. "
            "Join them to others, or lower privacy.min_group and each device's --min-group."
        )
    if unknown := sorted({each.feeder for each in experiment.feeders.ratings} - set(feeders)):
        raise FedloadError(
            f"feeders.ratings names {name_some(unknown)}. The feeders are {name_some(feeders)}."
        )
