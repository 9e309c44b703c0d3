"""Finds the header of a delimited text, its separator and its decimal mark."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from tlsync.adapters.tables.parsing import cells
from tlsync.adapters.tables.vocabulary import is_counter, is_result

SEPARATORS = ",\t;|"
MOST_LINES_ABOVE = 40
_ROWS_JUDGED = 30
_LONGEST_NAME = 100
_SURELY_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d{4,},\d+|[\d.]+,(?:\d\d?|\d{4,})|\d,\d+[eE].*)%?")
_SURELY_DECIMAL_POINT = re.compile(r"-?(?:0\.\d+|\d{4,}\.\d+|[\d,]+\.(?:\d\d?|\d{4,}))%?")
# `loss: 0.3` or `lr=0.1`: a cell of a console line. pandas' `Unnamed: 0.1` is a name.
_STATES_A_VALUE = re.compile(r"(?<!Unnamed)[:=]\s*-?\d*\.\d")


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
    lines = start.split(b"\n", MOST_LINES_ABOVE + 2 * _ROWS_JUDGED)[:-1]
    texts = [line.decode(errors="replace") for line in lines]
    multiline = _has_cells_of_several_lines(texts)
    records = joined_records(texts) if multiline else texts
    layouts = []
    for separator in [each for each in SEPARATORS if each.encode() in start] or ",":
        rows = [split_line(record, separator) for record in records]
        at = _header_index(rows)
        # A table in a box is for the text reader.
        if at is not None and not records[at].lstrip().startswith("|"):
            above = sum(record.count("\n") + 1 for record in records[: at + 1]) - 1
            body = [cell.strip() for row in rows[at + 1 :] for cell in row[:100]]
            comma = _has_decimal_commas(body, separator)
            layouts.append(Layout(separator, rows[at], lines[above], above, comma, multiline))
    return max(layouts, key=lambda layout: _rank(layout.header), default=None)


def joined_records(lines: list[str]) -> list[str]:
    """Lines joined where a quoted cell goes on."""
    records: list[list[str]] = []
    is_open = False
    for line in lines:
        if not is_open:
            records.append([])
        records[-1].append(line)
        is_open ^= bool(line.count('"') % 2)
    return ["\n".join(record) for record in records]


def _has_cells_of_several_lines(lines: list[str]) -> bool:
    unpaired = [line for line in lines if line.count('"') % 2]
    return len(unpaired) > 1 and bool(re.search(f'(?:^|[{SEPARATORS}])"', unpaired[0]))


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
    """The best row of names that has rows of numbers, about as wide, below it."""
    filled = [at for at, row in enumerate(rows) if any(cell.strip() for cell in row)]
    header: int | None = None
    found: int | None = None
    for position, at in enumerate(filled[:MOST_LINES_ABOVE]):
        row = rows[at]
        body = [rows[below] for below in filled[position : position + _ROWS_JUDGED]]
        if header is not None and header != found and is_data(row) and _fits(rows[header], body):
            found = header
        if found is not None and _names_a_log(rows[found]):
            break
        # Until a header is sure, a better one may follow: settings are often listed above it.
        if is_header(row) and (found is None or _names_a_log(row)):
            header = at if header is None or _rank(row) >= _rank(rows[header]) else header
    return found


def _rank(row: list[str]) -> tuple[bool, int]:
    return _names_a_log(row), sum(bool(cell.strip()) for cell in row)


def _names_a_log(row: list[str]) -> bool:
    names = [cell for cell in row if len(cell) < _LONGEST_NAME]
    has_counter = len(row) > 1 and any(map(is_counter, names))
    return has_counter and any(map(is_result, names)) and not is_data(row)


def _fits(header: list[str], rows: list[list[str]]) -> bool:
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
