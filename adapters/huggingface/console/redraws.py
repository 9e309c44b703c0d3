"""Pairing a training's dicts with its bar's redraws, which gives their steps outright."""

import numpy as np

from tlsync.adapters.huggingface.console.attempts import Attempt
from tlsync.adapters.huggingface.console.bars import Frames
from tlsync.adapters.huggingface.records import Kind
from tlsync.adapters.huggingface.steps.epochs import Span
from tlsync.model import Floats, Ints

# A resumed training can be one batch off in its epochs.
_SLACK = 2
_SHORTEST_DICT = 60
# Python holds back this much of a redirected standard output, at most.
BUFFER_BYTES = 16 * 1024


def redrawn_steps(attempt: Attempt) -> Floats:
    """Each record's step, or NaN where no redraw is surely its own."""
    unknown = np.full(len(attempt.own), np.nan)
    if attempt.bar is None:
        return unknown
    for pair in (_by_position, _by_order):
        steps = unknown.copy()
        paired, all_used = pair(attempt, attempt.bar)
        steps[: len(paired)] = paired
        # An evaluation at the start of a resume is drawn before the bar jumps.
        steps[(steps == 0) & (attempt.epochs.low > 0)] = np.nan
        if len(paired) and _rise(attempt, steps) and (all_used or _fit_epochs(attempt, steps)):
            return steps
    return unknown


def _by_position(attempt: Attempt, bar: Frames) -> tuple[Floats, bool]:
    """Unbuffered, each dict stands between a blanking and its redraw. The last may lack one yet."""
    redraws, position = bar.redraws, attempt.training.position
    following = np.searchsorted(redraws.position, position)
    drawn = following[following < len(redraws)]
    if (
        attempt.apart
        or len(drawn) < len(position) - 1
        or (np.diff(drawn) < 1).any()
        or (redraws.blanked_at[drawn[1:]] > position[1 : len(drawn)]).any()
        or (len(drawn) and redraws.blanked_at[drawn[0]] > position[0])
    ):
        return np.empty(0), False
    # A dict that fills the buffer by itself is pushed out by the next, one redraw late.
    if len(drawn) and drawn[0] == 1 and (np.diff(drawn) == 1).all() and not attempt.finished:
        return np.empty(0), False
    return redraws.count[drawn].astype(float), len(drawn) == len(redraws)


def _by_order(attempt: Attempt, bar: Frames) -> tuple[Floats, bool]:
    """Buffered, the k-th redraw is the k-th dict's. A kill loses the last dicts."""
    redraws, count = bar.redraws, len(attempt.own)
    if bar.count[0] > 0 or len(redraws) < count - 1 or _may_have_strays(attempt, bar):
        return np.empty(0), False
    # In another file, a killed launch's bar can have as many redraws by chance.
    return redraws.count[:count].astype(float), attempt.finished and not attempt.apart


def _may_have_strays(attempt: Attempt, bar: Frames) -> bool:
    """Whether some redraws before the last dict's may be the script's own."""
    redraws, count, position = bar.redraws, len(attempt.own), attempt.training.position
    if attempt.finished:
        return len(redraws) != count
    if attempt.apart or position[-1] > bar.position[-1]:
        # The dicts that are missing fitted in a buffer.
        drawn = len(redraws)
        most = count + BUFFER_BYTES / max(np.ptp(position) / count, _SHORTEST_DICT)
    else:
        # The last dict came out with a flush, so it was the newest then, or the one before.
        drawn, most = int(np.searchsorted(redraws.position, position[-1])), count + 1
    steps, left_over = redraws.count[:count], redraws.count[count:drawn]
    losses = steps[(attempt.training.kind[: len(steps)] == Kind.LOSS) & (steps > 1)]
    return drawn > most or not _go_on_evenly(losses, left_over[left_over < bar.total[0]])


def _go_on_evenly(losses: Ints, left_over: Ints) -> bool:
    """Whether the redraws whose dicts were lost continue the losses' grid.

    An evaluation's new bar flushes the dicts before it, so only the first lost dict can be one.
    """
    if len(losses) < 2:
        return not len(left_over)
    gap = max(1, losses[1] - losses[0])
    if len(left_over) and left_over[0] < losses[-1] + gap:
        left_over = left_over[1:]
    return bool(losses[0] % gap == 0 and (np.diff(np.append(losses, left_over)) == gap).all())


def _rise(attempt: Attempt, steps: Floats) -> bool:
    losses = steps[attempt.training.kind == Kind.LOSS]
    return not (np.diff(losses, prepend=0) < 1).any()


def _fit_epochs(attempt: Attempt, steps: Floats) -> bool:
    assert attempt.bar is not None
    known, total = ~np.isnan(steps), float(attempt.bar.total[0])
    epochs, steps, planned = attempt.epochs[known], steps[known], Span(total, total)
    if ((np.diff(steps) == 0) & (epochs.low[1:] > epochs.high[:-1])).any():
        return False
    streamed = epochs.as_stream(planned).rate(steps, steps, _SLACK) & planned
    return not (epochs.rate(steps, steps, _SLACK).is_empty and streamed.is_empty)
