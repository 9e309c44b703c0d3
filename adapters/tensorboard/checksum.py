"""The masked CRC32C that follows a record's length and its content."""

import numpy as np
from fastcrc import crc32
from numpy.typing import NDArray

Words = NDArray[np.uint32]

crc32c = crc32.iscsi
_MASK_DELTA = 0xA282EAD8


def of_bytes(content: bytes) -> bytes:
    crc = crc32c(content)
    return (((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF).to_bytes(4, "little")


def of_each(contents: NDArray[np.void]) -> Words:
    crcs = np.fromiter(map(crc32c, contents.tolist()), np.uint32, len(contents))
    return (crcs >> 15 | crcs << 17) + np.uint32(_MASK_DELTA)


def unmasked(checksums: Words) -> Words:
    rotated = checksums - np.uint32(_MASK_DELTA)
    return (rotated << 15 | rotated >> 17).astype(np.uint32, copy=False)
