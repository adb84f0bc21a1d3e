"""The arithmetic of a masked sum (Bonawitz et al., 2017). Clients are numbered by their place in the graph.

A client adds two kinds of mask to its vector: one for each neighbor, which that neighbor subtracts, and one
of its own. Its neighbors hold shares of the seeds of both. For a survivor they reveal only the seed of its
own mask, and for a dropout only that of its neighbor masks. So the server can unmask nothing but the sum.
"""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from fedload.basics import Words
from fedload.privacy import ciphers, shamir
from fedload.privacy.graph import Graph
from fedload.privacy.vectors import VectorSum

PUBLIC_BYTES = 2 * ciphers.KEY_BYTES  # the key for boxes, and then the key for masks
BOX_BYTES = 2 * shamir.SHARE_BYTES + ciphers.TAG_BYTES


class Seeds(NamedTuple):
    """A client's secrets for one sum. They come from the system's random source."""

    boxes: int
    neighbor_masks: int
    own_mask: int
    noise: int

    @classmethod
    def new(cls) -> "Seeds":
        return cls(*(shamir.new_secret() for _ in cls._fields))


class Masker:
    """One client's part. `keys` maps each neighbor to its public keys."""

    def __init__(self, seeds: Seeds, context: bytes) -> None:
        self._seeds, self._context = seeds, context

    def public_keys(self) -> bytes:
        return ciphers.public_bytes(self._box_key) + ciphers.public_bytes(self._mask_key)

    def seal_shares(self, me: int, keys: Mapping[int, bytes], threshold: int) -> list[bytes]:
        """A box for each neighbor, which only that neighbor can open."""
        shares = (
            shamir.split(seed, threshold, keys) for seed in (self._seeds.neighbor_masks, self._seeds.own_mask)
        )
        return [
            ciphers.seal(self._key_of_boxes(public), me, shamir.as_bytes(pair))
            for public, *pair in zip(keys.values(), *shares, strict=True)
        ]

    def mask(self, me: int, keys: Mapping[int, bytes], words: Words, numbers: int) -> Words:
        masked = VectorSum(len(words), numbers)
        masked.add(words)
        masked.add(_own_mask(self._seeds.own_mask, self._context, len(words)))
        for neighbor, public in keys.items():
            masked.add(_neighbor_mask(self._mask_key, public, self._context, len(words)), neighbor - me)
        return masked.words()

    def reveal(
        self, keys: Mapping[int, bytes], boxes: Mapping[int, bytes], dropped: Collection[int]
    ) -> bytes:
        """One share for each neighbor that sent a box, and never both."""
        shares = []
        for neighbor, box in boxes.items():
            opened = ciphers.unseal(self._key_of_boxes(keys[neighbor]), neighbor, box)
            of_neighbor_masks, of_own_mask = shamir.from_bytes(opened)
            shares.append(of_neighbor_masks if neighbor in dropped else of_own_mask)
        return shamir.as_bytes(shares)

    @cached_property
    def _box_key(self) -> X25519PrivateKey:
        return ciphers.private_key(self._seeds.boxes, self._context)

    @cached_property
    def _mask_key(self) -> X25519PrivateKey:
        return ciphers.private_key(self._seeds.neighbor_masks, self._context)

    def _key_of_boxes(self, public: bytes) -> bytes:
        return ciphers.derive(
            ciphers.agree(self._box_key, public[: ciphers.KEY_BYTES]), self._context, b"box"
        )


def unmask(
    total: VectorSum,
    context: bytes,
    graph: Graph,
    keys: Mapping[int, bytes],
    survivors: Collection[int],
    revealed: Mapping[int, bytes],
) -> bool:
    """Takes the masks out of the survivors' total, or returns False if too few shares were revealed.

    `keys` has every client that sent its boxes. `revealed` has the survivors that answered.
    """
    shares: dict[int, dict[int, int]] = {client: {} for client in keys}
    for holder, content in revealed.items():
        owners = (neighbor for neighbor in graph.neighbors(holder) if neighbor in keys)
        for owner, share in zip(owners, shamir.from_bytes(content), strict=True):
            if len(shares[owner]) < graph.threshold:
                shares[owner][holder] = share
    if any(len(each) < graph.threshold for each in shares.values()):
        return False
    for client, seed in zip(shares, map(shamir.combine, shares.values()), strict=True):
        if client in survivors:
            total.add(_own_mask(seed, context, len(total)), -1)
            continue
        # This adds what the dropout would have added, which cancels its neighbors' masks.
        key = ciphers.private_key(seed, context)
        for neighbor in graph.neighbors(client):
            if neighbor in survivors:
                total.add(_neighbor_mask(key, keys[neighbor], context, len(total)), neighbor - client)
    return True


def _own_mask(seed: int, context: bytes, length: int) -> Words:
    return ciphers.key_stream(ciphers.derive(shamir.as_bytes([seed]), context, b"own mask"), length)


def _neighbor_mask(own: X25519PrivateKey, public: bytes, context: bytes, length: int) -> Words:
    secret = ciphers.agree(own, public[ciphers.KEY_BYTES :])
    return ciphers.key_stream(ciphers.derive(secret, context, b"neighbor mask"), length)
