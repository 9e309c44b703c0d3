"""Index arithmetic for working on all of a block's lines at once."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from tlsync.adapters.bulk import arrow
from tlsync.adapters.bulk.arrow import from_numpy
from tlsync.model import Ints

# What stands in a shape for a number.
SLOT = b"\0"


def slot_counts(shapes: Sequence[bytes]) -> Ints:
    return np.fromiter(map(bytes.count, shapes, repeat(SLOT)), np.int64, len(shapes))


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """Each key's number in order of first appearance, and where each first appears."""
    numbers, _ = arrow.numbered(from_numpy(keys))
    return numbers, first_places(numbers)


def first_places(numbers: Ints) -> Ints:
    highest = np.maximum.accumulate(numbers)
    return highest.searchsorted(np.arange(highest[-1] + 1))
