"""How far apart a log's records are."""

import numpy as np

from tlsync.model import Floats, Ints


def median_rise(counts: Floats | Ints) -> float:
    """The median of the rises between neighbours, or 0 if there is none."""
    gaps = np.diff(counts)
    rises = np.sort(gaps[gaps > 0])
    median: float = rises[len(rises) // 2].item() if len(rises) else 0
    return median
