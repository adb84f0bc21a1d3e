"""Which downloads a client needs for a task, given what it holds."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from fedload.experiment.schema import CodecSettings
from fedload.protocol.tasks import Blob, Task, kind_of
from fedload.updates.patches import NOTHING


class Download(NamedTuple):
    blob: Blob
    hash: str
    base: str | None = None  # For a coded model, this names the model that its patches may start from.

    @property
    def path(self) -> str:
        return f"/{kind_of(self.blob)}s/{self.hash}" + (f"/from/{self.base}" if self.base else "")


def missing_downloads(
    task: Task, held: Mapping[Blob, str], read_codecs: Callable[[], CodecSettings]
) -> Iterator[Download]:
    """Yields what the task needs and the client lacks. `held` has the short hashes of the client's blobs.

    The codecs are in the plan, so they are read only after the plan is fetched.
    """
    for blob, hash in task.downloads().items():
        if held.get(blob) == hash:
            continue
        if blob == "model" and (codecs := read_codecs().models):
            yield Download(blob, hash, held.get(blob, NOTHING) if "difference" in codecs else NOTHING)
        else:
            yield Download(blob, hash)
