"""Hashes: bits that look random, but depend only on what a row or a column holds.

Random signs and samples come from them. So the same table gives the same model in any order of
its rows and columns, in any units, on any number of threads, and on Dask.
"""

import numpy as np
from numpy import uint64

from glasskern.gam.design.lanes import LANES
from glasskern.runtime.jit import compiled
from glasskern.runtime.splitmix import STEP, mixed
from glasskern.runtime.values import Floats, Ints

# Simple fractions are common in data, and must not lie where rounding decides.
_OFF_CENTRE = 0.5**0.5
# Each draw needs a mask for each lane, and all the masks must fit in a byte.
MOST_DRAWS = 6
# A sign is the parity of some bits of a hash's lowest byte. Any two such signs are independent.
_MASKS = np.arange(1, 1 + MOST_DRAWS * LANES, dtype=np.uint8).reshape(MOST_DRAWS, 1, LANES)
_PARITIES = np.bitwise_count(np.arange(256, dtype=np.uint8)[:, None] & _MASKS) & 1
# The first lane is the real target's, and has no sign.
_SIGNS = (1.0 - 2.0 * _PARITIES) * (np.arange(LANES) > 0)


def hashes_of_numbers(values: Floats, step: float) -> Ints:
    """Equal for values that differ by rounding alone."""
    steps = np.floor(np.clip(values / step + _OFF_CENTRE, -1e18, 1e18))
    return mixed(steps.astype(np.int64).view(np.uint64) + STEP)


def numbered_hashes(seed: int, count: int) -> Ints:
    return hashes_of_groups(seed, np.arange(count))


def hashes_of_groups(seed: int, numbers: Ints) -> Ints:
    return mixed(mixed(numbers.astype(np.uint64) + uint64(1)) + uint64(seed))


def signs_of(hashes: Ints, draw: int = 0) -> Floats:
    """Hashes × lanes: ±1, but 0 in the first lane. Each draw has other signs."""
    return _SIGNS[draw].take(hashes.astype(np.uint8), axis=0)


def with_signs_of(hashes: Ints, others: Ints) -> Ints:
    lowest = uint64(255)
    return hashes & ~lowest | others & lowest


def uniform_of(hashes: Ints) -> Floats:
    """In [0, 1), and independent of the signs."""
    return (hashes >> uint64(40)) / 2.0**24


@compiled
def add_node_hashes(fine: Floats, starts: Ints, node_hashes: Ints, hashes: Ints) -> None:
    """hashes += that of each row's node in each column. A sum is the same in any order."""
    for j in range(len(fine)):
        column, own = fine[j], node_hashes[starts[j] :]
        for i in range(len(column)):
            hashes[i] += own[uint64(np.int32(column[i]))]
