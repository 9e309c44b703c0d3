"""The rows of a delimited text. Arrow parses them; this mends what it would refuse."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
from pyarrow import csv

from tlsync.adapters.tables.parsing import cells
from tlsync.adapters.tables.parsing.builder import Builder, distinct
from tlsync.adapters.tables.parsing.csv_layout import (
    Layout,
    is_data,
    is_header,
    joined_records,
    split_line,
)
from tlsync.adapters.tables.parsing.formulas import unguard
from tlsync.adapters.tables.parsing.from_arrow import add_table
from tlsync.adapters.tables.table import Table
from tlsync.adapters.tables.vocabulary import is_label
from tlsync.errors import ReadError
from tlsync.files.text import MAX_LINE_BYTES

MAX_HEADERS = 1000
_ROWS_COMPARED = 20
# Arrow parses such pieces side by side. It cuts them at any newline, and refuses a longer row.
_PIECE_BYTES = 512 * 1024
_TOTAL = re.compile(rb'(?i)"?(?:total|sum|mean|average)"?[,;\t|]')


class Rows:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._names = distinct(layout.header)
        self._header_line = layout.header_line
        self._builder = Builder(decimal_comma=layout.decimal_comma)
        self._lines_to_skip = layout.above + 1
        self._open_cell = b""
        self._last_lines: list[bytes] = []
        self._headers = 1
        self._skipped = 0
        self._cut = False

    def table(self) -> Table:
        if self._skipped > self._builder.length:
            raise ReadError(
                f"most rows have more cells than the {len(self._names)} that the header names; "
                "complete the header, or quote the cells that contain the separator"
            )
        table = self._builder.table()
        for name in filter(is_label, table.texts):
            spellings = list(map(unguard, table.texts[name].spellings))
            table.texts[name] = replace(table.texts[name], spellings=spellings)
        if self._cut or self._open_cell:
            table.notes.append("the last row is cut off, and was left out")
        if self._skipped:
            table.notes.append(f"{self._skipped} rows do not fit the header, and were left out")
        return table

    def add(self, block: bytes) -> None:
        """Takes whole lines, or the last line if no newline ends it."""
        block = self._open_cell + block.replace(b"\r", b"\n")
        is_last_line = b"\n" not in block
        self._open_cell = b""
        if self._lines_to_skip:
            *skipped, block = block.split(b"\n", self._lines_to_skip)
            self._lines_to_skip -= len(skipped)
            if self._lines_to_skip:
                return
        if is_last_line and self._looks_cut(block):
            self._cut = True
            return
        if self._layout.multiline and block.count(b'"') % 2 and len(block) < MAX_LINE_BYTES:
            end = _last_closed_line(block)
            block, self._open_cell = block[:end], block[end:]
        if not is_label(self._names[0]):
            block = _without_total(block)
        self._last_lines = block[-(1 << 16) :].split(b"\n")[-_ROWS_COMPARED - 1 : -1]
        self._add_sections(b"\n" + block)

    def _add_sections(self, block: bytes) -> None:
        """A script that appends writes its header again, perhaps with other columns."""
        separator = self._layout.separator
        first = self._header_line.partition(separator.encode())[0]
        opening = re.escape(first + separator.encode()) + (b"" if first else rb"(?=[A-Za-z\"])")
        start, rows = 0, []
        for found in re.finditer(rb"\n(" + opening + rb"[^\n]*)", block):
            header = split_line(found[1].decode(errors="replace"), separator)
            if found[1] == self._header_line or (is_header(header) and not is_data(header)):
                rows.append(block[start : found.start()])
                start = found.end()
                if found[1] != self._header_line:
                    self._parse(b"".join(rows))
                    rows = []
                    self._change_header(header, found[1])
        self._parse(b"".join([*rows, block[start:]]))

    def _change_header(self, header: list[str], line: bytes) -> None:
        self._names, self._header_line = distinct(header), line
        self._headers += 1
        if self._headers > MAX_HEADERS:
            raise ReadError(
                f"its columns change more than the limit of {MAX_HEADERS:,} times; "
                "write each kind of row to a file of its own"
            )

    def _parse(self, text: bytes) -> None:
        if not text or text.isspace():
            return
        try:
            parsed = self._arrow_table(text, len(text) if self._layout.multiline else _PIECE_BYTES)
        except pa.ArrowInvalid:
            parsed = None
        # A stray quote would swallow the rows after it.
        if parsed is None or (not self._layout.multiline and _has_joined_lines(text, parsed)):
            mended = self._mended(text)
            if not mended:
                return
            parsed = self._arrow_table(mended, len(mended))
        add_table(self._builder, parsed)

    def _arrow_table(self, text: bytes, piece_bytes: int, verbatim: Sequence[str] = ()) -> pa.Table:
        labels = filter(is_label, self._names)
        # A thread of Arrow's that lets go of Python's memory while Python exits would abort it.
        source = pa.allocate_buffer(len(text))
        memoryview(source).cast("B")[:] = text
        parsed = csv.read_csv(
            source,
            csv.ReadOptions(
                column_names=self._names,
                use_threads=len(text) > piece_bytes,
                block_size=piece_bytes + 1,
            ),
            csv.ParseOptions(delimiter=self._layout.separator),
            csv.ConvertOptions(
                column_types=dict.fromkeys([*labels, *verbatim], pa.binary()),
                null_values=cells.GAPS,
                true_values=[],
                false_values=[],
                decimal_point="," if self._layout.decimal_comma else ".",
            ),
        )
        # Arrow takes 01:30 for half past one, where a log means 90 seconds.
        spans = [field.name for field in parsed.schema if pa.types.is_time(field.type)]
        return self._arrow_table(text, piece_bytes, spans) if spans else parsed

    def _mended(self, text: bytes) -> bytes:
        """Short rows filled up, and lines that are no rows removed."""
        separator, wanted = self._layout.separator, len(self._names) - 1
        lines = text.decode(errors="replace").split("\n")
        rows = [
            line + separator * (wanted - separators)
            if 0 < (separators := line.count(separator)) <= wanted
            and line[0].isdigit()
            and '"' not in line
            else self._mended_row(line)
            for line in (joined_records(lines) if self._layout.multiline else lines)
        ]
        return "\n".join([*rows, ""]).encode() if any(rows) else b""

    def _mended_row(self, line: str) -> str:
        separator, width = self._layout.separator, len(self._names)
        row = split_line(line, separator)
        if any(cell.strip() for cell in row[width:]):
            self._skipped += is_data(row)
            return ""
        if len(row) < width and (len(row) == 1 or not is_data(row) or is_header(row)):
            return ""
        row = row[:width] + [""] * (width - len(row))
        return separator.join(map(_quoted, row) if '"' in line else row)

    def _looks_cut(self, line: bytes) -> bool:
        separator = self._layout.separator
        row, *before = (
            split_line(each.decode(errors="replace"), separator)
            for each in (line, *self._last_lines)
        )
        if line.count(b'"') % 2 or len(row) < min(map(len, before), default=len(self._names)):
            return True
        column = [other[len(row) - 1].strip() for other in before if len(other) == len(row)]
        return not line.endswith(b'"') and cells.looks_cut(row[-1].strip(), column)


def _without_total(block: bytes) -> bytes:
    """A spreadsheet's last row may sum the steps as well as the values."""
    start = block.rfind(b"\n", 0, -1) + 1
    return block[:start] if _TOTAL.match(block, start) else block


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _has_joined_lines(text: bytes, parsed: pa.Table) -> bool:
    if b'"' not in text:
        return False
    lines = text.split(b"\n")
    return bool(parsed.num_rows < len(lines) - lines.count(b""))


def _last_closed_line(block: bytes) -> int:
    """Where the record begins that ends inside a quoted cell."""
    end, quotes = len(block), 0
    while end and not quotes % 2:
        start = block.rfind(b"\n", 0, end - 1) + 1
        quotes += block.count(b'"', start, end)
        end = start
    return end
