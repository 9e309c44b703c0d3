"""Decimal commas, rewritten into points before a block's numbers are found."""

import re

# How much of a block's start and of its end says which sign it uses.
SAMPLE_BYTES = 8192

_LOSS = re.compile(rb"loss\w{0,20}[ :=]{1,9}-?(\d+)([.,])(\d+)(?![.,]?\d)")
_FRACTION = re.compile(rb"([\s:=(|]-?\d+),(?=\d+(?![.,]?\d))")


def with_decimal_points(block: bytes) -> bytes:
    """`block` itself, unless all its losses have a comma, and not all can be thousands."""
    sample = block[:SAMPLE_BYTES] + b"\n" + block[-SAMPLE_BYTES:]
    is_decimal = False
    for loss in _LOSS.finditer(sample.lower()):
        whole, sign, fraction = loss.groups()
        if sign == b".":
            return block
        is_decimal |= whole == b"0" or len(fraction) != 3
    return _FRACTION.sub(rb"\1.", block) if is_decimal else block
