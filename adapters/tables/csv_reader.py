"""CSV and TSV tables."""

import re
from collections.abc import Iterable

from tlsync.adapters.tables.csv_layout import Layout, layout_of
from tlsync.errors import NotALog
from tlsync.files.file import HEAD_BYTES, File
from tlsync.fragment import Fragment
from tlsync.reader import Hints

SUFFIXES = (".csv", ".tsv")
_COUNTER = re.compile(rb"(?i)(?:step|epoch|iter|iteration)\"?[,;\t]")


def sniff(file: File) -> bool:
    return _layout(file) is not None


def read(file: File, hints: Hints) -> Iterable[Fragment]:
    from tlsync.adapters.tables.csv_rows import Rows
    from tlsync.adapters.tables.filenames import fragments_in
    from tlsync.adapters.tables.judge import check_header

    layout = _layout(file)
    if layout is None:
        return []
    rows = Rows(layout)
    try:
        check_header([name.strip() for name in layout.header])
        for index, block in enumerate(file.blocks()):
            if index == 1:  # Before reading on, make sure that this is no data set.
                fragments_in(file, rows.table(), hints)
            rows.add(block)
        fragments = fragments_in(file, rows.table(), hints)
    except NotALog as reason:
        if reason.notable or file.name.lower().endswith(SUFFIXES) or rows.is_surely_a_table:
            raise
        return []
    for fragment in fragments:
        fragment.notes += rows.notes
    return fragments


def _layout(file: File) -> Layout | None:
    start = file.start.replace(b"\r", b"\n")
    if len(file.head) == HEAD_BYTES and start.count(b"\n") < 3 and _COUNTER.search(start):
        start = next(file.blocks(), b"")  # thousands of columns
    return layout_of(start + b"\n")
