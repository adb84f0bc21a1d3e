"""A task as it is sent to fedload's own clients: packed, and followed by any small downloads.

the run's id, in 4 bytes | the task, packed | for each download, its number in a byte, and it, packed
"""

from collections import Counter
from typing import NamedTuple, get_args

from fedload.protocol.message import Kind
from fedload.protocol.packing import pack, unpack_first
from fedload.protocol.task_list import decode_task
from fedload.protocol.tasks import Blob, Downloads, Task, kind_of

MAX_BYTES = 64 << 20
_BLOBS: tuple[Blob, ...] = get_args(Blob)
_RUN_BYTES = 4


class Envelope(NamedTuple):
    task: Task
    attached: Downloads  # Each is what the client would get if it asked for it while it held nothing.

    def encode(self) -> tuple[bytes, Counter[Kind]]:
        """The body, and how many of its bytes belong to each kind of download."""
        # The run's id is random. Packed with the rest, it would change the size from run to run.
        task = self.task.model_copy(update={"id": f"00000000-{self.task.number}"})
        body, sizes = bytes.fromhex(self.task.run) + pack(task.encode()), Counter[Kind]()
        for blob, content in self.attached.items():
            part = bytes([_BLOBS.index(blob)]) + pack(content)
            body += part
            sizes[kind_of(blob)] += len(part)
        return body, sizes

    @classmethod
    def decode(cls, body: bytes) -> "Envelope":
        message, rest = unpack_first(body[_RUN_BYTES:], MAX_BYTES)
        task, attached = decode_task(message), {}
        while rest:
            blob = _BLOBS[rest[0] % len(_BLOBS)]  # A wrong download fails its hash, as any other does.
            attached[blob], rest = unpack_first(rest[1:], MAX_BYTES)
        return cls(task.model_copy(update={"id": f"{body[:_RUN_BYTES].hex()}-{task.number}"}), attached)
