"""Lines that need an earlier one: rows under a header, and boxed values under a section."""

from __future__ import annotations

import re

from tlsync.adapters.text.layout import Heading
from tlsync.adapters.text.lines.line import NUMBER, Line, pattern
from tlsync.adapters.text.lines.pairs import Pair, label_in, pairs_in
from tlsync.adapters.text.vocabulary import is_metric
from tlsync.names import SPLITS

RULE = pattern(r"^[-+|]{2,}$")
SECTION = pattern(r"^\| *([\w/§-]+/) *\| *\|$")
BOXED = pattern(r"^\| *([^|#a-z]*[a-z][^|]*?) *\| *(#) *\|$")
NAME = pattern(r"^[a-z][\w§ /@-]{0,40} ?[:=]$")

_GAPS = re.compile(r"[\s|,;]+")
_WIDE_GAPS = re.compile(r"\s*[|,;\t]\s*|\s{2,}")
_VALUE_CELL = pattern(r"#(?:/#)?(?:%|[a-z]{1,3})?|-+|n/a|none|~")
# A row that starts with any other word is about one class or one model.
_WHOLE_SET = {"all", *SPLITS}


def is_header(line: Line) -> bool:
    text = line.plain(line.text)
    if NUMBER.search(text) or re.search(r"[:=]\s|\.$", text):
        return False
    cells = _cells(text, _GAPS)
    counted = len(cells) > 2 and label_in(cells[0]).is_epoch
    return len(cells) > 1 and (counted or any(map(is_metric, cells)))


def is_row(text: str) -> bool:
    cells = _row_cells(text)
    words = [cell for cell in cells if not _VALUE_CELL.fullmatch(cell)]
    if len(words) > 1 or len(NUMBER.findall(text)) < 2:
        return False
    return not words or words[0].lower() in _WHOLE_SET


def row_pairs(text: str, heading: Heading) -> list[Pair]:
    """A row's values with the names above them. Nothing if the header does not fit."""
    cells = _row_cells(text)
    headers = (_cells(heading.header, gaps) for gaps in (_WIDE_GAPS, _GAPS))
    split = next((cell for cell in cells if cell.lower() in SPLITS), "")
    # The column of splits may have no heading.
    widths = (len(cells), len(cells) - (cells[0] == split))
    names = next((names for names in headers if len(names) in widths), None)
    if names is None or ("|" in text) != ("|" in heading.header):
        return []
    return [
        pair._replace(label=label_in(f"{split}, {heading.section}{name}:"))
        for name, cell in zip(names, cells[-len(names) :], strict=True)
        for pair in pairs_in(cell)
    ]


def _row_cells(text: str) -> list[str]:
    return _cells(re.sub(r"(?i)no log", "-", re.sub(r" */ *", "/", text)), _GAPS)


def _cells(text: str, gaps: re.Pattern[str]) -> list[str]:
    return [cell for cell in gaps.split(text.strip()) if cell]
