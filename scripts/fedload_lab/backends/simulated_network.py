"""A simulation's wire. It counts the bodies that HTTP would carry, and computes their time on a link."""

from fedload.client.work import Outcome
from fedload.wire.patches import NOTHING
from fedload.wire.tasks import Blob, Task, kind_of
from fedload.wire.traffic import Kind
from fedload_server.client_desk import ClientDesk
from fedload_server.step import OpenStep


class SimulatedNetwork:
    def __init__(self, clients: ClientDesk) -> None:
        self._clients = clients
        self._counts: dict[str, tuple[int, int]] = {}
        self._held: dict[tuple[str, Blob], str] = {}  # the hash of what each client last fetched
        self._bodies: dict[Blob, tuple[str, bytes]] = {}  # the last of each, since most tasks name the same

    def deliver(self, step: OpenStep, client: str, task: Task) -> tuple[dict[Blob, bytes], float]:
        """The task's downloads, and the seconds until the client has them."""
        seconds, blobs = self._cross(client, "polling", down=len(task.encode())), {}
        for blob, hash in task.downloads().items():
            if self._bodies.get(blob, ("",))[0] != hash:
                self._bodies[blob] = hash, self._clients.download(client, kind_of(blob), hash)
            sent = blobs[blob] = self._bodies[blob][1]
            if (held := self._held.get((client, blob), NOTHING)) != hash:
                if blob == "model" and step.state.experiment.codecs.models:
                    sent = self._clients.download_coded(client, hash, held)
                self._held[client, blob] = hash
                seconds += self._cross(client, kind_of(blob), down=len(sent), legs=2)
        return blobs, seconds

    def send(self, client: str, outcome: Outcome) -> float:
        size, update = len(outcome.message(self.counts(client)).body), len(outcome.update or b"")
        seconds = self._cross(client, "metrics", up=size - update)
        return seconds + (self._cross(client, "update", up=update, legs=0) if update else 0)

    def counts(self, client: str) -> tuple[int, int]:
        return self._counts.get(client, (0, 0))

    def _cross(self, client: str, kind: Kind, up: int = 0, down: int = 0, legs: int = 1) -> float:
        """A download takes two legs, since it is asked for first."""
        account, seconds = self._clients.account(client), 0.0
        assert account
        if link := account.link:
            seconds = link.streaming_seconds(up, link.up) + link.streaming_seconds(down, link.down)
            seconds += legs * link.latency / 2
        self._clients.charge(account, kind, up, down, seconds)
        before = self.counts(client)
        self._counts[client] = before[0] + up, before[1] + down
        return seconds
