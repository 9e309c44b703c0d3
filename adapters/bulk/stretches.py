"""Stretches of one buffer, which are in order and do not touch: as a mask, and as positions."""

import numpy as np

from tlsync.model import Ints, Mask


def covered(starts: Ints, ends: Ints, size: int) -> Mask:
    """Which bytes of the buffer lie in a stretch."""
    edges = np.empty(2 * len(starts) + 2, np.int64)
    edges[0], edges[1:-1:2], edges[2:-1:2], edges[-1] = 0, starts, ends, size
    is_stretch = np.zeros(len(edges) - 1, bool)
    is_stretch[1::2] = True
    return np.repeat(is_stretch, np.diff(edges))


def edges_of(inside: Mask) -> Mask:
    """The first byte of each stretch, and the first behind it."""
    edges = np.empty_like(inside)
    edges[:1] = inside[:1]
    np.not_equal(inside[1:], inside[:-1], out=edges[1:])
    return edges


def bounds_after(ends: Mask) -> Ints:
    """0, and the position behind each of `ends`."""
    return np.concatenate(([0], ends.nonzero()[0] + 1))
