"""Cutting a file where its counters fall back: at each new training, and at each resume."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import NamedTuple

import numpy as np

from tlsync.adapters.text.layout import Counter, Role, Style
from tlsync.adapters.text.records import Records, stride_of
from tlsync.assembly.attempts import MAX_RESTARTS
from tlsync.errors import ReadError
from tlsync.model import Floats, Ints

# How many records one rank may print ahead of another.
MAX_LAG = 3
_END_OF_FILE = np.iinfo(np.int64).max
_BATCHES = (Counter.UNNAMED, Counter.BATCH, Counter.SAMPLE)


class Attempt(NamedTuple):
    groups: list[Records]
    is_last: bool


def attempts_in(groups: list[Records]) -> Iterator[Attempt]:
    cuts = sorted(set(_cuts(groups)))
    if len(cuts) > MAX_RESTARTS:
        raise ReadError(
            f"its step falls back more than the limit of {MAX_RESTARTS:,} times; "
            "name the real step with --pattern"
        )
    for start, end in pairwise([0, *cuts, _END_OF_FILE]):
        yield Attempt(_between(groups, start, end), end == _END_OF_FILE)


def counts_batches(records: Records) -> bool:
    return records.form.counter in _BATCHES


def _between(groups: list[Records], start: int, end: int) -> list[Records]:
    return [part for group in groups if len(part := group.between(start, end))]


def _cuts(groups: list[Records]) -> list[int]:
    counted = [group for group in groups if _position(group)]
    if not counted:
        return []
    leader = max(counted, key=_authority)
    if len(falls := _falls(leader)):
        falls = _lasting(leader, falls)
    cuts, earliest = leader.lines[falls], leader.lines[falls - 1]
    # An attempt may open with another line: its first heading, or an evaluation at step 0.
    for group in counted if len(cuts) else ():
        opens = not (leader.form.counter and _is_summary(group))
        opening = group.lines[:1][opens & (_position(group)[0][:1] <= 1)]
        lines = np.concatenate((opening, group.lines[_falls(group)], [_END_OF_FILE]))
        cuts = np.minimum(cuts, lines[np.searchsorted(lines, earliest, "right")])

    # Another script's output, before or after the leader's, has cuts of its own.
    apart = [
        group
        for group in counted
        if len(group) > 2 and (group.has_known_metric or Role.EPOCHS in group.numbers)
        if not group.form.held_out or group.form.counter is Counter.UNNAMED
    ]
    first, last = int(leader.lines[0]), int(leader.lines[-1])
    others = []
    if earlier := [g for g in apart if g.lines[-1] < first and not _continues(g, leader)]:
        end = max(int(group.lines[-1]) for group in earlier) + 1
        others += [*_cuts(_between(groups, 0, end)), _next_opening(counted, end, first)]
    if later := [g for g in apart if g.lines[0] > last and not _continues(leader, g)]:
        start = _next_opening(counted, last + 1, min(int(group.lines[0]) for group in later))
        others += [start, *_cuts(_between(groups, start, _END_OF_FILE))]
    return [*cuts.tolist(), *others]


def _is_summary(records: Records) -> bool:
    return records.has_training_loss and not records.form.counter


def _next_opening(groups: list[Records], start: int, latest: int) -> int:
    """The first line from `start` on where some counter starts, or starts again."""
    openings = np.concatenate([group.lines[np.append(0, _falls(group))] for group in groups])
    return int(openings[openings >= start].min(initial=latest))


def _continues(earlier: Records, later: Records) -> bool:
    return bool(_position(later)[0][0] > _position(earlier)[0][-1])


def _authority(records: Records) -> tuple[bool, bool, bool, int]:
    known = records.has_known_metric
    recurs = len(records) > 1
    return recurs, known and not records.form.held_out, known, len(records)


def _position(records: Records) -> list[Floats]:
    """The counters that only rise during one attempt, when read together."""
    position = [] if records.epochs is None else [records.epochs]
    passes_over_a_set = (
        records.form.held_out
        and counts_batches(records)
        and (position or np.isfinite(records.totals[0]))
    )
    if records.form.counter and records.form.style is not Style.BAR and not passes_over_a_set:
        position.append(records.counts)
    return position


def _falls(records: Records) -> Ints:
    """The rows at which the position falls back. A batch counter that restarts with a new epoch,
    or an epoch that restarts under a rising global step, does not."""
    position = _position(records)
    falls: Ints = reduce(or_, (column[1:] < column[:-1] for column in position)).nonzero()[0] + 1
    if not len(falls):
        return falls
    rising = np.any([column[falls] > column[falls - 1] for column in position], axis=0)
    if len(position) == 2:
        epochs, counts = position
        # When batches restart in every epoch, an earlier epoch is a fall at any batch.
        if ((epochs[falls] > epochs[falls - 1]) & (counts[falls] < counts[falls - 1])).any():
            rising = epochs[falls] > epochs[falls - 1]
    return np.delete(falls, rising)


def _lasting(records: Records, falls: Ints) -> Ints:
    """The falls that start an attempt: not one stray line, nor ranks that print out of turn."""
    position = _position(records)
    after = np.minimum(falls + 1, len(records) - 1)
    stays = (after > falls) & (position[0][after] <= position[0][falls - 1])
    afresh = np.all([column[falls] <= column[0] for column in position], axis=0)
    lasts = stays | afresh
    if records.form.counter and _ranks_take_turns(position):
        depth = records.counts[falls - 1] - records.counts[falls]
        lasts &= (depth <= 0) | (depth > MAX_LAG * stride_of(records.counts))
    other_total = np.abs(records.totals[falls] - records.totals[falls - 1]) > 0
    return np.delete(falls, ~(lasts | (other_total & (after > falls))))


def _ranks_take_turns(position: list[Floats]) -> bool:
    """Steps recur in a row, or with leaps: 10, 20, 10, 30, 20. A restart does neither."""
    places = position[-1][:2000]
    if len(position) == 2:
        places = position[0][:2000] * (places.max() + 1) + places
    furthest = np.maximum.accumulate(places)
    leaps = (places[:-1] < furthest[:-1]) & (places[1:] > furthest[:-1])
    in_a_row = places[1:] == places[:-1]
    recur = len(places) >= 1.5 * len(np.unique(places))
    return bool(recur and (leaps.any() or in_a_row.mean() > 0.25))
