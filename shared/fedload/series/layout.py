"""How every client of a run splits its readings into periods and windows."""

from pydantic import Field

from fedload.basics import HOUR, PERIODS, Document, Period, Role

# These are the profile encoder's groups of features in format 1, which does not record them.
FORMAT_1_FEATURES = ("recent", "habits", "follow_ups", "calendar", "inputs")


class Layout(Document):
    """The data layout that the server fixes for all clients. Lengths are in steps, and times in seconds."""

    encoder: str
    step: int
    boundaries: tuple[int, int, int, int]  # where each period starts, and where the last ends
    columns: tuple[str, ...]  # the inputs besides the target
    known_ahead: tuple[str, ...] = ()
    lookback: int
    horizon: int
    at_midnight: bool = False  # whether forecasts are issued only at midnight, or at every step
    issue: int | None = None  # the seconds after local midnight at which the next calendar day is forecast
    # The survey fills this with the profile encoder's groups of features. The default costs no bytes.
    features: tuple[str, ...] = Field(FORMAT_1_FEATURES, exclude_if=FORMAT_1_FEATURES.__eq__)
    clock: bool = False  # whether the weather encoder is given the time of day
    # The survey fills this with each weather feature's mean and standard deviation over the fleet.
    fleet_scaling: tuple[tuple[float, float], ...] = ()
    # Only the steps at which this column is above zero are trained on and scored.
    daylight: str | None = None
    outliers: float = 0.0
    keep_implausible: bool = False
    max_gap: int
    min_samples: int
    test_history: int | None = None  # how many steps a testing client has from before the test period
    until: int | None = None  # Clients train and score as if they had no later readings.
    # Only a single client's layout sets this. The client ignores its readings from before this time.
    earliest: int | None = None

    @property
    def is_daily(self) -> bool:
        """Whether one forecast is issued a day."""
        return self.at_midnight or self.issue is not None

    @property
    def issue_name(self) -> str:
        """The time of a daily forecast, for a message."""
        return "midnight" if self.issue is None else f"{self.issue // HOUR:02}:{self.issue % HOUR // 60:02}"

    def span(self, period: Period) -> tuple[int, int]:
        first = PERIODS.index(period)
        return self.boundaries[first], self.boundaries[first + 1]

    def max_samples(self, period: Period) -> int:
        """No client can have more samples than this in the period."""
        start, end = self.span(period)
        readings = -((start - end) // self.step)
        days = readings * self.step // (23 * HOUR) + 1  # The shortest day has 23 hours.
        return (days if self.is_daily else readings) * self.horizon

    def for_role(self, role: Role) -> "Layout":
        """A testing client with a short history keeps up to a quarter of it for validation."""
        start, validation, test, end = self.boundaries
        if role == "train" or self.test_history is None:
            return self
        earliest = test - self.test_history * self.step
        validation = max(validation, test - self.test_history // 4 * self.step)
        boundaries = max(start, earliest), validation, test, end
        return self.model_copy(update={"boundaries": boundaries, "earliest": earliest})
