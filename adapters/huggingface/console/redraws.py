"""Pairing a training's dicts with its bar's redraws, which gives their steps outright."""

import numpy as np

from tlsync.adapters.huggingface.console.attempts import Attempt
from tlsync.adapters.huggingface.console.bars import Frames
from tlsync.adapters.huggingface.records import Kind
from tlsync.adapters.huggingface.steps.epochs import SLACK, Span
from tlsync.adapters.huggingface.steps.puzzle import usual_gap
from tlsync.model import Floats, Ints, Mask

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
        if not len(paired) or not _are_in_order(attempt, steps):
            continue
        steps[_before_cuts(attempt, steps)] = np.nan
        # Epochs can be odd, as when a data set is shorter than it says.
        if (all_used and _are_even(attempt, steps)) or _fit_epochs(attempt, steps):
            return steps
    return unknown


def _before_cuts(attempt: Attempt, steps: Floats) -> Mask:
    """Where lines were cut out, the last dict above them meets a later dict's redraw.

    Its step then skips a loss that was due, and its epoch does not rule the earlier step out.
    """
    is_loss = (attempt.training.kind == Kind.LOSS) & ~np.isnan(steps)
    gap = usual_gap(steps[is_loss])
    due = np.append(0, np.fmax.accumulate(steps)[:-1]) + gap
    skips: Mask = (steps > due + 1) & (gap > 0)
    # Two in a row are another interval.
    skips &= ~(np.append(skips[1:], False) | np.append(False, skips[:-1]))
    if skips.any():
        others = ~skips & ~np.isnan(steps)
        rate = attempt.epochs[others].rate(steps[others], steps[others], _SLACK)
        may_be_due = attempt.epochs.low * rate.low <= due + _SLACK
        skips &= may_be_due | (rate.is_empty & (due > gap))
    return skips


def _by_position(attempt: Attempt, bar: Frames) -> tuple[Floats, bool]:
    """Unbuffered, each dict stands between a blanking and its redraw. The last may lack one yet."""
    redraws, position = np.flatnonzero(bar.blanked_at >= 0), attempt.training.position
    drawn = np.searchsorted(bar.position[redraws], position)
    drawn = drawn[drawn < len(redraws)]
    if (
        attempt.apart
        or len(drawn) < len(position) - 1
        or (np.diff(drawn) < 1).any()
        or (bar.blanked_at[redraws[drawn[1:]]] > position[1 : len(drawn)]).any()
        or (len(drawn) and bar.blanked_at[redraws[drawn[0]]] > position[0])
    ):
        return np.empty(0), False
    # A dict that fills the buffer by itself is pushed out by the next, one redraw late. A script's
    # own lines push it out at any redraw, which only a second dict can give away.
    is_late = len(drawn) and drawn[0] == 1 and (np.diff(drawn) == 1).all()
    if not attempt.finished and (is_late or (len(drawn) == 1 and drawn[0] > 0)):
        return np.empty(0), False
    return bar.count[redraws[drawn]].astype(float), len(drawn) == len(redraws)


def _by_order(attempt: Attempt, bar: Frames) -> tuple[Floats, bool]:
    """Buffered, the k-th redraw is the k-th dict's. A kill loses the last dicts."""
    redraws, count = bar.redraws, len(attempt.own)
    if bar.count[0] > 0 or len(redraws) < count - 1 or _may_have_strays(attempt, bar):
        return np.empty(0), False
    is_whole = attempt.finished and attempt.took(redraws.seconds[-1])
    # In another file, a killed launch's bar can have as many redraws by chance.
    if attempt.apart and attempt.finished and not is_whole:
        return np.empty(0), False
    return redraws.count[:count].astype(float), is_whole and not attempt.apart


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


def _are_in_order(attempt: Attempt, steps: Floats) -> bool:
    """Losses rise, and no step has two epochs."""
    losses, epochs = steps[attempt.training.kind == Kind.LOSS], attempt.epochs
    has_two = (np.diff(steps) == 0) & (epochs.low[1:] > epochs.high[:-1])
    return not (np.diff(losses, prepend=0) < 1).any() and not has_two.any()


def _are_even(attempt: Attempt, steps: Floats) -> bool:
    gaps = np.diff(steps[(attempt.training.kind == Kind.LOSS) & (steps != 1)])
    return len(gaps) > 1 and bool((gaps == gaps[0]).all())


def _fit_epochs(attempt: Attempt, steps: Floats) -> bool:
    assert attempt.bar is not None
    known, total = ~np.isnan(steps), float(attempt.bar.total[0])
    epochs, steps, planned = attempt.epochs[known], steps[known], Span(total, total)
    streamed = epochs.as_stream(planned).rate(steps, steps, _SLACK) & planned
    is_resume = len(steps) > 1 and steps[0] > np.diff(steps).max()
    slack = _SLACK if is_resume else SLACK
    return not (epochs.rate(steps, steps, slack).is_empty and streamed.is_empty)
