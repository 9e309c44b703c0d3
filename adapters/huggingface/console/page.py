"""What one block of a console log holds. Positions count from the block's start."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tlsync.adapters.huggingface.console import printed
from tlsync.adapters.huggingface.console.bars import Sample, sample_of
from tlsync.adapters.huggingface.console.dicts import dicts_in, unwrapped
from tlsync.adapters.huggingface.console.printed import Banner
from tlsync.adapters.huggingface.console.spans import Block
from tlsync.adapters.huggingface.phrases import holds
from tlsync.adapters.huggingface.records import Cells, Kind
from tlsync.model import Floats, Ints, Mask
from tlsync.status import fatal_tracebacks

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

    def extend(self, later: Marks, offset: int) -> None:
        self.banners += [each._replace(position=each.position + offset) for each in later.banners]
        self.checkpoints += [(at + offset, step) for at, step in later.checkpoints]
        self.continued_from += [(at + offset, step) for at, step in later.continued_from]
        self.tracebacks += [at + offset for at in later.tracebacks]
        self.buffered |= later.buffered


class Page(NamedTuple):
    text: bytes
    marks: Marks
    sample: Sample
    # Its dicts and tables, in order, as `Lines` has them.
    cells: Cells
    position: Ints
    kind: Ints
    opener: Ints
    clock: Floats


def page_of(text: bytes) -> Page:
    block = unwrapped(Block(text))
    marks = _marks_in(block)
    cells, starts, kinds, openers, clocks = _records(block, marks)
    tracebacks = np.array(marks.tracebacks, np.int64)
    before = np.append(starts[kinds == Kind.SUMMARY], tracebacks).tolist()
    sample = sample_of(block, np.append(starts, tracebacks), before)
    return Page(text, marks, sample, cells, starts, kinds, openers, clocks)


def _records(block: Block, marks: Marks) -> tuple[Cells, Ints, Ints, Ints, Floats]:
    """The block's dicts and tables in order: their numbers, starts, kinds, openers and clocks."""
    dicts, tables = dicts_in(block), list(_find(_TABLE, block))
    # A table is a shape of its own.
    shapes = [*dicts.shapes, *map(printed.parse_table, tables)]
    shape = np.append(dicts.shape, np.arange(len(dicts.shapes), len(shapes)))
    starts = np.append(dicts.starts, np.fromiter(map(re.Match.start, tables), np.int64))
    kind_of_shape = [printed.kind_of(tuple(entry)) for entry in dicts.shapes]
    kinds = np.array(kind_of_shape + [Kind.RESULT] * len(tables), np.int8)[shape]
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


def _marks_in(block: Block) -> Marks:
    return Marks(
        [printed.parse_banner(block.text, match.start()) for match in _find(_BANNER, block)],
        [(match.start(), int(match[1])) for match in _find(_SAVED, block)],
        [(match.start(), int(match[1])) for match in _find(_CONTINUED, block)],
        list(fatal_tracebacks(block.text)),
    )


def _find(sought: tuple[bytes, bytes], block: Block) -> Iterable[re.Match[bytes]]:
    phrase, pattern = sought
    return re.finditer(pattern, block.text) if holds(block.looks, phrase) else ()
