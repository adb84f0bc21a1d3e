"""How every client of a run cuts its readings."""

from fedload.basics import PERIODS, Document, Period


class Layout(Document):
    """Fixed by the server for the whole fleet. Lengths are in steps."""

    encoder: str
    step: int
    boundaries: tuple[int, int, int, int]  # where each period starts, and where the last ends
    columns: tuple[str, ...]  # the inputs besides the target
    lookback: int
    horizon: int
    max_gap: int
    min_samples: int

    def span(self, period: Period) -> tuple[int, int]:
        first = PERIODS.index(period)
        return self.boundaries[first], self.boundaries[first + 1]
