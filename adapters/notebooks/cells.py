"""From a notebook's JSON to what each cell showed. Sources and images are never decoded."""

import json
import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple, TypeVar

import msgspec

from tlsync.errors import NotALog
from tlsync.files.file import File

T = TypeVar("T")
Lines = str | list[str]

# A progress bar's next frame overwrites it, but Jupyter drops the CR that says so.
_BAR = re.compile(r"\r|/step|ETA|it/s")


class Cell(NamedTuple):
    # Its place among all of the notebook's cells, from 1.
    number: int
    text: bytes
    # The HTML outputs that hold a table.
    tables: list[str]
    # The name of the exception that ended it.
    error: str | None = None


class _Bundle(msgspec.Struct, rename={"text": "text/plain", "html": "text/html"}):
    text: Lines = ""
    html: Lines = ""


class _Output(msgspec.Struct):
    data: _Bundle | None = None
    name: str = ""
    ename: str | None = None
    text: Lines = ""
    # nbformat 3 has no bundle, and calls a stream's name `stream`.
    html: Lines = ""
    stream: str = ""


class _Cell(msgspec.Struct):
    outputs: list[_Output] | None = None


class _Notebook(msgspec.Struct):
    cells: list[_Cell] = msgspec.field(default_factory=list)
    worksheets: "list[_Notebook]" = msgspec.field(default_factory=list)


class _KaggleEntry(msgspec.Struct):
    stream_name: str
    data: str = ""


def notebook_cells(file: File) -> list[Cell]:
    notebook = _decode(file.text(), _Notebook)
    cells = (cell for sheet in (notebook, *notebook.worksheets) for cell in sheet.cells)
    # As a list, so that the decoded notebook is gone before any cell is read.
    return [_cell(number, cell.outputs) for number, cell in enumerate(cells, 1) if cell.outputs]


def kaggle_cells(file: File) -> list[Cell]:
    """Kaggle's log does not say where a cell ends, so it is one."""
    entries = _decode(file.text(), list[_KaggleEntry])
    return [Cell(1, _transcript((entry.stream_name, entry.data) for entry in entries), [])]


def _decode(content: bytes, shape: type[T]) -> T:
    try:
        try:
            return msgspec.json.decode(content, type=shape)
        except ValueError:
            # Jupyter also writes NaN and halves of emoji, which are not strictly JSON.
            return msgspec.convert(
                json.loads(content.decode(errors="replace"), strict=False), shape
            )
    except (ValueError, RecursionError) as error:
        cause = "nested too deeply" if isinstance(error, RecursionError) else error
        raise NotALog(
            f"a damaged notebook ({cause}); save or download it again", notable=True
        ) from error


def _cell(number: int, outputs: list[_Output]) -> Cell:
    pieces, tables, error = [], [], None
    for output in outputs:
        shown = output.data or output
        # Its lines take twice the memory of their text.
        html, shown.text = _joined(shown.html), _joined(shown.text)
        if "<table" in html:
            tables.append(html)  # its plain text is the same table, or says nothing
        elif stream := output.name or output.stream:
            pieces.append((stream, shown.text))
        elif shown.text:
            pieces.append(("display", shown.text.removesuffix("\n") + "\n"))
        error = output.ename or error
    return Cell(number, _transcript(pieces), tables, error)


def _joined(lines: Lines) -> str:
    return lines if isinstance(lines, str) else "".join(lines)


def _transcript(pieces: Iterable[tuple[str, str]]) -> bytes:
    """The streams' text in order. A warning that interrupts a printed line comes before it."""
    whole: list[str] = []
    unfinished: list[str] = []
    for stream, group in groupby(pieces, key=lambda piece: piece[0]):
        text = "".join(text for _, text in group)
        if stream != "stdout":
            whole += [text.removesuffix("\n"), "\n"]
            continue
        end = text.rfind("\n") + 1
        rest = text[end:]
        if end:
            whole += [*unfinished, text[:end]]
            unfinished.clear()
        if _BAR.search(rest):
            whole += [rest, "\n"]
        elif rest:
            unfinished.append(rest)
    # One piece alone is not copied.
    return "".join([*whole, *unfinished, "\n"] if unfinished else whole).encode(errors="replace")
