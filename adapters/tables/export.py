"""Runs as one long table, a row a point."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from tlsync.adapters.bulk.arrow import from_numpy, from_strings, scalar
from tlsync.adapters.tables.parsing.formulas import guard
from tlsync.errors import SinkError, UsageError
from tlsync.model import Run

HEADER = ("run", "metric", "step", "value", "epoch", "wall_time")
ROWS_AT_ONCE = 1 << 17


class Points(NamedTuple):
    """A stretch of one series."""

    run: str
    metric: str
    # The last four columns of HEADER.
    numbers: pa.RecordBatch


def write_table(runs: Iterable[Run], out: str) -> None:
    """Write `runs` in the format of `out`'s suffix. The file appears whole or not at all."""
    path = Path(out)
    write = _WRITERS.get(path.suffix.lower())
    if write is None:
        raise UsageError(f"cannot tell the format of {out}; end its name in {', '.join(_WRITERS)}")
    runs = iter(runs)
    first = next(runs, None)
    if first is None:
        return
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as stream:
                write(_stretches(chain([first], runs)), stream)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror or error
        raise SinkError(f"cannot write {out}: {cause}; choose another --out") from error


def _stretches(runs: Iterable[Run]) -> Iterator[Points]:
    for run in runs:
        for metric, series in run.series.items():
            for start in range(0, len(series), ROWS_AT_ONCE):
                part = series[start : start + ROWS_AT_ONCE]
                epochs = run.epochs_at(part.steps)
                columns = [
                    from_numpy(part.steps),
                    from_numpy(part.values),
                    from_numpy(epochs, known=~np.isnan(epochs)),
                    from_numpy(part.times, known=np.isfinite(part.times)),
                ]
                yield Points(run.name, metric, pa.RecordBatch.from_arrays(columns, HEADER[2:]))


def _write_csv(stretches: Iterable[Points], stream: BinaryIO) -> None:
    from pyarrow import csv

    stream.write(",".join(HEADER).encode() + b"\n")
    for run, metric, numbers in stretches:
        rows = pa.BufferOutputStream()
        csv.write_csv(numbers, rows, csv.WriteOptions(include_header=False))
        names = f"{_csv_cell(run)},{_csv_cell(metric)},".encode(errors="replace")
        lines = rows.getvalue().to_pybytes()
        stream.write(names)
        stream.write(lines.replace(b"\n", b"\n" + names, len(numbers) - 1))


def _csv_cell(name: str) -> str:
    cell = guard(name)
    # Some spreadsheets split at semicolons and tabs too, which would bare a formula after one.
    needs_quotes = any(special in cell for special in ',;"\t\r\n')
    return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell


def _write_json_lines(stretches: Iterable[Points], stream: BinaryIO) -> None:
    import pyarrow.compute as pc

    for run, metric, numbers in stretches:
        pieces = [scalar(json.dumps({"run": run, "metric": metric})[:-1])]
        for name, column in zip(HEADER[2:], numbers.columns, strict=True):
            cells = column.cast(pa.string())
            if pa.types.is_floating(column.type) and not pc.all(pc.is_finite(column)).as_py():
                # As Python's json module spells them.
                cells = pc.replace_substring(cells, "nan", "NaN")
                cells = pc.replace_substring(cells, "inf", "Infinity")
            pieces += [scalar(f', "{name}": '), cells]
        lines = pc.binary_join_element_wise(
            *pieces, scalar("}\n"), scalar(""), null_handling="replace", null_replacement="null"
        )
        _, offsets, text = lines.buffers()
        stream.write(text[: np.frombuffer(offsets, np.int32)[len(lines)]])


def _write_parquet(stretches: Iterable[Points], stream: BinaryIO) -> None:
    from pyarrow import parquet

    types = [pa.string(), pa.string(), pa.int64(), pa.float64(), pa.float64(), pa.float64()]
    schema = pa.schema(zip(HEADER, types, strict=True))
    with parquet.ParquetWriter(stream, schema, use_dictionary=HEADER[:2]) as writer:
        # A row group for each short series would make the file mostly metadata.
        waiting: list[pa.RecordBatch] = []
        rows = 0
        for run, metric, numbers in stretches:
            firsts = from_numpy(np.zeros(len(numbers), np.int32))
            names = [from_strings([name]).take(firsts) for name in (run, metric)]
            waiting.append(pa.RecordBatch.from_arrays([*names, *numbers.columns], schema=schema))
            rows += len(numbers)
            if rows >= ROWS_AT_ONCE:
                writer.write_table(pa.Table.from_batches(waiting))
                waiting, rows = [], 0
        if waiting:
            writer.write_table(pa.Table.from_batches(waiting))


_WRITERS: dict[str, Callable[[Iterable[Points], BinaryIO], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
}
