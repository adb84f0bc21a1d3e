"""A device's record of the privacy that it has spent, over all runs."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, ValidationError

from fedload.basics import Document, Floats
from fedload.errors import DamagedFileError
from fedload.experiment.schema import PrivacySettings
from fedload.files import write_atomically
from fedload.privacy.accountant import ORDERS, cost_of, epsilon_of
from fedload.privacy.noise import calibrate
from fedload.privacy.policy import Policy, PolicyError
from fedload.protocol.masking import Noise

DELTA = 1e-5  # The owner's limit holds at this delta, whatever a run's own is.
LEDGER_FILE = Path("private", "ledger.json")


class Entries(Document):
    format: Literal[1] = 1
    cost: Annotated[tuple[NonNegativeFloat, ...], Field(min_length=len(ORDERS), max_length=len(ORDERS))]
    unbounded: NonNegativeInt = 0  # the number of sums without secret noise, which no epsilon bounds
    last_sum: str = ""  # Only the latest sum can be done again after a crash, so only its name is kept.


class Ledger:
    def __init__(self, storage: Path, policy: Policy) -> None:
        self._file, self._limit = storage.absolute() / LEDGER_FILE, policy.max_epsilon

    def spent(self) -> float:
        return epsilon_of(np.array(self._read().cost), DELTA)

    def describe(self) -> str | None:
        """The balance, for the owner. It is None if there is no limit and nothing was spent."""
        if self._limit is None and not self.spent():
            return None
        limit = "" if self._limit is None else f" of {self._limit:g}"
        others = (
            f", and joined {count:,} sums that no epsilon bounds" if (count := self._read().unbounded) else ""
        )
        return f"this device has spent an epsilon of {self.spent():.3f}{limit}{others} ({self._file})"

    def can_afford(self, privacy: PrivacySettings, rounds: int) -> bool:
        """Whether the device can join every round of a run. The cost hardly depends on the model or fleet."""
        if self._limit is None:
            return True
        if not privacy.epsilon or privacy.repeatable:
            return False
        cost = rounds * cost_of(calibrate(privacy, rounds, length=1, cohort=1, survivors=1))
        return epsilon_of(self._read().cost + cost, DELTA) <= self._limit

    def require_room(self, noise: Noise | None) -> None:
        """Raises PolicyError if a sum with this noise would pass the owner's limit."""
        if self._limit is None:
            return
        if noise is None or noise.is_repeatable:
            raise PolicyError("This device has a --max-epsilon, so it joins only sums with secret noise.")
        if epsilon_of(self._with(noise), DELTA) > self._limit:
            raise PolicyError(
                f"Another sum would take this device past its --max-epsilon of {self._limit:g}."
            )

    def charge(self, sum: str, noise: Noise | None) -> None:
        """Call this before the client's vector is sent. A sum is charged once, however often it is tried."""
        if (before := self._read()).last_sum == sum:
            return
        self.require_room(noise)
        if noise and not noise.is_repeatable:
            after = Entries(cost=tuple(self._with(noise).tolist()), unbounded=before.unbounded, last_sum=sum)
        else:
            after = Entries(cost=before.cost, unbounded=before.unbounded + 1, last_sum=sum)
        write_atomically(self._file, after.encode(), durable=True)

    def _with(self, noise: Noise) -> Floats:
        cost: Floats = self._read().cost + cost_of(noise)
        return cost

    def _read(self) -> Entries:
        try:
            return Entries.model_validate_json(self._file.read_bytes())
        except FileNotFoundError:
            return Entries(cost=(0.0,) * len(ORDERS))
        except ValidationError:
            raise DamagedFileError(
                self._file, "Restore it. Without it, the device forgets what it spent."
            ) from None
