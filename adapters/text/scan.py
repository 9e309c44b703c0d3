"""Giving every line its plan, a piece at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, compress

import numpy as np

from tlsync.adapters.bulk.ahead import map_ahead
from tlsync.adapters.bulk.arrow import distinct, first_places
from tlsync.adapters.bulk.grouping import items_of
from tlsync.adapters.text.commas import with_decimal_points
from tlsync.adapters.text.extraction import Plan, extract
from tlsync.adapters.text.folding import MANY_SLOTS
from tlsync.adapters.text.layout import Heading, Layout, Role
from tlsync.adapters.text.lines.joined import with_line_breaks
from tlsync.adapters.text.lines.read import read_line
from tlsync.adapters.text.records import Records
from tlsync.adapters.text.shapes import Shaped, shaped, worth_reading
from tlsync.adapters.text.store import Store
from tlsync.files.pasted import without_ansi, without_frame
from tlsync.model import Ints, Mask

# Large enough that the Python around each numpy call, and for each shape, counts for little.
PIECE_BYTES = 2 * 1024**2
MAX_CACHED_SHAPES = 50_000

_NO_HEADING = Heading()
_NOISE = Plan(Layout())
_ODD = np.uint64(0x9E3779B97F4A7C15)


def scan(blocks: Iterable[bytes]) -> list[Records]:
    scanner = _Scanner()
    for piece in _shaped_pieces(blocks):
        scanner.add(piece)
    return scanner.store.records()


def _shaped_pieces(blocks: Iterable[bytes]) -> Iterator[Shaped]:
    """Shaping needs little of the GIL, so it runs ahead of the reading."""
    cleaned = (with_decimal_points(without_frame(without_ansi(block))) for block in blocks)
    return map_ahead(shaped, chain.from_iterable(map(_pieces, cleaned)))


def _pieces(block: bytes) -> Iterator[bytes]:
    """Of even sizes, since a short piece has too few shapes to be folded like the others."""
    start, size = 0, len(block) // (len(block) // PIECE_BYTES + 1)
    while start < len(block):
        middle = start + size
        end = block.find(b"\n", middle, middle + PIECE_BYTES) + 1 or block.find(b"\r", middle) + 1
        piece = block[start : end or None]
        yield piece if piece.endswith((b"\n", b"\r")) else piece + b"\n"
        start += len(piece)


@dataclass
class _Scanner:
    store: Store = field(default_factory=Store)
    _plans: dict[object, Plan] = field(default_factory=dict)
    _heading: Heading = _NO_HEADING
    _first_line: int = 0

    def add(self, piece: Shaped) -> None:
        if self.store.make_room():
            self._plans.clear()
        if len(self._plans) > MAX_CACHED_SHAPES:
            kept = {key: plan for key, plan in self._plans.items() if plan is not _NOISE}
            self._plans = kept if len(kept) < MAX_CACHED_SHAPES // 2 else {}
        plans, names = self._plans_and_names(piece)
        if openings := {plan.layout.joined_at for plan in plans} - {""}:
            piece = shaped(with_line_breaks(piece.text, openings).strip(b" "))
            plans, names = self._plans_and_names(piece)
        if names is not None and _names_vary(piece, plans, names):
            piece = shaped(piece.text, fold=True)
            plans, names = self._plans_and_names(piece)
        plan_of = piece.shape_of
        if names is not None:
            plans, plan_of = self._split(piece, plans, plan_of, names, [_NO_HEADING])
        if any(plan.layout.sets or plan.layout.needs_heading for plan in plans):
            headings, heading_of = self._headings(plans, plan_of)
            plans, plan_of = self._split(piece, plans, plan_of, heading_of, headings)
        if any(Role.RANK in plan.layout.values for plan in plans):
            plan_of = np.where(_of_later_ranks(piece, plans, plan_of), len(plans), plan_of)
            plans = [*plans, _NOISE]
        extract(piece, plans, plan_of, self.store, self._first_line)
        self._first_line += len(plan_of)

    def _plans_and_names(self, piece: Shaped) -> tuple[list[Plan], Ints | None]:
        """A plan for each shape, and `_names_in` the lines if any name holds a number."""
        if new := tuple(shape for shape in piece.shapes if shape not in self._plans):
            self._plans |= dict.fromkeys(new, _NOISE)
            examples = dict(zip(piece.shapes, first_places(piece.shape_of).tolist(), strict=True))
            for shape in compress(new, worth_reading(new).tolist()):
                self._plan(piece, examples[shape], shape, _NO_HEADING)
        plans = [self._plans[shape] for shape in piece.shapes]
        has_names = any(plan.layout.name_slots for plan in plans)
        return plans, _names_in(piece, plans) if has_names else None

    def _plan(self, piece: Shaped, line: int, key: object, heading: Heading) -> Plan:
        shape = piece.shapes[int(piece.shape_of[line])].decode(errors="replace")
        layout = read_line(shape, piece.spelled(line), heading)
        plan = self._plans[key] = Plan.of(layout, self.store) if layout else _NOISE
        return plan

    def _split(
        self, piece: Shaped, plans: list[Plan], plan_of: Ints, keys: Ints, headings: list[Heading]
    ) -> tuple[list[Plan], Ints]:
        """Read lines of one plan apart where they differ in `keys`: their names or headings."""
        finer_of, examples = distinct(keys * len(plans) + plan_of)
        finer = []
        for line in examples.tolist():
            plan = plans[plan_of[line]]
            if keys[line]:
                heading = headings[keys[line] if len(headings) > 1 else 0]
                numbers = piece.spelled(line)
                names = tuple(numbers[slot] for slot in plan.layout.name_slots)
                key = piece.shapes[int(piece.shape_of[line])], names, heading
                plan = self._plans.get(key) or self._plan(piece, line, key, heading)
            finer.append(plan)
        return finer, finer_of

    def _headings(self, plans: list[Plan], plan_of: Ints) -> tuple[list[Heading], Ints]:
        """The headings in force, and for each line that needs one, its index. Else 0."""
        setters = np.flatnonzero(np.array([bool(plan.layout.sets) for plan in plans])[plan_of])
        numbered: dict[Heading, int] = {self._heading: 1}
        in_force = [1]
        for index in plan_of[setters].tolist():
            header, section = plans[index].layout.sets or self._heading
            self._heading = Heading(
                header or self._heading.header, section or self._heading.section
            )
            in_force.append(numbered.setdefault(self._heading, len(numbered) + 1))
        heading_of = np.repeat(in_force, np.diff(setters, prepend=0, append=len(plan_of)))
        needs = np.array([plan.layout.needs_heading for plan in plans])[plan_of]
        return [_NO_HEADING, *numbered], heading_of * needs


def _of_later_ranks(piece: Shaped, plans: list[Plan], plan_of: Ints) -> Mask:
    """Lines of a form that rank 0 prints too. They would be dropped, so they are not stored."""
    ranked = (plan.layout.values.get(Role.RANK) for plan in plans)
    slot_of = np.array([terms[0].slot if terms else -1 for terms in ranked])[plan_of]
    lines = (slot_of >= 0).nonzero()[0]
    ranks, _ = piece.values(lines, slot_of[lines])
    form_of = np.array([plan.form for plan in plans])[plan_of[lines]]
    later = np.zeros(len(plan_of), bool)
    later[lines] = (ranks > 0) & (np.bincount(form_of, ranks == 0) > 1)[form_of]
    return later


def _names_in(piece: Shaped, plans: list[Plan]) -> Ints:
    """For each line, a hash of the numbers inside its names. 0 if it has none."""
    slots = np.array([slot for plan in plans for slot in plan.layout.name_slots], np.int64)
    sizes = np.array([len(plan.layout.name_slots) for plan in plans])
    line, item = items_of((sizes.cumsum() - sizes)[piece.shape_of], sizes[piece.shape_of])
    values, _ = piece.values(line, slots[item])
    mixed = values.view(np.uint64) + item.view(np.uint64) + np.uint64(1)
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(32))) * _ODD
    hashes = np.zeros(len(piece.shape_of), np.uint64)
    np.add.at(hashes, line, mixed)
    return hashes.view(np.int64)


def _names_vary(piece: Shaped, plans: list[Plan], names: Ints) -> bool:
    """`task3=1 task7=2` and `task1=1 task9=2` have one shape, but each needs its own reading."""
    _, examples = distinct(names)
    slots = np.array([len(plan.layout.name_slots) for plan in plans])
    own = slots[piece.shape_of[examples]]
    return bool(own[own > 1].sum() - slots.sum() >= MANY_SLOTS)
