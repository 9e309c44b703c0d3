"""The dicts in a block of text, without a Python dict for each.

Their plain numbers are lifted out in bulk. What remains of a dict is its shape, and a log has few.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tlsync.adapters.bulk import arrow
from tlsync.adapters.bulk.stretches import covered, edges_of
from tlsync.adapters.bulk.templates import in_each_copy
from tlsync.adapters.huggingface.console.printed import parse_dicts
from tlsync.adapters.huggingface.console.spans import Block
from tlsync.adapters.huggingface.records import Cells, Entry
from tlsync.model import Bytes, Floats, Ints, Mask

MAX_DEPTH = 3
_SLOT = b"\0"
# A shape is parsed with 1e280 for its first number, 2e280 for its second, and so on.
_STAND_IN, _STAND_IN_UNIT = b"%de280", 1e280
_NUMBER = r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"
_OPEN_AT_THE_END = rb"\{[^{}\n]*+\n"
# Nothing but keys and values, so no other output came between its lines. `pprint`, which sorts the
# epoch to the front, shows copies of what the Trainer has printed.
_WRAPPED = rb"\{(?!'epoch')(?: *'[^']{1,200}' *: *[^\s,}]{1,60} *[,}])+"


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


def unwrapped(block: Block) -> Block:
    """`block` with each dict on one line. Blanks make up for its breaks, so nothing moves."""
    if not re.search(_OPEN_AT_THE_END, block.looks):
        return block

    def on_one_line(match: re.Match[bytes]) -> bytes:
        line = b"{" + match[0][1:].replace(b"\n", b"").lstrip(b" ")
        padded = line[:-1].ljust(len(match[0]) - 1) + b"}"
        return padded if re.fullmatch(_WRAPPED, line) else match[0]

    text = re.sub(_OPEN_AT_THE_END + rb"[^{}]*+\}", on_one_line, block.text)
    return block if text == block.text else Block(text)


def dicts_in(block: Block) -> Dicts:
    """The work is done on the dicts' templates. Only their digits come from the text."""
    looks = np.frombuffer(block.looks, np.uint8)
    look_starts, look_ends = _braced(looks)
    starts, look = block.everywhere(look_starts)
    text, bounds = arrow.contents(arrow.stretches(looks, look_starts, look_ends))

    firsts, ends = _numbers_in(text)
    at, which = in_each_copy(firsts, bounds, look, starts)
    first_number = np.append(at.searchsorted(starts), len(at))
    numbers = arrow.floats(arrow.stretches(block.codes, at, at + (ends - firsts).take(which)))

    # The digits that stay, as in `top5`, are part of a shape.
    is_number = covered(firsts, ends, len(text))
    at, _ = in_each_copy(np.flatnonzero((text == ord("0")) & ~is_number), bounds, look, starts)
    first_digit = np.append(at.searchsorted(starts), len(at))
    digits_of, digits = arrow.numbered(arrow.strings(block.codes.take(at), first_digit))
    rest_of, rests = arrow.numbered(_with_slots(text, bounds, is_number))
    shape, examples = arrow.distinct(digits_of * len(rests) + rest_of.take(look))
    own_rests = arrow.take(rests, rest_of[look[examples]]).to_pylist()
    own_digits = arrow.take(digits, digits_of[examples]).to_pylist()
    shapes = parse_dicts(list(map(_with_stand_ins, own_rests, own_digits)))
    return Dicts(starts, shapes, shape, first_number, numbers)


def _braced(codes: Bytes) -> tuple[Ints, Ints]:
    """The outermost pairs of braces on one line that hold a dict."""
    braces = np.flatnonzero((codes == ord("{")) | (codes == ord("}")))
    opens, line = codes[braces] == ord("{"), np.flatnonzero(codes == ord("\n")).searchsorted(braces)
    closed_at, unpaired = np.zeros(len(braces), np.int64), np.arange(len(braces))
    for _ in range(MAX_DEPTH):
        left, right = unpaired[:-1], unpaired[1:]
        pairs = np.flatnonzero(opens[left] & ~opens[right] & (line[left] == line[right]))
        closed_at[left[pairs]] = braces[right[pairs]]
        unpaired = np.delete(unpaired, np.append(pairs, pairs + 1))
    closed_at[codes.take(braces + 1, mode="clip") != ord("'")] = 0
    starts, ends = braces[closed_at > 0], closed_at[closed_at > 0] + 1
    is_outermost = ends == np.maximum.accumulate(ends)
    return starts[is_outermost], ends[is_outermost]


def _with_slots(text: Bytes, bounds: Ints, is_number: Mask) -> pa.Array:
    """The dicts between `bounds`, with a slot for each number."""
    dropped = is_number & ~edges_of(is_number)
    rest = arrow.compress(text * ~is_number, ~dropped)
    return arrow.strings(rest, bounds - dropped.nonzero()[0].searchsorted(bounds))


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


def _with_stand_ins(rest: bytes, digits: bytes) -> bytes:
    if digits:
        rest = rest.replace(b"%", b"%%").replace(b"0", b"%c") % tuple(digits)
    slots = tuple(range(1, rest.count(_SLOT) + 1))
    return rest.replace(b"%", b"%%").replace(_SLOT, _STAND_IN) % slots
