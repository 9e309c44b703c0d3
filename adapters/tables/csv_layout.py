"""Finds the header of a delimited text, its separator and its decimal mark."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from tlsync.adapters.tables import cells
from tlsync.adapters.tables.vocabulary import is_counter

SEPARATORS = ",\t;|"
MOST_LINES_ABOVE = 40
_ROWS_JUDGED = 30
_SURELY_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d{4,},\d+|[\d.]+,(?:\d\d?|\d{4,})|\d,\d+[eE].*)%?")
_SURELY_DECIMAL_POINT = re.compile(r"-?(?:0\.\d+|\d{4,}\.\d+|[\d,]+\.(?:\d\d?|\d{4,}))%?")
# `loss: 0.3` or `lr=0.1`: a cell of a console line.
_STATES_A_VALUE = re.compile(r"[:=]\s*-?\d*\.\d")


class Layout(NamedTuple):
    separator: str
    header: list[str]
    # The header as written, and how many lines lie above it.
    header_line: bytes
    above: int
    decimal_comma: bool
    # Whether a quoted cell may go on over several lines.
    multiline: bool


def split_line(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(separator)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return line.split(separator)


def layout_of(start: bytes) -> Layout | None:
    """`start` is the beginning of the text, with LF line ends."""
    lines = start.split(b"\n", MOST_LINES_ABOVE + 4 * _ROWS_JUDGED)[:-1] or [start]
    texts = [line.decode(errors="replace") for line in lines]
    best: tuple[int, Layout] | None = None
    for separator in [each for each in SEPARATORS if each.encode() in start] or ",":
        rows = [split_line(text, separator) for text in texts]
        above = _header_index(rows)
        if above is not None and (best is None or len(rows[above]) > best[0]):
            body = [cell.strip() for row in rows[above + 1 :] for cell in row]
            multiline = sum(text.count('"') % 2 for text in texts[above + 1 :]) >= 2
            comma = _has_decimal_commas(body, separator)
            layout = Layout(separator, rows[above], lines[above], above, comma, multiline)
            best = len(rows[above]), layout
    return best[1] if best else None


def is_data(row: list[str]) -> bool:
    """Whether there is a plain number in the row."""
    return any(_is_number(cell) for cell in row)


def is_header(row: list[str]) -> bool:
    named = [cell for cell in row if cell.strip()]
    if 2 * len(named) < len(row) or any(map(_STATES_A_VALUE.search, named)):
        return False
    return bool(named) and 2 * sum(map(_is_number, named)) < len(named)


def _is_number(cell: str) -> bool:
    return cells.number(cell, decimal_comma="," in cell) is not None


def _header_index(rows: list[list[str]]) -> int | None:
    """The last row of names above the first rows of numbers that are about as wide."""
    filled = [(at, row) for at, row in enumerate(rows) if any(cell.strip() for cell in row)]
    header: tuple[int, list[str]] | None = None
    for position, (at, row) in enumerate(filled[:MOST_LINES_ABOVE]):
        if header and is_data(row) and _fits(header[1], [r for _, r in filled[position:]]):
            return header[0]
        # A row of units may follow the names, and a note may follow either.
        if is_header(row) and (header is None or _rank(row) >= _rank(header[1])):
            header = at, row
    return None


def _rank(row: list[str]) -> tuple[bool, int]:
    named = [cell for cell in row if cell.strip()]
    return len(named) > 1 and any(map(is_counter, named)) and not is_data(row), len(named)


def _fits(header: list[str], rows: list[list[str]]) -> bool:
    rows = rows[:_ROWS_JUDGED]
    if _shape(header) == _shape(rows[0]):
        return False
    widths = Counter(len(row) for row in rows)
    width = len(header)
    if width == 1:
        return widths[1] == len(rows) and all(map(is_data, rows)) and " " not in header[0].strip()
    # Rows may leave off their last cells, or end in a separator.
    fitting = sum(count for each, count in widths.items() if max(2, width / 3) <= each <= width + 1)
    return 2 * fitting > len(rows)


def _shape(row: list[str]) -> list[str]:
    return [re.sub(r"[-+\d.e]*\d", "0", cell.strip()[:100]) for cell in row]


def _has_decimal_commas(body: list[str], separator: str) -> bool:
    if any(map(_SURELY_DECIMAL_COMMA.fullmatch, body)):
        return True
    # 1,234 could be either. Spreadsheets use semicolons where the comma is the decimal mark.
    in_doubt = any(re.fullmatch(r"-?\d+,\d{3}", cell) for cell in body)
    return separator == ";" and in_doubt and not any(map(_SURELY_DECIMAL_POINT.fullmatch, body))
