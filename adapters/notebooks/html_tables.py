"""The tables that training libraries draw in a notebook."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from tlsync.errors import ReadError
from tlsync.fragment import MAX_METRICS

# A displayed DataFrame starts with its index's empty heading, so it never counts: it shows a data
# set, or a few rows of a history that another cell has in full.
_COUNTER_FIRST = re.compile(
    r"<table[^<>]*+>\s*+(?:<thead[^<>]*+>\s*+)?<tr[^<>]*+>\s*+<t[hd][^<>]*+>\s*+"
    r"(?i:epochs?|steps?|iter(?:ation)?s?)\s*+<"
)
_CELL = re.compile(r"<t[hd](?: [^<>]*+)?>(?>(?:<(?:b|i|strong|span)\b[^<>]*+>)*)([^<]*+)")


class HtmlTable(NamedTuple):
    # The HTML before it, where a progress bar stands.
    above: str
    header: list[str]
    # Each has as many cells as the header, or fewer.
    rows: list[list[str]]


def counted_tables(page: str) -> Iterator[HtmlTable]:
    """The tables whose first column counts steps or epochs."""
    for part in page.split("</table>"):
        if start := _COUNTER_FIRST.search(part):
            names, *rows = map(_CELL.findall, part[start.start() :].split("<tr")[1:])
            if len(names) > MAX_METRICS:
                raise ReadError(f"a table has more than the limit of {MAX_METRICS:,} columns")
            header = [html.unescape(name).strip() for name in names]
            yield HtmlTable(
                part[: start.start()], header, [row[: len(header)] for row in rows if row]
            )
