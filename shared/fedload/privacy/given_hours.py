"""A device's record of the hours that it has given to a feeder's sum, over all runs.

Readings do not change. So two sums of one hour over different homes would reveal their difference.
"""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from fedload.basics import Document
from fedload.errors import DamagedFileError
from fedload.feeders.orders import Span
from fedload.files import write_atomically
from fedload.privacy.policy import Policy, PolicyError
from fedload.series.times import format_stamp

RECORD_FILE = Path("private", "feeder.json")


class Record(Document):
    format: Literal[1] = 1
    load_until: int | None = None
    forecasts_until: int | None = None
    last_sum: str = ""  # Only the latest sum can be done again after a crash.
    # What the device last gave for each time of day, by the end of the sum. The latest may not have counted.
    last_days: dict[int, tuple[int, ...]] = {}


class GivenHours:
    def __init__(self, storage: Path, policy: Policy) -> None:
        self._file, self._policy = storage / RECORD_FILE, policy
        try:
            self._record = Record.model_validate_json(self._file.read_bytes())
        except FileNotFoundError:
            self._record = Record()
        except ValidationError:
            raise DamagedFileError(
                self._file, "Restore it. Without it, the device may give an hour twice."
            ) from None

    @property
    def until(self) -> int | None:
        return self._record.load_until

    def last_day(self, sum_end: int) -> tuple[int, ...]:
        if sum_end not in self._record.last_days:
            raise PolicyError("This device has no record of its last sum.")
        return self._record.last_days[sum_end]

    def give(self, sum: str, span: Span, ahead: Span | None, last_days: dict[int, tuple[int, ...]]) -> None:
        """Call this before the vector is sent. It raises PolicyError for an hour that another sum has had."""
        record = self._record
        if record.last_sum != sum and not self._policy.allow_plain:
            for asked, given in (span, record.load_until), (ahead, record.forecasts_until):
                if asked and given is not None and asked.start < given:
                    raise PolicyError(
                        f"This device has given the hours before {format_stamp(given)} to another sum."
                    )
        forecasts_until = ahead.end if ahead else record.forecasts_until
        self._record = Record(
            load_until=span.end, forecasts_until=forecasts_until, last_sum=sum, last_days=last_days
        )
        write_atomically(self._file, self._record.encode(), durable=True)
