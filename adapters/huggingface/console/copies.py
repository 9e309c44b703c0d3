"""Records that were printed more than once: by other nodes, a callback or a printed history."""

import numpy as np

from tlsync.adapters.huggingface.console.transcript import Lines
from tlsync.adapters.huggingface.records import Kind
from tlsync.model import Floats, Ints, Mask

# One line may print a number in full and the next rounded: to two decimals, or to four digits.
EPOCH_ROUNDING = 0.0051
RELATIVE_ROUNDING = 5e-4


def once_each(lines: Lines) -> Lines:
    lines = _without_history(lines)
    losses = [key for key in lines.records.by_key if key.endswith("loss")]
    value = lines.records.values("loss", *losses)
    # Each stretch of equal records ends at one of these.
    ends = np.flatnonzero(np.append(~_repeats(lines, value), True))
    lengths = np.diff(ends, prepend=-1)
    is_loss, is_eval = (lines.kind[ends] == kind for kind in (Kind.LOSS, Kind.EVAL))
    telling = is_loss if is_loss.sum() > 1 else lines.kind[ends] != Kind.RESULT
    usual = _copies(value[ends], lengths, telling) or (
        len(lines) if len(ends) == 1 and value[0] else 1
    )
    # A callback may echo only the evaluations.
    copies = np.where(
        lines.kind == Kind.EVAL, _copies(value[ends], lengths, is_eval) or usual, usual
    )
    from_the_end = np.repeat(ends, lengths) - np.arange(len(lines))
    kept = np.where(lines.kind == Kind.SUMMARY, from_the_end == 0, from_the_end % copies == 0)
    return lines.take(np.flatnonzero(kept | (lines.kind == Kind.RESULT)))


def _copies(values: Floats, lengths: Ints, telling: Mask) -> int:
    """0 if the values never change. A stuck loss repeats too, but not every value of a curve."""
    return int(lengths[telling][:-1].min()) if np.nan_to_num(np.diff(values[telling])).any() else 0


def _without_history(lines: Lines) -> Lines:
    """The state's records name their step, which those that the Trainer prints do not."""
    stated = lines.records.having("step")
    if stated.any() and not stated[lines.kind == Kind.LOSS].all() and not stated[0]:
        return lines.take(np.flatnonzero(~stated))
    return lines


def _repeats(lines: Lines, value: Floats) -> Mask:
    """Which records the next one equals."""
    repeats: Mask = np.isclose(value[1:], value[:-1], rtol=RELATIVE_ROUNDING, atol=0)
    repeats &= np.diff(lines.kind) == 0
    repeats &= ~(np.abs(np.diff(lines.records.values("epoch"))) > EPOCH_ROUNDING)
    for key in ("grad_norm", "learning_rate"):
        other = lines.records.values(key)
        repeats &= ~(np.abs(np.diff(other)) > RELATIVE_ROUNDING * np.abs(other[1:]))
    return repeats
