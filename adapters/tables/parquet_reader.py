"""Parquet tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tlsync.errors import NotALog
from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.reader import Hints

FIRST_ROWS = 1 << 16


def sniff(file: File) -> bool:
    return file.head.startswith(b"PAR1")


def read(file: File, hints: Hints) -> Iterable[Fragment]:
    import pyarrow as pa
    from pyarrow import parquet

    from tlsync.adapters.tables.meaning.filenames import fragments_in
    from tlsync.adapters.tables.meaning.judge import check_header
    from tlsync.adapters.tables.parsing.builder import Builder
    from tlsync.adapters.tables.parsing.from_arrow import add_table

    builder = Builder()
    with file.open() as stream:
        try:
            source = parquet.ParquetFile(stream)
            # Lists hold images, embeddings and token ids, never a curve.
            wanted = [column.path for column in source.schema if not column.max_repetition_level]
            ranges = _ranges(source.schema_arrow.pandas_metadata)
            check_header([*wanted, *ranges])
            batches = source.iter_batches(FIRST_ROWS, columns=wanted, use_threads=False)
            for index, batch in enumerate(batches):
                if index == 1:  # Before reading on, make sure that this is no data set.
                    fragments_in(file, builder.table(), hints)
                batch.validate(full=True)
                for name, (start, stride) in ranges.items():
                    counts = start + stride * (builder.length + np.arange(len(batch), dtype=float))
                    builder.add_numbers(name, range(len(batch)), counts)
                add_table(builder, pa.Table.from_batches([batch]))
        except (pa.ArrowException, OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise NotALog(f"a damaged or unfinished Parquet file: {cause}", notable=True) from error
    return fragments_in(file, builder.table(), hints)


def _ranges(metadata: Any) -> dict[str, tuple[int, int]]:
    """pandas saves an evenly spaced index as its start and stride, not as a column."""
    try:
        ranges = (index for index in metadata["index_columns"] if isinstance(index, dict))
        return {str(r["name"]): (int(r["start"]), int(r["step"])) for r in ranges if r["name"]}
    except (KeyError, TypeError):
        return {}
