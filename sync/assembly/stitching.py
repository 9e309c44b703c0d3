"""Joining the attempts of one training."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tlsync.assembly.piece import Piece
from tlsync.fragment import LAST_STEP, Column
from tlsync.model import StepBasis, TimeBasis


def stitch(attempts: Sequence[Piece]) -> Piece:
    """One piece of successive attempts, each of which wins from its first step on."""
    if len(attempts) == 1:
        return attempts[0]
    kept: dict[str, list[Column]] = defaultdict(list)
    closing: list[Column] = []
    redone_from = LAST_STEP
    for attempt in reversed(attempts):
        counter = max(attempt.curves.values(), key=len, default=None)
        reach = 2 * int(counter.steps[-1]) if counter else 0
        for name, column in attempt.curves.items():
            end = int(kept[name][-1].steps[0]) - 1 if kept.get(name) else LAST_STEP
            # A metric far past the others counts something else, such as tokens.
            if column.steps[-1] <= reach:
                end = min(end, redone_from)
            if count := int(np.searchsorted(column.steps, end, "right")):
                kept[name].append(column[:count])
        closing += [column for column in attempt.closing if column.steps[-1] < redone_from]
        if counter:
            redone_from = min(redone_from, int(counter.steps[0]))

    abouts = [attempt.about for attempt in attempts]
    weakest = max(abouts, key=lambda about: list(StepBasis).index(about.step_basis))
    about = replace(
        abouts[0],
        step_basis=weakest.step_basis,
        evidence=weakest.evidence,
        time_basis=max((about.time_basis for about in abouts), key=list(TimeBasis).index),
        status=abouts[-1].status,
        end_time=abouts[-1].end_time,
        params={key: value for about in abouts for key, value in about.params.items()},
        tags={key: value for about in abouts for key, value in about.tags.items()},
        notes=[note for about in abouts for note in about.notes],
    )
    lead = attempts[0].lead.name if attempts[0].is_run else ""
    logged = sum(len(attempt.curves.get(lead, ())) for attempt in attempts)
    if redone := logged - sum(map(len, kept.get(lead, ()))):
        about.notes.append(f"resumed; the later attempt replaces {redone:,} of the {lead} records")
    names = dict.fromkeys(name for attempt in attempts for name in attempt.curves)
    return Piece(
        about,
        {name: concatenate(kept[name][::-1]) for name in names if kept.get(name)},
        closing,
        [source for attempt in attempts for source in attempt.sources],
        list(dict.fromkeys(path for attempt in attempts for path in attempt.paths)),
        [trace for attempt in attempts for trace in attempt.traces],
        attempts[-1].live,
    )


def concatenate(parts: Sequence[Column]) -> Column:
    if len(parts) == 1:
        return parts[0]
    return replace(
        parts[0],
        steps=np.concatenate([part.steps for part in parts]),
        values=np.concatenate([part.values for part in parts]),
        times=np.concatenate([part.times for part in parts if part.times is not None]),
    )
