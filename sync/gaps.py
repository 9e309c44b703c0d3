"""How far apart a log's records are."""

from tlsync.model import Floats, Ints


def median_rise(counts: Floats | Ints) -> float:
    """The median of the rises between neighbours, or 0 if there is none."""
    gaps = counts[1:] - counts[:-1]
    rises = gaps[gaps > 0]
    rises.sort()
    median: float = rises[len(rises) // 2].item() if len(rises) else 0
    return median
