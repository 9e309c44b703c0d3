"""Pulling every line's values into columns, a block at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, compress

import numpy as np

from tlsync.adapters.bulk.ahead import map_ahead
from tlsync.adapters.bulk.grouping import ranges
from tlsync.adapters.text.commas import with_decimal_points
from tlsync.adapters.text.folding import MANY_SLOTS
from tlsync.adapters.text.indexes import distinct, first_places
from tlsync.adapters.text.layout import Heading, Layout, Role
from tlsync.adapters.text.lines.joined import with_line_breaks
from tlsync.adapters.text.lines.read import read_line
from tlsync.adapters.text.records import Records, first_of_each
from tlsync.adapters.text.shapes import Shaped, shaped, worth_reading
from tlsync.adapters.text.store import Store
from tlsync.files.pasted import without_ansi, without_frame
from tlsync.model import Ints, Mask

# Small enough for a block's masks to stay in the processor's cache.
PIECE_BYTES = 512 * 1024
MAX_CACHED_SHAPES = 50_000

_NO_HEADING = Heading()
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, slots=True)
class _Plan:
    """A layout in the store's terms: a row of column, slot, weight and offset for each term."""

    layout: Layout
    form: int
    terms: list[tuple[int, int, float, float]]


_NOISE = _Plan(Layout(), -1, [])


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
    _plans: dict[object, _Plan] = field(default_factory=dict)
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
            piece = piece.folded()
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
        self._extract(piece, plans, plan_of)
        self._first_line += len(plan_of)

    def _plans_and_names(self, piece: Shaped) -> tuple[list[_Plan], Ints | None]:
        """A plan for each shape, and `_names_in` the lines if any name holds a number."""
        if new := tuple(shape for shape in piece.shapes if shape not in self._plans):
            self._plans |= dict.fromkeys(new, _NOISE)
            examples = dict(zip(piece.shapes, first_places(piece.shape_of).tolist(), strict=True))
            for shape in compress(new, worth_reading(new).tolist()):
                self._plan(piece, examples[shape], shape, _NO_HEADING)
        plans = [self._plans[shape] for shape in piece.shapes]
        has_names = any(plan.layout.name_slots for plan in plans)
        return plans, _names_in(piece, plans) if has_names else None

    def _plan(self, piece: Shaped, line: int, key: object, heading: Heading) -> _Plan:
        shape = piece.shapes[int(piece.shape_of[line])].decode(errors="replace")
        layout = read_line(shape, piece.spelled(line), heading)
        plan = _NOISE
        if layout:
            form = self.store.form(layout.form) if layout.form else -1
            terms = [
                (column, *term)
                for what, value in layout.values.items()
                for column in [self.store.column(form, what)]
                for term in value
            ]
            plan = _Plan(layout, form, terms)
        self._plans[key] = plan
        return plan

    def _split(
        self, piece: Shaped, plans: list[_Plan], plan_of: Ints, keys: Ints, headings: list[Heading]
    ) -> tuple[list[_Plan], Ints]:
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

    def _headings(self, plans: list[_Plan], plan_of: Ints) -> tuple[list[Heading], Ints]:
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

    def _extract(self, piece: Shaped, plans: list[_Plan], plan_of: Ints) -> None:
        rows = self.store.add_lines(np.array([p.form for p in plans])[plan_of], self._first_line)
        terms = np.array([term for plan in plans for term in plan.terms]).reshape(-1, 4)
        line, term = _expand([len(plan.terms) for plan in plans], plan_of)
        values, valid = piece.values(piece.first_number[line] + terms[:, 1].astype(np.int64)[term])
        if valid is not None:
            line, term, values = line[valid], term[valid], values[valid]
        if (terms[:, 2] != 1).any() or terms[:, 3].any():
            with np.errstate(all="ignore"):
                values = values * terms[:, 2][term] + terms[:, 3][term]
        columns, local = np.unique(terms[:, 0].astype(np.int64), return_inverse=True)
        # Sorting by a 16-bit key is a linear pass.
        column_of = local.astype(np.min_scalar_type(len(columns)))[term]
        order = column_of.argsort(kind="stable")
        line, column_of, values = line[order], column_of[order], values[order]
        opens = first_of_each(line) | first_of_each(column_of)
        if not opens.all():
            with np.errstate(all="ignore"):
                values = np.add.reduceat(values, np.flatnonzero(opens))
            line, column_of = line[opens], column_of[opens]
        bounds = column_of.searchsorted(np.arange(len(columns) + 1, dtype=column_of.dtype)).tolist()
        row = rows[line]
        for column, start, end in zip(columns.tolist(), bounds, bounds[1:], strict=False):
            self.store.add_values(column, row[start:end], values[start:end])


def _expand(lengths: list[int], plan_of: Ints) -> tuple[Ints, Ints]:
    """Every item of every line: its line, and its index in the plans' items laid end to end."""
    sizes = np.array(lengths, np.int64)
    per_line = sizes[plan_of]
    items = ranges((sizes.cumsum() - sizes)[plan_of], per_line)
    return np.arange(len(plan_of)).repeat(per_line), items


def _of_later_ranks(piece: Shaped, plans: list[_Plan], plan_of: Ints) -> Mask:
    """Lines of a form that rank 0 prints too. They would be dropped, so they are not stored."""
    ranked = (plan.layout.values.get(Role.RANK) for plan in plans)
    slot_of = np.array([terms[0].slot if terms else -1 for terms in ranked])[plan_of]
    lines = (slot_of >= 0).nonzero()[0]
    ranks, _ = piece.values(piece.first_number[lines] + slot_of[lines])
    form_of = np.array([plan.form for plan in plans])[plan_of[lines]]
    later = np.zeros(len(plan_of), bool)
    later[lines] = (ranks > 0) & (np.bincount(form_of, ranks == 0) > 1)[form_of]
    return later


def _names_in(piece: Shaped, plans: list[_Plan]) -> Ints:
    """For each line, a hash of the numbers inside its names. 0 if it has none."""
    slots = np.array([slot for plan in plans for slot in plan.layout.name_slots], np.int64)
    line, item = _expand([len(plan.layout.name_slots) for plan in plans], piece.shape_of)
    values, _ = piece.values(piece.first_number[line] + slots[item])
    mixed = values.view(np.uint64) + item.view(np.uint64) + np.uint64(1)
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(32))) * _ODD
    hashes = np.zeros(len(piece.shape_of), np.uint64)
    np.add.at(hashes, line, mixed)
    return hashes.view(np.int64)


def _names_vary(piece: Shaped, plans: list[_Plan], names: Ints) -> bool:
    """`task3=1 task7=2` and `task1=1 task9=2` have one shape, but each needs its own reading."""
    _, examples = distinct(names)
    slots = np.array([len(plan.layout.name_slots) for plan in plans])
    own = slots[piece.shape_of[examples]]
    return bool(own[own > 1].sum() - slots.sum() >= MANY_SLOTS)
