"""Lines that differ only in their digits, which need to be looked at only once."""

from dataclasses import dataclass

import numpy as np

from tlsync.adapters.bulk import arrow
from tlsync.model import Bytes, Ints, Mask


@dataclass(frozen=True)
class Templates:
    """`step 10 loss 0.5` has the template `step 00 loss 0.0`."""

    # The templates end to end, in order of first appearance, and their bounds.
    text: bytes
    bounds: Ints
    # For each line, which template it has.
    of_line: Ints

    def spread(self, marks: Mask) -> Mask:
        """From a mark for each byte of the templates to one for each byte of the lines."""
        by_template = arrow.strings(marks.view(np.uint8), self.bounds)
        return arrow.contents(arrow.take(by_template, self.of_line))[0].view(np.bool_)


def templates_of(codes: Bytes, bounds: Ints) -> Templates:
    """Of the lines between `bounds`."""
    excess = codes - np.uint8(ord("0"))
    excess *= (excess < 10).view(np.uint8)
    of_line, distinct = arrow.numbered(arrow.strings(np.subtract(codes, excess, excess), bounds))
    text, own_bounds = arrow.contents(distinct)
    return Templates(text.tobytes(), own_bounds, of_line)
