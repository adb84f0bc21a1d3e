"""Network gain: 1 - federated bytes / the bytes of sending the readings to a center."""

import lzma
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from fedload.series.readings import TARGET, Readings


class Gain(NamedTuple):
    whole_run: float
    one_round: float
    break_even_round: int  # the first round at which the gain is negative
    projected: bool  # whether that round lies beyond the run


def network_gain(centralized: int, total: int, rounds: Sequence[int]) -> Gain:
    """`total` is the sum of `rounds` plus the bytes of the opening and the final evaluation."""
    spent = accumulate(rounds, initial=total - sum(rounds))
    next(spent)
    reached = next((round for round, cost in enumerate(spent, 1) if cost > centralized), None)
    affordable = (centralized - total) * len(rounds) // sum(rounds)
    return Gain(
        whole_run=1 - total / centralized,
        one_round=1 - rounds[0] / centralized,
        break_even_round=reached or len(rounds) + affordable + 1,
        projected=reached is None,
    )


def compressed_size(readings: Readings, columns: Sequence[str]) -> int:
    """The size of a minimal upload: the columns in use, with three decimals and no times, as xz."""
    used = [readings.columns[name] for name in (TARGET, *columns) if name in readings.columns]
    # xz's default dictionary would cost a small client 90 MB, and gains nothing past the text's size.
    dictionary = min(max(8 * len(used) * len(readings.power), 1 << 16), 1 << 21)
    compressor = lzma.LZMACompressor(filters=[{"id": lzma.FILTER_LZMA2, "dict_size": dictionary}])
    size = 0
    for column in used:
        lines = b"%.3f\n" * len(column) % tuple(column.tolist())
        size += len(compressor.compress(lines.replace(b"nan", b"")))
    return size + len(compressor.flush())
