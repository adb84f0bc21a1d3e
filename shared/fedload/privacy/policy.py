"""What a device's owner allows. The device enforces this itself, whatever the server asks."""

import hmac
import secrets
from dataclasses import dataclass
from pathlib import Path

from fedload.errors import DisclosableError, FedloadError
from fedload.experiment.schema import MIN_GROUP
from fedload.files import write_atomically


class PolicyError(DisclosableError):
    """The server asks for something that the device's owner has not allowed."""


@dataclass(frozen=True)
class Policy:
    allow_plain: bool = False  # whether the device may send its own update, errors and counts
    min_group: int = MIN_GROUP
    max_epsilon: float | None = None  # over all runs

    def __post_init__(self) -> None:
        if self.min_group < 2:
            raise FedloadError("--min-group must be at least 2.")
        if self.max_epsilon is not None and not self.max_epsilon >= 0:
            raise FedloadError("--max-epsilon must be 0 or more.")
        if self.allow_plain and self.max_epsilon is not None:
            raise FedloadError(
                "A plain update has no epsilon, so --allow-plain cannot go with --max-epsilon."
            )

    def require_group(self, size: int) -> None:
        if size < self.min_group and not self.allow_plain:
            raise PolicyError(
                f"A sum of {size} homes is below this device's --min-group of {self.min_group}."
            )

    def name_data(self, data_hash: str, storage: Path) -> str:
        """What the device calls its readings. A plain hash would let the server test a guess of them."""
        if self.allow_plain:
            return data_hash
        if not (file := storage / "private" / "data-key").exists():
            write_atomically(file, secrets.token_bytes(32), durable=True)
        return hmac.new(file.read_bytes(), data_hash.encode(), "sha256").hexdigest()


LAB_POLICY = Policy(allow_plain=True)  # In the lab, the experimenter owns all the readings.
