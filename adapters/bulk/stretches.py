"""Many stretches of one buffer, which are in order and do not overlap, handled in bulk."""

import msgspec
import numpy as np

from tlsync.model import Bytes, Floats, Ints, Mask

_NUMBERS = msgspec.json.Decoder(list[float])


def covered(starts: Ints, ends: Ints, size: int) -> Mask:
    """Which bytes of the buffer lie in a stretch."""
    edges = np.empty(2 * len(starts) + 2, np.int64)
    edges[0], edges[1:-1:2], edges[2:-1:2], edges[-1] = 0, starts, ends, size
    is_stretch = np.zeros(len(edges) - 1, bool)
    is_stretch[1::2] = True
    return np.repeat(is_stretch, np.diff(edges))


def json_numbers(codes: Bytes, starts: Ints, ends: Ints) -> Floats:
    """The number in each, or ValueError. The byte after each becomes the comma of a JSON list."""
    listed = codes[covered(starts, ends + 1, len(codes))]
    listed[np.cumsum(ends + 1 - starts) - 1] = ord(",")
    numbers = _NUMBERS.decode(b"[%b]" % listed[:-1].tobytes())
    return np.fromiter(numbers, np.float64, len(numbers)).reshape(len(starts))
