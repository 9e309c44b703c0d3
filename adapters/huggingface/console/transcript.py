"""One pass over a console log, which keeps everything that bears on its records and steps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tlsync.adapters.bulk.ahead import map_ahead
from tlsync.adapters.bulk.growing import Growing
from tlsync.adapters.huggingface.console.bars import CURSOR_UP, FrameCollector, Frames, thinned
from tlsync.adapters.huggingface.console.page import Marks, page_of
from tlsync.adapters.huggingface.records import Collector, Kind, Records
from tlsync.files.file import File
from tlsync.files.pasted import without_ansi, without_frame
from tlsync.model import Floats, Ints

# Small enough to stay in the processor's cache from being read to being thinned.
THINNED_BYTES = 512 * 1024
LEAST_BLOCK_BYTES, MOST_BLOCK_BYTES = 2 * 1024**2, 8 * 1024**2


@dataclass(frozen=True)
class Lines:
    """Records, and for each of them how it was printed."""

    records: Records
    kind: Ints
    position: Ints
    # Its first key, as a number that is the same for the same key.
    opener: Ints
    # Unix seconds, or NaN.
    clock: Floats

    def __len__(self) -> int:
        return len(self.kind)

    def take(self, rows: Ints) -> Lines:
        """The rows rise."""
        if len(rows) == len(self):
            return self
        columns = self.kind[rows], self.position[rows], self.opener[rows], self.clock[rows]
        return Lines(self.records.take(rows), *columns)


@dataclass(frozen=True)
class Transcript:
    lines: Lines
    frames: Frames
    marks: Marks
    first_block: bytes


def blocks_of(file: File) -> Iterator[bytes]:
    """The text that positions refer to. Each frame is a line, as in a log that lost its CRs."""
    return map(_plain, _thinned_blocks(file))


def _thinned_blocks(file: File) -> Iterator[bytes]:
    """They end below a dict where they can, so as not to cut a banner, a table or another dict."""
    held, size = [b"\n"], 0
    for block in map(thinned, file.blocks(THINNED_BYTES)):
        size += len(block)
        if size >= LEAST_BLOCK_BYTES and (b"}\n" in block or size >= MOST_BLOCK_BYTES):
            end = block.rfind(b"}\n") + 2 if b"}\n" in block else len(block)
            yield b"".join([*held, block[:end]])
            held, size, block = [b"\n"], 0, block[end:]
        held.append(block)
    yield b"".join(held)


def _plain(block: bytes) -> bytes:
    if b"\x1b" in block:
        block = without_ansi(block.replace(b"\x1b[A", CURSOR_UP))
    return without_frame(block).replace(b"\r", b"\n")


def transcribe(file: File) -> Transcript:
    collector, frames, marks = Collector(), FrameCollector(), Marks()
    kind, position, opener, clock = (Growing() for _ in range(4))
    offset, first_block = 0, b""
    for page in map_ahead(page_of, blocks_of(file)):
        collector.add(page.cells)
        kind.extend(page.kind)
        position.extend(page.position + offset)
        opener.extend(page.opener)
        clock.extend(page.clock)
        frames.add(page.sample, offset)
        marks.extend(page.marks, offset)
        if Kind.LOSS in page.kind or Kind.SUMMARY in page.kind:
            marks.quoted = page.marks.quoted
        offset, first_block = offset + len(page.text), first_block or page.text
    lines = Lines(collector.finish(), kind.array, position.array, opener.array, clock.array)
    return Transcript(lines, frames.finish(), marks, first_block)
