"""What the learning rate says about how far a training got."""

from math import inf, sqrt

import numpy as np

from tlsync.adapters.huggingface.console.attempts import Attempt
from tlsync.adapters.huggingface.records import Kind
from tlsync.model import Floats


def ran_to_the_end(attempt: Attempt) -> bool:
    """An early stop comes at an evaluation, or else shows in a rate that is left falling."""
    kind, epoch = attempt.training.kind, attempt.epochs.printed
    ends_on_eval = len(kind) > 1 and kind[-2] == Kind.EVAL and epoch[-2] == epoch[-1]
    rates, epochs = _rates(attempt)
    if len(rates) and rates[-1] == 0:
        return True
    if len(rates) < (4 if ends_on_eval else 2) or not 0 < rates[-1] < rates[-2]:
        return not ends_on_eval
    # Near zero a cosine falls with the square of what is left.
    ratio, falling = rates[-2] / rates[-1], rates[np.argmax(rates) + 1 :]
    is_linear = len(falling) > 3 and _is_straight(falling)
    intervals_left = 1 / ((ratio if is_linear else sqrt(ratio)) - 1 + 1e-12)
    gap = (epochs[-1] - epochs[0]) / (len(epochs) - 1)
    after_last_loss = min(1, (epoch[-1] - epochs[-1]) / gap) if gap > 0 else 1
    # A stop at an evaluation leaves a good part of the gap between two. The rate lags by a step.
    allowed = len(rates) / len(attempt.events(Kind.EVAL)) / 8 if ends_on_eval else 2
    return bool(intervals_left - after_last_loss <= allowed)


def epoch_of_zero_rate(attempt: Attempt) -> float | None:
    """Where the rate would reach zero, if it falls in a straight line after its peak."""
    rates, epochs = _rates(attempt)
    falling = slice(int(np.argmax(rates)) + 1 if len(rates) else 0, None)
    rates, epochs = rates[falling], epochs[falling]
    if not _is_straight(rates) or not epochs[-1] > epochs[0]:
        return None
    end = float(epochs[-1] + rates[-1] * (epochs[-1] - epochs[0]) / (rates[0] - rates[-1]))
    return end if 0 < end < inf else None


def _rates(attempt: Attempt) -> tuple[Floats, Floats]:
    rows = attempt.events(Kind.LOSS)
    return attempt.training.records.values("learning_rate")[rows], attempt.epochs.printed[rows]


def _is_straight(rates: Floats) -> bool:
    """Mixed precision skips a step of the schedule now and then, so nearly straight will do."""
    falls = -np.diff(rates)
    return len(falls) > 1 and bool(0 < falls.min() <= falls.max() < falls.min() * 1.15)
