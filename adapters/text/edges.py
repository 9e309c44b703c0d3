"""A file's first and last text, which say what its columns cannot."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tlsync.files.pasted import without_ansi

HEAD_BYTES = 1024**2
TAIL_BYTES = 256 * 1024
COMPARED_LINES = 200

_NUMBER = re.compile(rb"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d*)?", re.IGNORECASE)
_LAST_FRACTION = re.compile(rb"\d(\.\d*(?:e[-+]?\d*)?|e[-+]?\d*|)$", re.IGNORECASE)


@dataclass
class Edges:
    head: bytes = b""
    tail: bytes = b""
    was_cut: bool = False

    def watch(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """The blocks, without a last line that its writer did not finish."""
        for block in blocks:
            if not block.endswith((b"\n", b"\r")):
                start = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
                if self._looks_cut(block[start:], self.tail + block[:start]):
                    block, self.was_cut = block[:start], True
            self.head += block[: HEAD_BYTES - len(self.head)]
            self.tail = (self.tail + block[-TAIL_BYTES:])[-TAIL_BYTES:]
            yield block

    def text_between(self, first_line: int, end_line: int) -> bytes:
        """As much of these lines as the head holds."""
        lines = self.head.replace(b"\r", b"\n").split(b"\n", end_line)
        return b"\n".join(lines[first_line:end_line])

    @staticmethod
    def _looks_cut(last: bytes, earlier: bytes) -> bool:
        """A field is missing, or the last number breaks the form that its column always has."""
        last = without_ansi(last[-TAIL_BYTES:])
        shape = _shape(last)
        lines = without_ansi(earlier[-TAIL_BYTES:]).splitlines()[-COMPARED_LINES:]
        shapes = [(_shape(line), line) for line in lines]
        alike = [line.rstrip() for other, line in shapes if other == shape]
        if not alike:
            return any(other.startswith(shape.rstrip(b"-")) for other, _ in shapes)
        if not (own := _LAST_FRACTION.search(last)):
            return False
        if re.search(rb"(?:\.|e[-+]?\d?)$", own[1], re.IGNORECASE):
            return not alike[-1].endswith(own[1][-2:]) and not alike[-1].endswith(b".")
        lengths = {len(found[1]) for line in alike if (found := _LAST_FRACTION.search(line))}
        return len(lengths) == 1 and len(own[1]) < min(lengths)


def _shape(line: bytes) -> bytes:
    return b" ".join(_NUMBER.sub(b"0", line).split())
