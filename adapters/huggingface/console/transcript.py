"""One pass over a console log, which keeps everything that bears on its records and steps."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from tlsync.adapters.bulk.growing import Growing
from tlsync.adapters.huggingface.console import printed
from tlsync.adapters.huggingface.console.bars import CURSOR_UP, Frames, FrameSampler, thinned
from tlsync.adapters.huggingface.console.dicts import dicts_in
from tlsync.adapters.huggingface.console.printed import Banner
from tlsync.adapters.huggingface.console.spans import Block
from tlsync.adapters.huggingface.phrases import holds
from tlsync.adapters.huggingface.records import Cells, Collector, Kind, Records
from tlsync.files.file import File
from tlsync.files.pasted import without_ansi, without_frame
from tlsync.model import Floats, Ints, Mask
from tlsync.status import fatal_tracebacks

# Small enough to stay in the processor's cache from being read to being thinned.
THINNED_BYTES = 512 * 1024
LEAST_BLOCK_BYTES = 1024**2

# Each pattern has a phrase that is far quicker to look for than the pattern is to compile.
_SAVED = b"model checkpoint", rb"model checkpoint(?: to|:) \S*?checkpoint-(\d{1,12})\b"
_CONTINUED = b"from global step", rb"from global step (\d{1,12})\b"
_BANNER = b" steps = ", printed.BANNER_TOTAL.pattern
_TABLE = b" metrics *****", printed.TABLE
# A printed history, or `TrainOutput(metrics={...})`, repeats what was printed before.
_INSIDE_A_VALUE = (b"[", b"}, ", b"metrics=")
_FRAME_ENDS = (b"/s]", b"/it]")
_PREFIX_BYTES = 120


@dataclass
class Marks:
    """What the log says between its records. The first number of each is its position."""

    banners: list[Banner] = field(default_factory=list)
    checkpoints: list[tuple[int, int]] = field(default_factory=list)
    continued_from: list[tuple[int, int]] = field(default_factory=list)
    tracebacks: list[int] = field(default_factory=list)
    # A dict follows a frame on the same line, so standard output was buffered.
    buffered: bool = False
    # Values are printed as strings, as they are from transformers 5 on.
    quoted: bool = False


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
    held = bytearray()
    for block in map(thinned, file.blocks(THINNED_BYTES)):
        if len(held) >= LEAST_BLOCK_BYTES:
            end = held.rfind(b"}\n") + 2 if b"}\n" in held else len(held)
            yield bytes(held[:end])
            del held[:end]
        held += block
    yield bytes(held)


def _plain(block: bytes) -> bytes:
    if b"\x1b" in block:
        block = without_ansi(block.replace(b"\x1b[A", CURSOR_UP))
    return b"\n" + without_frame(block).replace(b"\r", b"\n")


def transcribe(file: File) -> Transcript:
    collector, sampler, marks = Collector(), FrameSampler(), Marks()
    kind, position, opener, clock = (Growing() for _ in range(4))
    offset, first_block = 0, b""
    for block in map(Block, blocks_of(file)):
        cells, starts, kinds, openers, clocks = _records(block, marks)
        collector.add(cells)
        kind.extend(kinds)
        position.extend(starts + offset)
        opener.extend(openers)
        clock.extend(clocks)
        tracebacks = np.array(_note_marks(block, offset, marks), np.int64)
        before = np.append(starts[kinds == Kind.SUMMARY], tracebacks).tolist()
        sampler.add(block, offset, np.append(starts, tracebacks), before)
        offset, first_block = offset + len(block.text), first_block or block.text
    lines = Lines(collector.finish(), kind.array, position.array, opener.array, clock.array)
    return Transcript(lines, sampler.finish(), marks, first_block)


def _records(block: Block, marks: Marks) -> tuple[Cells, Ints, Ints, Ints, Floats]:
    """The block's dicts and tables in order: their numbers, starts, kinds, openers and clocks."""
    dicts, tables = dicts_in(block), list(_find(_TABLE, block))
    # A table is a shape of its own.
    shapes = [*dicts.shapes, *map(printed.parse_table, tables)]
    shape = np.append(dicts.shape, np.arange(len(dicts.shapes), len(shapes)))
    starts = np.append(dicts.starts, np.fromiter(map(re.Match.start, tables), np.int64))
    kind_of_shape = [printed.kind_of(tuple(entry)) for entry in dicts.shapes]
    kinds = np.array(kind_of_shape + [Kind.RESULT] * len(tables), np.int64)[shape]
    openers = np.array([hash(next(iter(entry), "")) for entry in shapes], np.int64)[shape]

    is_inside, after_frame, clocks = _prefixes(block, starts)
    kinds[is_inside] = printed.FOREIGN
    marks.buffered |= bool(after_frame[: len(dicts.starts)].any())
    for row in np.flatnonzero((kinds == Kind.LOSS) | (kinds == Kind.SUMMARY))[-1:]:
        marks.quoted = isinstance(shapes[shape[row]].get("epoch"), str)

    rows = np.argsort(starts, kind="stable")
    rows = rows[kinds[rows] != printed.FOREIGN]
    cells = dicts.filled(Cells.of(shapes).take(shape[rows]), rows)
    return cells, starts[rows], kinds[rows], openers[rows], clocks[rows]


def _prefixes(block: Block, places: Ints) -> tuple[Mask, Mask, Floats]:
    """By what stands before each on its line: is it inside a value or after a frame, and when."""
    is_inside, after_frame = np.zeros((2, len(places)), bool)
    clocks = np.full(len(places), np.nan)
    rows = np.flatnonzero(block.codes[places - 1] != ord("\n"))
    if len(rows):
        ends = places[rows]
        starts = np.maximum(block.line_ends[block.line_of(ends) - 1] + 1, ends - _PREFIX_BYTES)
        prefixes, shape = block.shapes(starts, ends)
        is_inside[rows] = np.array([p.endswith(_INSIDE_A_VALUE) for p in prefixes])[shape]
        after_frame[rows] = np.array([p.rstrip().endswith(_FRAME_ENDS) for p in prefixes])[shape]
        stamps = map(printed.CLOCK.search, prefixes)
        at = np.array([stamp.start() if stamp else -1 for stamp in stamps])[shape]
        stamped = block.strings((starts + at)[at >= 0], printed.CLOCK_BYTES)
        clocks[rows[at >= 0]] = printed.unix_times(stamped)
    return is_inside, after_frame, clocks


def _note_marks(block: Block, offset: int, marks: Marks) -> list[int]:
    """Returns where the block's tracebacks are."""
    for match in _find(_BANNER, block):
        marks.banners.append(
            printed.parse_banner(block.text, match.start(), offset + match.start())
        )
    marks.checkpoints += [(offset + m.start(), int(m[1])) for m in _find(_SAVED, block)]
    marks.continued_from += [(offset + m.start(), int(m[1])) for m in _find(_CONTINUED, block)]
    tracebacks = list(fatal_tracebacks(block.text))
    marks.tracebacks += [offset + at for at in tracebacks]
    return tracebacks


def _find(sought: tuple[bytes, bytes], block: Block) -> Iterable[re.Match[bytes]]:
    phrase, pattern = sought
    return re.finditer(pattern, block.text) if holds(block.text, phrase) else ()
