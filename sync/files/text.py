"""Bytes to text. Readers work on UTF-8 bytes, which may still hold stray invalid ones."""

import codecs
from collections.abc import Iterator
from typing import BinaryIO

from tlsync.errors import NotALog

BLOCK_BYTES = 4 * 1024**2
MAX_LINE_BYTES = 16 * 1024**2
# Left to choose among all code pages, the detector takes a progress bar's glyphs for Mac Latin.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1251", "gb18030"]


def encoding_of(head: bytes) -> str | None:
    """The encoding of a file that starts with `head`, or None if it is binary."""
    from charset_normalizer import from_bytes

    # Half a character at the end would rule UTF-8 out.
    end = len(head)
    while end > 1024 and head[end - 1] >= 0x80:
        end -= 4
    match = from_bytes(head[:end], cp_isolation=ENCODINGS, threshold=0.5).best()
    # Nothing matches a terminal capture that is mostly escape codes.
    encoding = match.encoding if match else "utf_8"
    if encoding in ("utf_16", "utf_32"):
        return encoding
    wide = encoding.startswith("utf_16")
    return None if b"\0" in head[:256] and not (wide and head.count(0) * 3 > end) else encoding


def to_utf8(content: bytes, encoding: str) -> bytes:
    if encoding != "utf_8":
        content = content.decode(encoding, "replace").encode()
    return _unix_lines(content.removeprefix(codecs.BOM_UTF8))


def blocks(stream: BinaryIO, encoding: str, *, whole_lines: bool) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    rest = b""
    first = True
    while chunk := stream.read(BLOCK_BYTES):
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
        yield rest


def _unix_lines(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n") if b"\r" in content else content
