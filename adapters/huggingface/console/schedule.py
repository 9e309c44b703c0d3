"""What the learning rate says about how far a training got."""

from math import inf, sqrt

import numpy as np

from tlsync.adapters.huggingface.console.attempts import Attempt
from tlsync.adapters.huggingface.records import Kind
from tlsync.model import Floats

# Further from zero than this share of its peak, a rate may be on its way to any floor.
_LOW_RATE = 0.5


def epochs_left(attempt: Attempt) -> float:
    """The most that can lie between the last record and the schedule's end."""
    rates, epochs = _falling_rates(attempt)
    if len(rates) < 2 or not 0 <= rates[-1] < min(rates[-2], rates[0] * _LOW_RATE):
        return inf
    # Near zero a cosine falls with the square of what is left, which overrates a line's rest.
    # A few rates from a cosine's middle look straight too.
    before, last = (
        rates[-2:] if len(rates) > 5 and _is_straight(rates[1:]) else map(sqrt, rates[-2:])
    )
    gap = (epochs[-1] - epochs[0]) / (len(epochs) - 1)
    return max(0.0, float(epochs[-1] + gap * last / (before - last) - attempt.epochs.printed[-1]))


def epoch_of_zero_rate(attempt: Attempt) -> float | None:
    """Where the rate would reach zero, if it falls along a line or a cosine after its peak."""
    # The peak may still belong to the warm-up.
    rates, epochs = (column[1:] for column in _falling_rates(attempt))
    if len(rates) < 3 or not epochs[-1] > epochs[0]:
        return None
    gaps_left = _gaps_left_of_cosine(rates)
    if np.isnan(gaps_left) and _is_straight(rates):
        gaps_left = rates[-1] * (len(rates) - 1) / (rates[0] - rates[-1])
    end = float(epochs[-1] + gaps_left * (epochs[-1] - epochs[0]) / (len(rates) - 1))
    return end if 0 < end < inf else None


def _gaps_left_of_cosine(rates: Floats) -> float:
    """Its square root is a sine of what is left. Three rates fix that, and the rest must agree."""
    roots, apart = np.sqrt(rates), (len(rates) - 1) // 2
    last, middle, first = roots[::-apart][:3]
    turn = np.arccos((first + last) / (2 * middle))
    left = np.arctan2(last * np.sin(turn), middle - last * np.cos(turn))
    sines = np.sin(left + np.arange(len(rates))[::-1] * turn / apart)
    misfit = np.abs((sines / sines[0]) ** 2 * rates[0] - rates).max()
    # A short stretch of a line is nearly a cosine too.
    bend = np.abs(np.linspace(rates[0], rates[-1], len(rates)) - rates).max()
    fits = len(rates) > 3 and misfit < min(bend / 2, rates[0] * 1e-3)
    return float(left / turn * apart) if fits else np.nan


def _falling_rates(attempt: Attempt) -> tuple[Floats, Floats]:
    """The rates from their peak on, and their epochs."""
    rows = attempt.events(Kind.LOSS)
    rates = attempt.training.records.values("learning_rate")[rows]
    peak = np.argmax(rates) if len(rates) else 0
    return rates[peak:], attempt.epochs.printed[rows[peak:]]


def _is_straight(rates: Floats) -> bool:
    """Mixed precision skips a step of the schedule now and then, so nearly straight will do."""
    falls = -np.diff(rates)
    return len(falls) > 1 and bool(0 < falls.min() <= falls.max() < falls.min() * 1.15)
