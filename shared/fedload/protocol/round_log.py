"""The record of one round, and its line in the log."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from fedload.basics import Document
from fedload.errors import name_some


class Cost(Document):
    """What one round's aggregation took."""

    cpu_seconds: float
    peak_bytes: int


class ClientCosts(NamedTuple):
    """One client's bytes and seconds in a round."""

    up: int
    down: int
    transfer: float
    computing: float


class Timing(Document):
    """A round's length in seconds, in three parts. `sim` counts as if each client had its own machine."""

    computing: float
    transfer: float
    waiting: float

    def __str__(self) -> str:
        return ", ".join(f"{name} {seconds:.2f} s" for name, seconds in self)


class ClientRound(Document):
    """One client's part in a round."""

    samples: int | None = None
    loss: float | None = None
    rmse: float | None = None
    cluster: int | None = None
    shap_seconds: float | None = None
    metrics: dict[str, float] | None = None  # the numbers that a user's trainer returned
    timing: Timing | None = None
    bytes_up: int
    bytes_down: int


class RoundLog(Document):
    """A line of `rounds.jsonl`."""

    round: int
    clients: tuple[str, ...]  # the clients that trained
    absent: dict[str, str] = {}  # why each other client that was asked is missing
    rmse: float | None = None  # None if no client evaluated the round's model
    rmse_margin: float | None = None  # in a sampled run, half the width of that error's 95% interval
    loss: float | None = None  # in a masked round, the clients' mean training loss
    limited: int | None = None  # in a masked round, how many values were too large for the sum, if any
    staleness: dict[str, int] | None = (
        None  # in an asynchronous round, how many rounds old each update's model was
    )
    rule_metrics: dict[str, float] | None = None  # the numbers that the rule logged
    trainer_metrics: dict[str, float] | None = None  # the mean of the clients' `metrics`
    unit: str
    bytes_up: int
    bytes_down: int
    seconds: float
    time: float | None = (
        None  # in a simulation, the simulated seconds from the run's start to the round's end
    )
    timing: Timing | None = None  # the mean over the clients whose work counted
    aggregation: Cost | None = None
    model_sha256: str
    by_client: dict[str, ClientRound]

    def __str__(self) -> str:
        margin = "" if self.rmse_margin is None else f" ± {self.rmse_margin:.4f}"
        error = "not evaluated" if self.rmse is None else f"RMSE {self.rmse:.4f}{margin} {self.unit}"
        if margin:
            error += f" on {sum(each.rmse is not None for each in self.by_client.values()):,} clients"
        limited = (
            f"{self.limited:,} values were too large to mask, and were limited.  " if self.limited else ""
        )
        return (
            f"round {self.round:>2}  {len(self.clients)} clients  {error}  "
            f"up {format_bytes(self.bytes_up)}  down {format_bytes(self.bytes_down)}  "
            f"{self.seconds:.1f} s  {limited}{describe_absences(self.absent)}"
        ).rstrip()

    def encode(self) -> bytes:
        """Encodes the round as JSON. Unlike other optional fields, `rmse` is written even if it is null."""
        return json.dumps({"round": 0, "rmse": None} | json.loads(super().encode())).encode()


def describe_absences(absent: Mapping[str, str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for client, reason in sorted(absent.items()):
        by_reason.setdefault(reason.rstrip("."), []).append(client)
    return " ".join(f"{name_some(clients)}: {reason}." for reason, clients in list(by_reason.items())[:5])


def format_bytes(count: float) -> str:
    for unit, size in ("GB", 1e9), ("MB", 1e6):
        if count >= size:
            return f"{count / size:.2f} {unit}"
    return f"{count / 1e3:.1f} kB" if count >= 1e3 else f"{count:.0f} B"
