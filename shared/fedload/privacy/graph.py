"""Which clients of a sum share masks (Bell et al., 2020).

The clients stand in a ring in random order, and each one's neighbors are the nearest on either side.
"""

from fractions import Fraction
from functools import lru_cache
from math import comb
from typing import NamedTuple

MAX_COMPLETE = 40  # Up to this size, every client is a neighbor of every other.
COLLUDING, DROPPING = Fraction(1, 20), Fraction(1, 3)
# These bound the chance that a client is exposed, and the chance that a sum cannot be unmasked.
MAX_EXPOSURE, MAX_FAILURE = Fraction(1, 2**40), Fraction(1, 2**20)


class Graph(NamedTuple):
    size: int
    degree: int  # how many neighbors each client has
    threshold: int  # how many of a client's neighbors it takes to rebuild one of its secrets

    @property
    def min_survivors(self) -> int:
        """With fewer survivors than this, the graph's guarantees do not hold."""
        is_complete = self.degree == self.size - 1
        return self.threshold + 1 if is_complete else self.size - int(DROPPING * self.size)

    def neighbors(self, client: int) -> list[int]:
        reach = (self.degree + 1) // 2
        return sorted({(client + step) % self.size for step in range(-reach, reach + 1)} - {client})


@lru_cache(maxsize=64)
def graph_for(size: int, min_group: int) -> Graph:
    """Each client must see `min_group` survivors among its own neighbors, which may need a higher degree."""
    if size > MAX_COMPLETE and (sparse := sparse_graph(size, DROPPING, min_degree=4 * min_group)):
        return sparse
    return Graph(size, size - 1, size // 2)


def sparse_graph(size: int, dropping: Fraction, min_degree: int = 2) -> Graph | None:
    """The graph with the fewest neighbors that is safe and reliable, and its lowest threshold."""
    colluders, dropouts, others = int(COLLUDING * size), int(dropping * size), size - 1
    for degree in range(min_degree, others, 2):
        # Two runs of degree / 2 colluders or dropouts would cut the ring, and expose the sum of each part.
        cut = comb(size, 2) * _at_least(degree, degree, colluders + dropouts, size)
        for threshold in range(2, degree + 1) if cut < MAX_EXPOSURE else ():
            if cut + size * _at_least(threshold, degree, colluders, others) <= MAX_EXPOSURE:
                if size * _at_least(degree - threshold + 1, degree, dropouts, others) <= MAX_FAILURE:
                    return Graph(size, degree, threshold)
                break
    return None


def _at_least(count: int, drawn: int, marked: int, total: int) -> Fraction:
    """The chance that at least `count` of the `drawn` clients are among the `marked` ones."""
    ways = sum(comb(marked, hits) * comb(total - marked, drawn - hits) for hits in range(count, drawn + 1))
    return Fraction(ways, comb(total, drawn))
