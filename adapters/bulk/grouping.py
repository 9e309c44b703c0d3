"""Groups of positions, in bulk: by their label, or by their start and length."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tlsync.model import Ints


def grouped(labels: NDArray[np.integer[Any]]) -> dict[int, Ints]:
    """Each distinct label's positions, in order of first appearance."""
    if not len(labels):
        return {}
    codes = _narrowed(labels)
    order = np.argsort(codes, kind="stable")
    ordered = codes[order]
    groups = np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1)
    return {int(labels[at[0]]): at for at in sorted(groups, key=lambda at: at[0])}


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`range(start, start + length)` of each, end to end."""
    items: Ints = (starts + lengths - lengths.cumsum()).repeat(lengths)
    items += np.arange(len(items))
    return items


def items_of(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """For each item of `ranges`: which of them it is from, and the item."""
    owners = np.arange(len(lengths)).repeat(lengths)
    items = (starts + lengths - lengths.cumsum()).take(owners)
    items += np.arange(len(items))
    return owners, items


def _narrowed(labels: NDArray[np.integer[Any]]) -> NDArray[np.integer[Any]]:
    """Narrow codes for the labels, since numpy sorts 16-bit integers in linear time."""
    if int(labels.min()) >= -1 and int(labels.max()) < 2**15:
        return labels.astype(np.int16)
    ordered = np.sort(labels)
    larger = ordered[1:][ordered[1:] != ordered[:-1]]
    return np.searchsorted(larger, labels, "right").astype(np.min_scalar_type(len(larger)))
