"""The dicts in a block of text, without a Python dict for each.

Their plain numbers are lifted out in bulk. What remains of a dict is its shape, and a log has few.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tlsync.adapters.bulk import arrow
from tlsync.adapters.bulk.stretches import covered, edges_of
from tlsync.adapters.bulk.templates import templates_of
from tlsync.adapters.huggingface.console.printed import parse_dicts
from tlsync.adapters.huggingface.console.spans import Block
from tlsync.adapters.huggingface.records import Cells, Entry
from tlsync.model import Bytes, Floats, Ints

MAX_DEPTH = 3
_SLOT = b"\0"
# A shape is parsed with 1e280 for its first number, 2e280 for its second, and so on.
_STAND_IN, _STAND_IN_UNIT = b"%de280", 1e280
_NUMBER = r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"
# Nothing but keys and values, so no other output came between its lines. `pprint`, which sorts the
# epoch to the front, shows copies of what the Trainer has printed.
_WRAPPED = rb"\{(?! *'epoch')(?: *'[^']{1,200}' *: *[^\s,}]{1,60} *[,}])+"


class Dicts(NamedTuple):
    starts: Ints
    shapes: list[Entry]
    # For each dict: which shape it has, and where its numbers begin in `numbers`.
    shape: Ints
    first_number: Ints
    numbers: Floats

    def filled(self, cells: Cells, rows: Ints) -> Cells:
        """`cells`, taken from the shapes of these dicts, with numbers for the stand-ins."""
        slots = np.flatnonzero((cells.values >= _STAND_IN_UNIT) & (cells.values < np.inf))
        first = np.repeat(self.first_number.take(rows, mode="clip"), cells.counts)[slots]
        at = first + np.rint(cells.values[slots] / _STAND_IN_UNIT) - 1
        inside = at < len(self.numbers)
        cells.values[slots[inside]] = self.numbers[at[inside].astype(np.int64)]
        return cells


def dicts_in(block: Block) -> Dicts:
    starts, ends, any_wrapped = _braced(block)
    text, bounds = block.joined(starts, ends)
    if any_wrapped:
        breaks = np.flatnonzero(text == ord("\n"))
        text, bounds = np.delete(text, breaks), bounds - breaks.searchsorted(bounds)
    rest, numbers = _lift_numbers(text, bounds)
    shape, distinct = arrow.numbered(rest)
    texts: list[bytes] = distinct.to_pylist()
    slots = [text.count(_SLOT) for text in texts]
    shapes = parse_dicts(list(map(_with_stand_ins, texts, slots)))
    first_number = np.cumsum(np.append(0, np.array(slots, np.int64)[shape]))
    return Dicts(starts, shapes, shape, first_number, numbers)


def _braced(block: Block) -> tuple[Ints, Ints, bool]:
    """The outermost pairs of braces that hold a dict, and whether some are on different lines."""
    braces = block.places(b"{}")
    closed_at = np.zeros(len(braces), np.int64)
    opens, line = block.codes[braces] == ord("{"), block.line_of(braces)
    unpaired = np.arange(len(braces))
    for _ in range(MAX_DEPTH):
        left, right = unpaired[:-1], unpaired[1:]
        pairs = np.flatnonzero(opens[left] & ~opens[right] & (line[left] == line[right]))
        closed_at[left[pairs]] = braces[right[pairs]]
        unpaired = np.delete(unpaired, np.append(pairs, pairs + 1))
    closed_at[block.codes.take(braces + 1, mode="clip") != ord("'")] = 0

    apart = np.flatnonzero(opens[:-1] & ~opens[1:] & (line[:-1] != line[1:]))
    spans = zip(braces[apart].tolist(), braces[apart + 1].tolist(), strict=True)
    texts = (block.text[start : end + 1].replace(b"\n", b"") for start, end in spans)
    wrapped = apart[np.fromiter((bool(re.fullmatch(_WRAPPED, text)) for text in texts), bool)]
    closed_at[wrapped] = braces[wrapped + 1]

    starts, ends = braces[closed_at > 0], closed_at[closed_at > 0] + 1
    is_outermost = ends == np.maximum.accumulate(ends)
    return starts[is_outermost], ends[is_outermost], bool(len(wrapped))


def _lift_numbers(text: Bytes, bounds: Ints) -> tuple[pa.Array, Floats]:
    """The dicts with a slot for each number outside their keys, and those numbers."""
    templates = templates_of(text, bounds)
    starts, ends = _numbers_in(np.frombuffer(templates.text, np.uint8))
    inside = templates.spread(covered(starts, ends, len(templates.text)))
    is_edge = edges_of(inside)
    edges = is_edge.nonzero()[0]
    numbers = arrow.floats(arrow.stretches(text, edges[::2], edges[1::2]))

    # Of each number one byte stays.
    outside = ~inside
    rest = arrow.compress(text * outside.view(np.uint8), outside | is_edge)
    dropped = np.append(0, (ends - starts - 1).cumsum())[starts.searchsorted(templates.bounds)]
    sizes = np.diff(templates.bounds - dropped).take(templates.of_line)
    return arrow.strings(rest, np.append(0, sizes.cumsum())), numbers


def _numbers_in(codes: Bytes) -> tuple[Ints, Ints]:
    """Where each starts and ends: bare, quoted, or as in `tensor(0.5)` and `'2m 40s'`."""
    digit = codes - np.uint8(ord("0")) < 10
    inside = digit | (codes == ord(".")) | (codes == ord("-")) | (codes == ord("+"))
    inside[1:-1] |= (codes[1:-1] | 0x20 == ord("e")) & digit[:-2] & inside[2:]
    edges = edges_of(inside).nonzero()[0]
    starts, ends = edges[::2], edges[1::2]
    in_a_word = (codes[starts - 1] | 0x20) - np.uint8(ord("a")) < 26
    quotes = np.append(np.flatnonzero((codes == ord("'")) | (codes == ord('"'))), -1)
    in_a_key = codes[quotes[np.searchsorted(quotes[:-1], ends)] + 1] == ord(":")
    kept = arrow.matches(arrow.stretches(codes, starts, ends), _NUMBER) & ~in_a_word & ~in_a_key
    return starts[kept], ends[kept]


def _with_stand_ins(shape: bytes, slots: int) -> bytes:
    return shape.replace(b"%", b"%%").replace(_SLOT, _STAND_IN) % tuple(range(1, slots + 1))
