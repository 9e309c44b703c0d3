"""Bytes to text. Readers work on UTF-8 bytes, which may still hold stray invalid ones."""

import codecs
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from tlsync.errors import NotALog

BLOCK_BYTES = 4 * 1024**2
MAX_LINE_BYTES = 16 * 1024**2

_WIDE = ("utf_16", "utf_16_le", "utf_16_be", "utf_32")
_UTF8 = {"ascii", "utf_8"}
# Left to choose among all code pages, the detector takes a progress bar's glyphs for Mac Latin.
ENCODINGS = [*sorted(_UTF8), *_WIDE, "cp1252", "cp1251", "gb18030"]
_NOT_IN_TEXT = re.compile(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f]")


def encoding_of(head: bytes) -> str | None:
    """The encoding of a file that starts with `head`, or None if it is binary."""
    from charset_normalizer import from_bytes

    # Half a character at the end would rule UTF-8 out.
    end = len(head)
    while end > 1024 and head[end - 1] >= 0x80:
        end -= 4
    matches = from_bytes(
        head[:end], cp_isolation=ENCODINGS, threshold=0.5, preemptive_behaviour=False
    )
    best = matches.best()
    if best and best.encoding in _WIDE and (best.bom or head.count(0) * 3 > end):
        return best.encoding
    if b"\0" in head[:256] and (_NOT_IN_TEXT.search(head, 0, 1024) or not head.strip(b"\0")):
        return None
    # Escape codes and bars count against UTF-8 as nonsense, even to the point that nothing matches.
    is_utf8 = any(_UTF8.intersection(match.could_be_from_charset) for match in matches)
    return "utf_8" if is_utf8 or not best else best.encoding


def to_utf8(content: bytes, encoding: str) -> bytes:
    if encoding != "utf_8":
        content = content.decode(encoding, "replace").encode()
    return _unix_lines(content.removeprefix(codecs.BOM_UTF8))


def blocks(stream: BinaryIO, encoding: str, size: int, *, whole_lines: bool) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    rest = b""
    first = True
    while chunk := stream.read(size):
        if encoding != "utf_8":
            chunk = decoder.decode(chunk).encode()
        if first:
            chunk, first = chunk.removeprefix(codecs.BOM_UTF8), False
        # A CR at the very end may be half of a CRLF.
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if end:
            yield _unix_lines(b"".join((rest, memoryview(chunk)[:end])))
            rest = b""
        rest += chunk[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise NotALog(
                f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MB; "
                "remove that line to read the rest",
                notable=True,
            )
    if whole_lines:
        rest = rest[: rest.rfind(b"\r") + 1]
    if rest:
        yield _unix_lines(rest)


def _unix_lines(content: bytes) -> bytes:
    # A log that was truncated under its writer has a hole of NULs, and PowerShell appends UTF-16.
    if b"\0" in content:
        content = content.translate(None, b"\0")
    return content.replace(b"\r\n", b"\n") if b"\r" in content and _has_crlf(content) else content


def _has_crlf(content: bytes) -> bool:
    """Among the CRs of a progress bar, `b"\\r\\n" in content` is eight times slower."""
    pairs = (np.frombuffer(content, "<u2", (len(content) - odd) // 2, odd) for odd in (0, 1))
    return any((own == 0x0A0D).any() for own in pairs)
