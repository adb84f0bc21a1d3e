"""A run's vectors, by hash: those in the store, and those that a step adds."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from fedload.basics import Floats, Tensor
from fedload.hashing import sha256
from fedload.protocol.buffers import decode_weights, encode_weights


@dataclass
class Blobs:
    read_stored: Callable[[str], bytes]
    added: dict[str, bytes] = field(default_factory=dict)

    def add(self, body: bytes) -> str:
        self.added[hash := sha256(body)] = body
        return hash

    def add_vector(self, values: Floats) -> str:
        return self.add(encode_weights(values))

    def read(self, hash: str) -> bytes:
        return self.added[hash] if hash in self.added else self.read_stored(hash)

    def weights(self, hash: str, size: int) -> Tensor:
        return decode_weights(self.read(hash), size)


@dataclass(frozen=True)
class StoredVectors(Mapping[str, Floats]):
    """A rule's state. An entry is read only if the rule asks for it."""

    hashes: Mapping[str, str]
    blobs: Blobs

    def __getitem__(self, name: str) -> Floats:
        return np.frombuffer(self.blobs.read(self.hashes[name]), "<f4").astype(np.float64)

    def __iter__(self) -> Iterator[str]:
        return iter(self.hashes)

    def __len__(self) -> int:
        return len(self.hashes)
