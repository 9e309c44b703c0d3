"""What stands in a shape for a number."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from tlsync.model import Ints

SLOT = b"\0"


def slot_counts(shapes: Sequence[bytes]) -> Ints:
    return np.fromiter(map(bytes.count, shapes, repeat(SLOT)), np.int64, len(shapes))
