"""tlsync's own export, which reads back as it was written."""

import numpy as np

from tlsync.adapters.tables.counters import MAX_STEP
from tlsync.adapters.tables.table import Table, grouped
from tlsync.errors import ReadError
from tlsync.fragment import Column, Fragment
from tlsync.model import TimeBasis


def is_export(table: Table) -> bool:
    numbers = table.numbers.keys() - {"epoch"}
    return table.texts.keys() == {"run", "metric"} and numbers == {"step", "value", "wall_time"}


def exported_runs(table: Table) -> list[Fragment]:
    """The `epoch` column is not read: it repeats one of the metrics."""
    steps, times = table.dense("step"), table.dense("wall_time")
    runs, metrics = table.texts["run"], table.texts["metric"]
    values = table.dense("value")
    if not (np.abs(steps) < MAX_STEP).all() or min(len(runs), len(metrics)) < table.length:
        raise ReadError("an export with a row that lacks its run, metric or step; export it again")
    whole_steps = steps.astype(np.int64)
    fragments: dict[int, Fragment] = {}
    for pair, rows in grouped(runs.codes * np.int64(len(metrics.spellings)) + metrics.codes):
        run, metric = divmod(pair, len(metrics.spellings))
        if run not in fragments:
            fragments[run] = Fragment(
                evidence="the column 'step'",
                time_basis=TimeBasis.CLOCK,
                resumed=False,
                notes=list(table.notes),
                title=runs.spellings[run],
            )
        name = metrics.spellings[metric]
        # A series is written in one stretch, which needs no copy.
        at = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
        fragments[run].columns.append(Column(name, name, whole_steps[at], values[at], times[at]))
    return list(fragments.values())
