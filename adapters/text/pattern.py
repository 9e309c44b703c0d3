"""Records found by the user's own regular expression."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from tlsync.adapters.text.layout import Counter, Form, Metric, Role
from tlsync.adapters.text.records import Records
from tlsync.adapters.text.store import Store
from tlsync.errors import UsageError
from tlsync.files.pasted import without_ansi
from tlsync.names import split_of

_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_ROLES = {"step": Role.COUNT, "epoch": Role.EPOCH}


def match_records(blocks: Iterable[bytes], pattern: str) -> list[Records]:
    regex = _compiled(pattern)
    store, matched = Store(), 0
    for block in blocks:
        text = without_ansi(block).replace(b"\r", b"\n").decode(errors="replace")
        rows = [match.groups() for match in regex.finditer(text)]
        if rows:
            _add(
                store,
                {name: [r[i - 1] for r in rows] for name, i in regex.groupindex.items()},
                matched,
            )
        matched += len(rows)
    return store.records()


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        regex = re.compile(pattern, re.MULTILINE)
    except re.error as error:
        raise UsageError(f"--pattern is not a regular expression: {error}") from None
    if not regex.groupindex.keys() - _ROLES.keys():
        raise UsageError(r"--pattern needs a named group for each metric, such as (?P<loss>\S+)")
    return regex


def _add(store: Store, texts: dict[str, list[str | None]], first_line: int) -> None:
    """Alternatives of one pattern may have different counters, so each match has its own form."""
    numbers = {name: [_number(text) for text in column] for name, column in texts.items()}
    found = {name: np.array([n is not None for n in column]) for name, column in numbers.items()}
    values = {name: np.array(column, np.float64) for name, column in numbers.items()}
    nowhere = np.zeros(len(next(iter(texts.values()))), bool)
    has_metrics = np.any([own for name, own in found.items() if name not in _ROLES], axis=0)
    kinds = 4 * found.get("step", nowhere) + 2 * found.get("epoch", nowhere) + has_metrics
    forms = [
        store.form(
            Form(
                counter=Counter.STEP if kind & 4 else Counter.NONE,
                has_epoch=bool(kind & 2),
                has_metrics=bool(kind & 1),
            )
        )
        for kind in range(8)
    ]
    rows = store.add_lines(np.array(forms)[kinds], first_line).of_line
    for name, own in found.items():
        what = _ROLES.get(name) or Metric(name, split_of(name))
        for kind, form in enumerate(forms):
            at = own & (kinds == kind)
            store.add_values(store.column(form, what), rows[at], values[name][at])


def _number(text: str | None) -> float | None:
    text = (text or "").strip().rstrip("%,;")
    try:
        return float(text.replace(",", "" if _THOUSANDS.fullmatch(text) else "."))
    except ValueError:
        return None
