"""The vectors that are summed, as 32-bit words.

A vector starts with its *numbers*, such as counts and errors. They may have any size, so each takes four
words. One word for each weight follows. Both parts wrap around, which lets masks hide them and then cancel.
"""

from collections.abc import Iterable

import numpy as np

from fedload.basics import Floats, Indices, Words

NUMBER_WORDS = 4
MAX_NUMBER = 2.0**60  # Half a million numbers of this size can be added without wrapping.
_NUMBER_SCALE, _NUMBER_BYTES = 2**48, 4 * NUMBER_WORDS


class VectorSum:
    def __init__(self, length: int, numbers: int) -> None:
        # The sum is kept in wider integers, so that the carries between a number's words are done only once.
        self._words, self._numbers = np.zeros(length, np.int64), numbers

    def __len__(self) -> int:
        return len(self._words)

    def add(self, words: Words, sign: int = 1) -> None:
        (np.add if sign > 0 else np.subtract)(self._words, words, out=self._words)

    def words(self) -> Words:
        words = self._words.copy()
        numbers = words[: NUMBER_WORDS * self._numbers].reshape(-1, NUMBER_WORDS)
        for place in range(NUMBER_WORDS - 1):
            numbers[:, place + 1] += numbers[:, place] >> 32
        return words.astype("<u4")


def encode_vector(numbers: Iterable[float], weights: Indices) -> Words:
    limited = (min(max(number, -MAX_NUMBER), MAX_NUMBER) for number in numbers)
    wide = b"".join(
        round(each * _NUMBER_SCALE).to_bytes(_NUMBER_BYTES, "little", signed=True) for each in limited
    )
    return np.concatenate([np.frombuffer(wide, "<u4"), weights.astype("<u4")])


def decode_vector(words: Words, numbers: int) -> tuple[list[float], Indices]:
    wide, weights = np.split(words, [NUMBER_WORDS * numbers])
    values = [
        int.from_bytes(each.tobytes(), "little", signed=True) for each in wide.reshape(-1, NUMBER_WORDS)
    ]
    return [value / _NUMBER_SCALE for value in values], weights.view("<i4").astype(np.int64)


def round_at_random(values: Floats, random: np.random.Generator) -> Indices:
    """Rounds up or down so that the mean stays the same. No value moves by 1 or more."""
    return np.floor(values + random.random(len(values))).astype(np.int64)
