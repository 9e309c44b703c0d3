"""Whether two spellings of a series are the same numbers, and which is the more precise."""

from decimal import Decimal

import numpy as np

from tlsync.model import Floats, Mask

_SAMPLE = 64
# The finer value was rounded too, perhaps across the edge.
_SLACK = 1.2
# `0.5` may have been 0.5000: never take a value for coarser than this.
_LEAST_DECIMALS, _LEAST_DIGITS = 2, 3


def identical(a: Floats, b: Floats) -> Mask:
    same: Mask = (a == b) | (np.isnan(a) & np.isnan(b))
    return same


def as_float32(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(np.float64)


def tolerance(values: Floats) -> Floats:
    """How far each value may be from the number that it was rounded from.

    Among 2.9946 and 0.31, printed to four decimals, both may be 0.00005 off; among 9.401 and
    0.0001979, printed to four digits, the second may be only 0.00000005 off.
    """
    sample = values[:: max(1, len(values) // _SAMPLE)]
    spellings = [
        Decimal(repr(v)).normalize().as_tuple() for v in sample[np.isfinite(sample)].tolist()
    ]
    decimals = max([_LEAST_DECIMALS, *(-int(spelling.exponent) for spelling in spellings)])
    digits = max([_LEAST_DIGITS, *(len(spelling.digits) for spelling in spellings)])
    size = np.abs(np.nan_to_num(values, posinf=0, neginf=0))
    with np.errstate(divide="ignore"):
        last_digit = 10.0 ** (np.floor(np.log10(size)) + 1 - digits)
    rounding: Floats = np.maximum(last_digit, 10.0**-decimals) / 2
    return rounding + size * (2.0**-23 if identical(as_float32(sample), sample).all() else 1e-12)


def agree(a: Floats, b: Floats) -> Mask:
    """Point by point, whether `a` and `b` are equal within the coarser one's precision."""
    same = identical(a, b)
    if same.all():
        return same
    with np.errstate(invalid="ignore", over="ignore"):
        close: Mask = np.abs(a - b) <= np.maximum(tolerance(a), tolerance(b)) * _SLACK
    return same | close


def is_finer(a: Floats, b: Floats) -> bool:
    """Whether `a` is more precise than `b`, which holds the same points."""
    # float32 turns 2.9946 into 2.9946000576, which only looks more precise.
    if identical(a, as_float32(b)).all():
        return False
    if identical(as_float32(a), b).all():
        return True
    return bool(tolerance(a).sum() < tolerance(b).sum())
