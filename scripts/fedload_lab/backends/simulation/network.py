"""A simulation's wire. It counts the bodies that HTTP would carry, and computes their time on a link."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from fedload.client.work import Outcome
from fedload.errors import DamagedFileError
from fedload.files import write_atomically
from fedload.protocol.tasks import Blob, Task, kind_of
from fedload.transport.traffic import Kind
from fedload.updates.patches import NOTHING
from fedload_server.client_service import ClientService
from fedload_server.step import OpenStep


@dataclass
class Line:
    """One client's end."""

    held: dict[Blob, str] = field(default_factory=dict)  # the hash of what it last fetched
    up: int = 0
    down: int = 0
    busy: float = 0.0  # seconds from the start of the step. A transfer that has begun runs to its end


_LINES = TypeAdapter(dict[str, Line])


class SimulatedNetwork:
    def __init__(self, clients: ClientService, file: Path) -> None:
        """The lines outlast a restart in `file`, as a real client's holdings do."""
        self._clients = clients
        self._file = file
        try:
            self.lines = _LINES.validate_json(file.read_bytes()) if file.exists() else {}
        except ValidationError:
            advice = "Restore it, or remove it. The clients then download the plan and the model again."
            raise DamagedFileError(file, advice) from None
        self._bodies: dict[Blob, tuple[str, bytes]] = {}  # the last of each, since most tasks name the same

    def deliver(self, step: OpenStep, client: str, task: Task) -> dict[Blob, bytes] | None:
        """The task's downloads, or None if the deadline passes before the client has them."""
        line, deadline = self.lines.setdefault(client, Line()), step.state.experiment.training.deadline
        blobs = {}
        if line.busy < deadline:
            self._cross(client, "polling", down=len(task.encode()))
        for blob, hash in task.downloads().items():
            if self._bodies.get(blob, ("",))[0] != hash:
                self._bodies[blob] = hash, self._clients.download(client, kind_of(blob), hash)
            sent = blobs[blob] = self._bodies[blob][1]
            if (held := line.held.get(blob, NOTHING)) != hash and line.busy < deadline:
                if blob == "model" and step.state.experiment.codecs.models:
                    sent = self._clients.download_coded(client, hash, held)
                line.held[blob] = hash
                self._cross(client, kind_of(blob), down=len(sent), legs=2)
        return blobs if line.busy < deadline else None

    def send(self, client: str, outcome: Outcome) -> tuple[int, int]:
        """Gives the counts that the report held."""
        counts, update = (self.lines[client].up, self.lines[client].down), len(outcome.update or b"")
        self._cross(client, "metrics", up=len(outcome.message(counts).body) - update)
        if update:
            self._cross(client, "update", up=update, legs=0)
        return counts

    def end_step(self, seconds: float) -> None:
        for line in self.lines.values():
            line.busy = max(line.busy - seconds, 0)
        write_atomically(self._file, _LINES.dump_json(self.lines))

    def _cross(self, client: str, kind: Kind, up: int = 0, down: int = 0, legs: int = 1) -> None:
        """A download takes two legs, since it is asked for first."""
        account, line, seconds = self._clients.account(client), self.lines[client], 0.0
        assert account
        if link := account.link:
            seconds = link.streaming_seconds(up, link.up) + link.streaming_seconds(down, link.down)
            seconds += legs * link.latency / 2
        self._clients.charge(account, kind, up, down, seconds)
        line.up, line.down, line.busy = line.up + up, line.down + down, line.busy + seconds
