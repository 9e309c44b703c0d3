"""tlsync's own export, which reads back as it was written."""

from collections.abc import Iterator

import numpy as np

from tlsync.adapters.bulk.grouping import grouped
from tlsync.adapters.tables.meaning.sheet import MAX_STEP
from tlsync.adapters.tables.table import Codes, Table
from tlsync.errors import ReadError
from tlsync.fragment import Column, Fragment
from tlsync.model import Ints, TimeBasis


def is_export(table: Table) -> bool:
    numbers = table.numbers.keys() - {"epoch"}
    return table.texts.keys() == {"run", "metric"} and numbers == {"step", "value", "wall_time"}


def exported_runs(table: Table) -> list[Fragment]:
    """The `epoch` column is not read: it repeats one of the metrics."""
    steps, times = table.dense("step"), table.dense("wall_time")
    runs, metrics = table.texts["run"], table.texts["metric"]
    values = table.dense("value")
    is_whole = min(len(runs), len(metrics)) == table.length
    if not (is_whole and -MAX_STEP < steps.min() <= steps.max() < MAX_STEP):
        raise ReadError("an export with a row that lacks its run, metric or step; export it again")
    whole_steps = steps.astype(np.int64)
    fragments: dict[int, Fragment] = {}
    for run, metric, at in _series(runs.values, metrics.values):
        if run not in fragments:
            fragments[run] = Fragment(
                evidence="the column 'step'",
                time_basis=TimeBasis.CLOCK,
                resumed=False,
                notes=list(table.notes),
                title=runs.spellings[run],
            )
        name = metrics.spellings[metric]
        fragments[run].columns.append(Column(name, name, whole_steps[at], values[at], times[at]))
    return list(fragments.values())


def _series(runs: Codes, metrics: Codes) -> Iterator[tuple[int, int, slice | Ints]]:
    """Each series' rows. Unless the file has been sorted since, they need no copy."""
    starts = np.flatnonzero(
        np.append(True, (runs[1:] != runs[:-1]) | (metrics[1:] != metrics[:-1]))
    )
    edges = np.append(starts, len(runs))
    for stretches in grouped(runs[starts].astype(np.int64) << 32 | metrics[starts]).values():
        first = edges[stretches[0]]
        if len(stretches) == 1:
            yield int(runs[first]), int(metrics[first]), slice(first, edges[stretches[0] + 1])
        else:
            sizes = edges[stretches + 1] - edges[stretches]
            offsets = np.repeat(edges[stretches] - np.cumsum(sizes) + sizes, sizes)
            yield int(runs[first]), int(metrics[first]), offsets + np.arange(len(offsets))
