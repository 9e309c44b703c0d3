"""CSV and TSV tables."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tlsync.errors import NotALog
from tlsync.files.file import HEAD_BYTES, File
from tlsync.fragment import Fragment
from tlsync.reader import Hints

if TYPE_CHECKING:
    from tlsync.adapters.tables.parsing.csv_layout import Layout

SUFFIXES = (".csv", ".tsv")
_NUMBER = rb'[ "]*+-?[\d.]++(?:e-?\d+)?[ "]*+'
_FIRST_CELL = re.compile(rb"%s[,;\t|]" % _NUMBER)
_LATER_CELL = re.compile(rb"[,;\t|]%s(?:[,;\t|]|$)" % _NUMBER)
_COUNTER_CELL = re.compile(rb'(?i)(?:step|epoch|iter|iteration)"?[,;\t]')
_LINES_JUDGED = 50


def sniff(file: File) -> bool:
    return (_is_named_a_table(file) or _is_mostly_rows(file)) and _layout(file) is not None


def read(file: File, hints: Hints) -> Iterable[Fragment]:
    layout = _layout(file)
    if layout is None:
        return []
    try:
        return _read(file, layout, hints)
    except NotALog as reason:
        opens_with_names = layout.above == 0 and not re.search(rb"[:=\[]", layout.header_line)
        if reason.notable or opens_with_names or _is_named_a_table(file):
            raise
        return []


def _read(file: File, layout: Layout, hints: Hints) -> list[Fragment]:
    from tlsync.adapters.tables.meaning.judge import check_header

    check_header([name.strip() for name in layout.header])

    from tlsync.adapters.tables.meaning.filenames import fragments_in
    from tlsync.adapters.tables.parsing.csv_rows import Rows

    rows = Rows(layout)
    for index, block in enumerate(file.blocks()):
        if index == 1 and b"\n" in block:  # Before reading on, make sure that this is no data set.
            fragments_in(file, rows.table(), hints)
        rows.add(block)
    return fragments_in(file, rows.table(), hints)


def _is_named_a_table(file: File) -> bool:
    return file.name.lower().endswith(SUFFIXES)


def _is_mostly_rows(file: File) -> bool:
    """A console log has commas too, but few lines with nothing but a number between two."""
    lines = file.start.replace(b"\r", b"\n").split(b"\n")
    judged = [line[:1000] for line in lines[:: len(lines) // _LINES_JUDGED + 1] if line.strip()]
    rows = [line for line in judged if _FIRST_CELL.match(line) or _LATER_CELL.search(line)]
    return 2 * len(rows) >= len(judged) > 0


def _layout(file: File) -> Layout | None:
    from tlsync.adapters.tables.parsing.csv_layout import layout_of

    start = file.start.replace(b"\r", b"\n")
    if len(file.head) == HEAD_BYTES and start.count(b"\n") < 3 and _COUNTER_CELL.search(start):
        start = next(file.blocks(), b"")  # thousands of columns
    return layout_of(start + b"\n")
