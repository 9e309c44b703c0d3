"""A user's own DataFrame."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tlsync.adapters.tables.meaning.interpret import fragments_of
from tlsync.adapters.tables.parsing.builder import Builder, distinct
from tlsync.adapters.tables.parsing.from_arrow import add_table
from tlsync.adapters.tables.vocabulary import is_counter
from tlsync.errors import NotALog, UsageError
from tlsync.fragment import Column, Fragment
from tlsync.model import TimeBasis
from tlsync.reader import Hints


def fragments_of_frame(frame: pd.DataFrame) -> list[Fragment]:
    """The runs in a wide or long frame. NaN is a gap, as everywhere in pandas."""
    if _came_from_a_run(frame):
        return [_as_it_was(frame)]
    builder = Builder()
    try:
        add_table(builder, _to_arrow(frame))
        return fragments_of(builder.table(), Hints(), vouched=True)
    except NotALog as reason:
        raise UsageError(f"cannot make a run of the DataFrame: it is {reason}") from reason


def _came_from_a_run(frame: pd.DataFrame) -> bool:
    return (
        frame.index.name == "step"
        and frame.index.dtype == np.int64
        and list(frame.columns[:1]) == ["wall_time"]
        and all(dtype == np.float64 for dtype in frame.dtypes)
    )


def _as_it_was(frame: pd.DataFrame) -> Fragment:
    steps, times = frame.index.to_numpy(copy=True), frame.iloc[:, 0].to_numpy(copy=True)
    fragment = Fragment(evidence="the DataFrame's index", time_basis=TimeBasis.CLOCK)
    for name, values in frame.iloc[:, 1:].items():
        column = Column(str(name), str(name), steps, values.to_numpy(copy=True), times)
        known = ~np.isnan(column.values)
        if known.any():
            fragment.columns.append(column if known.all() else column[known])
    return fragment


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    names = ["/".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in frame]
    columns = [frame.iloc[:, at] for at in range(len(names))]
    for level, name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if name is None and any(map(is_counter, names)):
            continue
        if name := name or _meaning_of(index):
            names.append(str(name))
            columns.append(index)
    return pa.table([_column(column) for column in columns], names=distinct(names))


def _meaning_of(index: pd.Index) -> str | None:
    """An index without a name is the step, unless it only numbers the rows."""
    if isinstance(index, pd.DatetimeIndex):
        return "timestamp"
    is_step = index.dtype.kind in "iu" and not index.equals(pd.RangeIndex(len(index)))
    return "step" if is_step and index.is_monotonic_increasing else None


def _column(values: pd.Series | pd.Index) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types, or tensors
        return pa.array(list(map(str, values)), mask=np.asarray(values.isna()))
