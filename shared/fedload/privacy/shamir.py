"""Shamir's secret sharing: any `threshold` shares give the secret back, and fewer say nothing about it."""

import math
import secrets
from collections.abc import Iterable, Mapping

PRIME = 2**128 - 159
SHARE_BYTES = 16


def new_secret() -> int:
    return secrets.randbelow(PRIME)


def split(secret: int, threshold: int, holders: Iterable[int]) -> list[int]:
    """A share for each holder. Holders are numbered from 0, and holder h gets the polynomial at h + 1."""
    coefficients = [*(new_secret() for _ in range(threshold - 1)), secret]
    shares = []
    for holder in holders:
        value = 0
        for coefficient in coefficients:
            value = (value * (holder + 1) + coefficient) % PRIME
        shares.append(value)
    return shares


def combine(shares: Mapping[int, int]) -> int:
    """The polynomial at 0, by Lagrange's formula, from shares by holder."""
    secret = 0
    for holder, share in shares.items():
        others = [other for other in shares if other != holder]
        above, below = math.prod(other + 1 for other in others), math.prod(other - holder for other in others)
        secret += share * above * pow(below, -1, PRIME)
    return secret % PRIME


def as_bytes(values: Iterable[int]) -> bytes:
    return b"".join(value.to_bytes(SHARE_BYTES) for value in values)


def from_bytes(content: bytes) -> list[int]:
    return [
        int.from_bytes(content[start : start + SHARE_BYTES]) for start in range(0, len(content), SHARE_BYTES)
    ]
