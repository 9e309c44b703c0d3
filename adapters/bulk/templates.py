"""Lines that differ only in their digits, which need to be looked at only once."""

from dataclasses import dataclass

import numpy as np

from tlsync.adapters.bulk import arrow
from tlsync.adapters.bulk.grouping import items_of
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


def in_each_copy(places: Ints, bounds: Ints, template_of: Ints, starts: Ints) -> tuple[Ints, Ints]:
    """Where rising places in some templates are in their copies, and which of them each is.

    The templates lie between `bounds`, and the copies begin at `starts`.
    """
    first = places.searchsorted(bounds)
    counts = np.diff(first)
    copies = (counts > 0).take(template_of).nonzero()[0]
    own = template_of.take(copies)
    copy, which = items_of(first.take(own), counts.take(own))
    shifts = starts.take(copies) - bounds.take(own)
    return shifts.take(copy) + places.take(which), which
