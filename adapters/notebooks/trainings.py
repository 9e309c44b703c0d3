"""The trainings in a notebook's cells. The other readers do the reading, a cell at a time."""

import re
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
from tlsync.model import Param, Status, StepBasis
from tlsync.reader import Hints

_FRACTION = re.compile(rb"\.\d")


def trainings_in(cells: Iterable[Cell], notebook: File, hints: Hints) -> Iterator[Fragment]:
    # Each with the number of the cell in which its training began.
    found: list[tuple[int, Fragment]] = []
    printed: dict[str, Param] = {}
    failure = None
    for cell in cells:
        try:
            fragments = _from_tables(cell, hints) or _from_text(cell, notebook, hints)
        except ReadError as error:
            failure = failure or ReadError(f"cell {cell.number}: {error}")
            continue
        if not fragments:
            printed |= printed_params(cell.text)
            continue
        began = cell.number
        fragments[0].resumed = bool(found) and _continues(found[-1][1], fragments[0])
        if fragments[0].resumed:
            began = found[-1][0]
        for fragment in fragments:
            began = began if fragment.resumed else cell.number
            fragment.params = printed | fragment.params
            found.append((began, fragment))
        # An error after the training's own end came from other code of the cell.
        if cell.error and fragments[-1].status is not Status.FINISHED:
            interrupted = cell.error == "KeyboardInterrupt"
            fragments[-1].status = Status.KILLED if interrupted else Status.FAILED
        printed = {}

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
        if not table.rows or (following and _is_redrawn(table, following)):
            continue
        if trainer.is_trainer_table(table):
            fragments.append(trainer.trainer_fragment(table))
            if following is None:
                trainer.add_result(fragments[-1], cell.text)
        else:
            from tlsync.adapters.tables.interpret import fragments_of_rows

            with suppress(NotALog):
                fragments += fragments_of_rows(table.header, table.rows, hints)
    fragments = [fragment for fragment in fragments if _curves(fragment)]
    params = printed_params(cell.text) if fragments else {}
    for fragment in fragments:
        fragment.params = params | fragment.params
    return fragments


def _is_redrawn(table: HtmlTable, following: HtmlTable) -> bool:
    """Some editors save every state of a table, and not only its last."""
    return len(following.rows) > len(table.rows) and following.rows[: len(table.rows)] == table.rows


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
    old, new = lead_of(before).steps, lead_of(after).steps
    return (
        (earlier.step_basis is StepBasis.EPOCH) == (later.step_basis is StepBasis.EPOCH)
        and not later.step_basis.is_guess
        and mostly_shared([column.name for column in before], [column.name for column in after])
        and bool(new[0] > old[0])
        and not starts_afresh(new)
        and follows(new, int(old[-1]), stride_of(old))
    )


def _curves(fragment: Fragment) -> list[Column]:
    return [column for column in fragment.columns if len(column) and not column.closing]
