"""One pass over a console log, which keeps everything that bears on its records and steps."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np

from tlsync.adapters.huggingface.console import printed
from tlsync.adapters.huggingface.console.bars import Frames, FrameSampler
from tlsync.adapters.huggingface.console.printed import Banner
from tlsync.adapters.huggingface.records import Collector, Entry, Kind, Records
from tlsync.files.file import File
from tlsync.files.pasted import without_frame
from tlsync.model import Floats, Ints
from tlsync.status import ends_in_traceback

# Each pattern has a phrase that is far quicker to look for.
_SAVED = b"model checkpoint", re.compile(rb"model checkpoint(?: to|:) \S*?checkpoint-(\d{1,12})\b")
_CONTINUED = b"from global step", re.compile(rb"from global step (\d{1,12})\b")
_TRACEBACK = b"Traceback (most", re.compile(rb"Traceback \(most recent call last\)")
_BANNER = b" steps = ", printed.BANNER_TOTAL
_TABLE = b" metrics *****", printed.TABLE
# A printed history, or `TrainOutput(metrics={...})`, repeats what was printed before.
_INSIDE_A_VALUE = (b"[", b"}, ", b"metrics=")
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
        columns = self.kind[rows], self.position[rows], self.opener[rows], self.clock[rows]
        return Lines(self.records.take(rows), *columns)


@dataclass(frozen=True)
class Transcript:
    lines: Lines
    frames: Frames
    marks: Marks


def blocks_of(file: File) -> Iterator[bytes]:
    """The text that positions refer to. Each frame is a line, as in a log that lost its CRs."""
    for block in file.blocks():
        yield b"\n" + without_frame(block).replace(b"\r", b"\n")


def transcribe(blocks: Iterable[bytes]) -> Transcript:
    collector, sampler, marks = Collector(), FrameSampler(), Marks()
    numbers = [np.empty((0, 3), np.int64)]
    clocks = [np.empty(0)]
    offset = 0
    for block in blocks:
        found = sorted([*_dicts(block, marks), *_tables(block)], key=itemgetter(0))
        collector.add([entry for _, _, entry in found])
        rows = [(kind, offset + at, hash(next(iter(entry)))) for at, kind, entry in found]
        numbers.append(np.array(rows, np.int64).reshape(-1, 3))
        starts = [at for at, _, _ in found]
        clocks.append(_clocks(block, starts))
        summaries = [at for at, kind, _ in found if kind is Kind.SUMMARY]
        sampler.add(block, offset, starts, before=summaries + _note_marks(block, offset, marks))
        offset += len(block)
    kind, position, opener = np.concatenate(numbers).T.copy()
    lines = Lines(collector.finish(), kind, position, opener, np.concatenate(clocks))
    return Transcript(lines, sampler.finish(), marks)


def _dicts(block: bytes, marks: Marks) -> Iterator[tuple[int, Kind, Entry]]:
    for match in printed.DICT.finditer(block):
        at = match.start()
        if block[at - 1] != ord("\n"):
            if block.endswith(_INSIDE_A_VALUE, 0, at):
                continue
            marks.buffered |= block[max(0, at - 30) : at].rstrip(b" ").endswith((b"/s]", b"/it]"))
        entry = printed.parse_dict(match[0])
        if (kind := printed.kind_of(entry)) is not None:
            if kind is not Kind.RESULT:
                marks.quoted = isinstance(entry.get("epoch"), str)
            yield at, kind, entry


def _tables(block: bytes) -> Iterator[tuple[int, Kind, Entry]]:
    for match in _find(_TABLE, block):
        if entry := printed.parse_table(match):
            yield match.start(), Kind.RESULT, entry


def _note_marks(block: bytes, offset: int, marks: Marks) -> list[int]:
    """Returns where the block's tracebacks are."""
    for match in _find(_BANNER, block):
        marks.banners.append(printed.parse_banner(block, match.start(), offset + match.start()))
    marks.checkpoints += [(offset + m.start(), int(m[1])) for m in _find(_SAVED, block)]
    marks.continued_from += [(offset + m.start(), int(m[1])) for m in _find(_CONTINUED, block)]
    tracebacks = [
        match.start()
        for match in _find(_TRACEBACK, block)
        if ends_in_traceback(block[max(0, match.start() - 500) : match.end()])
    ]
    marks.tracebacks += [offset + at for at in tracebacks]
    return tracebacks


def _find(sought: tuple[bytes, re.Pattern[bytes]], block: bytes) -> Iterable[re.Match[bytes]]:
    phrase, pattern = sought
    return pattern.finditer(block) if phrase in block else ()


def _clocks(block: bytes, starts: list[int]) -> Floats:
    """The time that a logger put before each record."""
    stamps = [b"NaT"] * len(starts)
    for index, at in enumerate(starts):
        if block[at - 1] != ord("\n"):
            line = max(block.rfind(b"\n", max(0, at - _PREFIX_BYTES), at), at - _PREFIX_BYTES)
            if match := printed.CLOCK.search(block, line, at):
                stamps[index] = match[0]
    return printed.unix_times(stamps)
