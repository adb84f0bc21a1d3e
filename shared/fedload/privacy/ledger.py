"""A device's record of the privacy that it has spent, over all runs."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, ValidationError

from fedload.basics import Document, Floats
from fedload.errors import DamagedFileError
from fedload.files import write_atomically
from fedload.privacy.accountant import ORDERS, cost_of, epsilon_of
from fedload.privacy.policy import Policy, PolicyError
from fedload.protocol.masking import Noise

DELTA = 1e-5  # The owner's limit holds at this delta, whatever a run's own is.
LEDGER_FILE = Path("private", "ledger.json")


class Entries(Document):
    format: Literal[1] = 1
    cost: Annotated[tuple[NonNegativeFloat, ...], Field(min_length=len(ORDERS), max_length=len(ORDERS))]
    last_sum: str = ""  # Only the latest sum can be done again after a crash, so only its name is kept.


class Ledger:
    def __init__(self, storage: Path, policy: Policy) -> None:
        self._file, self._limit = storage / LEDGER_FILE, policy.max_epsilon

    def spent(self) -> float:
        return epsilon_of(np.array(self._read().cost), DELTA)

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
        if noise and self._read().last_sum == sum:
            return
        self.require_room(noise)
        if noise:
            entries = Entries(cost=tuple(self._with(noise).tolist()), last_sum=sum)
            write_atomically(self._file, entries.encode(), durable=True)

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
