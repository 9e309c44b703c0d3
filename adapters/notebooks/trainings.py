"""The trainings in a notebook's cells. The other readers do the reading, a cell at a time."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

from tlsync.adapters.huggingface import console
from tlsync.adapters.notebooks import trainer
from tlsync.adapters.notebooks.cells import Cell
from tlsync.adapters.notebooks.html_tables import HtmlTable, counted_tables
from tlsync.adapters.params.printed import printed_params
from tlsync.adapters.text import reader as text_reader
from tlsync.assembly.piece import lead_of, starts_afresh, stride_of
from tlsync.assembly.resumes import follows, mostly_shared
from tlsync.errors import NotALog, ReadError
from tlsync.files.file import File
from tlsync.fragment import Column, Fragment
from tlsync.model import Status, StepBasis
from tlsync.reader import Hints

# Arguments printed further above a training are more likely some other model's.
_CELLS_WITH_PARAMS = 3
_FRACTION = re.compile(rb"\.\d")


def trainings_in(cells: Iterable[Cell], notebook: File, hints: Hints) -> Iterator[Fragment]:
    # Each with the number of the cell in which its training began.
    found: list[tuple[int, Fragment]] = []
    above: deque[bytes] = deque(maxlen=_CELLS_WITH_PARAMS)
    failure = None
    for cell in cells:
        try:
            drawn = _from_tables(cell, hints)
            fragments = drawn or _from_text(cell, notebook, hints)
        except ReadError as error:
            failure = failure or ReadError(f"cell {cell.number}: {error}")
            continue
        if not fragments:
            above.append(cell.text)
            continue
        # The text readers find the params in their own cell.
        printed = printed_params(b"\n".join(above)) | (printed_params(cell.text) if drawn else {})
        above.clear()
        for fragment in fragments:
            fragment.params = printed | fragment.params
            if found and (fragment is fragments[0] or fragment.resumed is None):
                fragment.resumed = _continues(found[-1][1], fragment)
            found.append((found[-1][0] if found and fragment.resumed else cell.number, fragment))
        _note_error(fragments[-1], cell.error)

    several = len({began for began, _ in found}) > 1
    for began, fragment in found:
        if several:
            fragment.label = "/".join(filter(None, (f"cell-{began}", fragment.label)))
        yield fragment
    if failure:
        raise failure
    if not found:
        raise NotALog("a notebook with no training in its saved outputs")


def _from_tables(cell: Cell, hints: Hints) -> list[Fragment]:
    """A cell that draws a table prints only copies of its values, so its text is not read."""
    tables = [table for page in cell.tables for table in counted_tables(page)]
    fragments = []
    for table, following in zip(tables, [*tables[1:], None], strict=False):
        if following and _is_redrawn(table, following):
            continue
        if trainer.is_trainer_table(table):
            fragments.append(trainer.trainer_fragment(table, b"" if following else cell.text))
        elif table.rows and not _is_rate_search(table):
            from tlsync.adapters.tables.meaning.interpret import fragments_of_rows

            with suppress(NotALog):
                fragments += fragments_of_rows(table.header, table.rows, hints)
    return [fragment for fragment in fragments if fragment.columns]


def _is_redrawn(table: HtmlTable, following: HtmlTable) -> bool:
    """Some editors save every state of a table, and not only its last."""
    return len(following.rows) > len(table.rows) and following.rows[: len(table.rows)] == table.rows


def _is_rate_search(table: HtmlTable) -> bool:
    """fastai's `lr_find` validates nothing, and leaves its bar standing when the loss diverges."""
    return "#na#" in table.rows[0] and "<progress" in table.above


def _note_error(fragment: Fragment, error: str | None) -> None:
    # An error after the training's own end came from other code of the cell.
    if error and fragment.status is not Status.FINISHED:
        fragment.status = Status.KILLED if error == "KeyboardInterrupt" else Status.FAILED


def _from_text(cell: Cell, notebook: File, hints: Hints) -> list[Fragment]:
    if not (hints.pattern or _FRACTION.search(cell.text)):
        return []
    file = File.from_bytes(cell.text, notebook.path, notebook.mtime)
    file.encoding = "utf_8"
    for reader in (text_reader,) if hints.pattern else (console, text_reader):
        try:
            fragments = list(reader.read(file, hints)) if reader.sniff(file) else []
        except NotALog:
            return []
        if fragments:
            return [fragment for fragment in fragments if _is_training(fragment)]
    return []


def _is_training(fragment: Fragment) -> bool:
    """A cell that only scores a model prints one record, which nothing numbers."""
    longest = max(map(len, _curves(fragment)), default=0)
    return longest > 1 or (longest == 1 and not fragment.step_basis.is_guess)


def _continues(earlier: Fragment, later: Fragment) -> bool:
    """Whether `later` counts on from where `earlier` was, as `initial_epoch=10` makes it do."""
    before, after = _curves(earlier), _curves(later)
    if not (before and after):
        return False
    old, new = lead_of(before).steps, lead_of(after).steps
    # Only a training that broke off is taken up again from an earlier checkpoint.
    goes_back = later.resumed or earlier.status in (Status.FAILED, Status.KILLED)
    return (
        (earlier.step_basis is StepBasis.EPOCH) == (later.step_basis is StepBasis.EPOCH)
        and not later.step_basis.is_guess
        and mostly_shared([column.name for column in before], [column.name for column in after])
        and bool(new[0] > old[0] and (goes_back or new[0] >= old[-1]))
        and not starts_afresh(new)
        and follows(new, int(old[-1]), stride_of(old))
    )


def _curves(fragment: Fragment) -> list[Column]:
    return [column for column in fragment.columns if len(column) and not column.closing]
