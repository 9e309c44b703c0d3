"""Arrays that grow at their end."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tlsync.errors import ReadError
from tlsync.fingerprint import digest
from tlsync.fragment import MAX_METRICS
from tlsync.model import Floats, Ints


class Growing:
    """Pieces to be joined would take twice the memory. Room that is never written takes none."""

    __slots__ = ("_length", "_room")

    def __init__(self) -> None:
        self._room: NDArray[Any] = np.empty(0)
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def extend(self, items: NDArray[Any]) -> None:
        end = self._length + len(items)
        if end > len(self._room):
            earlier, self._room = self.array, np.empty(end + 2 * self._length, items.dtype)
            self._room[: self._length] = earlier
        self._room[self._length : end] = items
        self._length = end

    @property
    def array(self) -> NDArray[Any]:
        """The items so far. Later ones do not change it."""
        return self._room[: self._length]


class Keyed:
    """For each key, the records that give it a number, and those numbers."""

    def __init__(self) -> None:
        self._by_key: dict[str, tuple[Growing, Growing]] = defaultdict(
            lambda: (Growing(), Growing())
        )

    def add(self, key: str, rows: Ints, values: Floats) -> None:
        own_rows, own_values = self._by_key[key]
        own_rows.extend(rows)
        own_values.extend(values)
        check_metrics(len(self._by_key))

    def take(self) -> dict[str, tuple[Ints, Floats]]:
        """Leaves nothing behind. Keys of the same records share their rows."""
        taken = {}
        shared: dict[int, Ints] = {}
        for key in list(self._by_key):
            rows, values = (column.array for column in self._by_key.pop(key))
            taken[key] = shared.setdefault(digest(rows), rows), values
        return taken


def check_metrics(count: int) -> None:
    if count > MAX_METRICS:
        raise ReadError(f"it has more than the limit of {MAX_METRICS:,} distinct metrics")
