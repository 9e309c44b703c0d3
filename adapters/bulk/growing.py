"""An array that grows at its end."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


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
