"""A client that loads a server. Its requests, keys and masks are real, but it has no readings or model."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fedload.client.outcome import Outcome
from fedload.privacy.graph import graph_for
from fedload.privacy.masking import BOX_BYTES, PUBLIC_BYTES, Masker, Seeds
from fedload.privacy.vectors import NUMBER_WORDS, encode_vector
from fedload.protocol import tasks
from fedload.protocol.envelope import Envelope
from fedload.protocol.masking import Masked, PublicKeys, Revealed, SealedShares
from fedload.protocol.results import Registration, Result

CHANGE = 0.001  # Each update adds this to every weight, so the final model shows whether the sums were right.
LATENCIES: dict[str, list[float]] = defaultdict(list)


class LightClient:
    def __init__(
        self, port: int, token: str, registration: Registration, results: Mapping[str, Result]
    ) -> None:
        """`results` holds its answer to each kind of task that is no part of a masked sum."""
        self._port, self._token, self._registration, self._results = port, token, registration, results
        self._connection: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._pause, self._has_plan = 0, False

    async def play(self, after: float, has_ended: Callable[[], bool]) -> None:
        await asyncio.sleep(after)
        await self._request("registration", "PUT /v1/registration", self._registration.encode())
        reply = b""
        while not has_ended():
            if reply := reply or await self._request("a call for a task", "GET /v1/task?wait=300"):
                reply = await self._serve(Envelope.decode(reply).task)
            if not reply and self._pause and self._connection:
                self._connection[1].close()
                self._connection = None
                await asyncio.sleep(self._pause)

    async def _serve(self, task: tasks.Task) -> bytes:
        model = b""
        if isinstance(task, tasks.ModelTask):
            if not self._has_plan:
                self._has_plan = bool(await self._request("a download", f"GET /v1/plans/{task.plan}"))
            model = await self._request("a download", f"GET /v1/models/{task.model}")
        route, body = self._answer(task, len(model) // 4).message((0, 0))
        return await self._request("a result", f"PUT /v1/tasks/{task.id}/{route}?wait=300", body)

    def _answer(self, task: Any, weights: int) -> Outcome:
        match task:
            case tasks.JoinSum(terms=terms):
                self._terms, self._masker = terms, Masker(Seeds.new(), terms.context(task.run))
                return Outcome(PublicKeys(keys=self._masker.public_keys()))
            case tasks.ShareSeeds(place=place):
                graph = graph_for(task.size, self._terms.min_group)
                self._place, self._keys = place, _split(graph.neighbors(place), task.keys, PUBLIC_BYTES)
                boxes = self._masker.seal_shares(place, self._keys, graph.threshold)
                return Outcome(SealedShares(boxes=b"".join(boxes)))
            case tasks.MaskedTrain() | tasks.MaskedEvaluate():
                senders = {each: keys for each, keys in self._keys.items() if each not in task.inbox.silent}
                self._boxes = _split(list(senders), task.inbox.boxes, BOX_BYTES)
                numbers = [1, 1, 1, 0] if task.takes_update else [1, 1]
                change = np.full(weights * task.takes_update, round(CHANGE * self._terms.scale))
                masked = self._masker.mask(self._place, senders, encode_vector(numbers, change), len(numbers))
                head, update = np.split(masked, [NUMBER_WORDS * len(numbers)])
                return Outcome(Masked(numbers=head.tobytes()), update.tobytes() or None)
            case tasks.Unmask(dropped=dropped):
                return Outcome(Revealed(shares=self._masker.reveal(self._keys, self._boxes, dropped)))
        return Outcome(self._results[task.kind])

    async def _request(self, name: str, line: str, body: bytes = b"") -> bytes:
        """Nothing is tried twice. A lost connection, or any status but 200 or 204, ends the benchmark."""
        started = time.monotonic()
        reader, writer = self._connection = self._connection or await asyncio.open_connection(
            "127.0.0.1", self._port
        )
        head = f"{line} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {self._token}\r\n"
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = dict(each.split(": ", 1) for each in lines)
        content = await reader.readexactly(int(headers.get("Content-Length", 0)))
        if status.split()[1] not in ("200", "204"):
            raise SystemExit(f"{line}: {status} {content!r}")
        self._pause = int(headers.get("Retry-After", 0))
        LATENCIES[name].append(time.monotonic() - started)
        return content


def _split(neighbors: list[int], joined: bytes, size: int) -> dict[int, bytes]:
    return {each: joined[size * place : size * (place + 1)] for place, each in enumerate(neighbors)}
