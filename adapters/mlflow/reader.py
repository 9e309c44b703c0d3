"""MLflow's own stores as sources: `mlruns` folders and SQLite files."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tlsync.files.file import File
    from tlsync.fragment import Fragment
    from tlsync.reader import Hints

_SQLITE = b"SQLite format 3\0"
# The size of an empty store, whose pages keep the tables' definitions as it grows.
_SCHEMA_BYTES = 1024**2


def sniff(file: File) -> bool:
    if file.head.startswith(_SQLITE):
        if file.local_path or file.named:
            return True
        with file.open() as stream:  # another kind of database is not worth a whole download
            return b"run_uuid" in stream.read(_SCHEMA_BYTES)
    return (
        file.name == "meta.yaml" and b"experiment_id" in file.start and b"artifact_" in file.start
    )


def read(file: File, hints: Hints) -> Iterable[Fragment]:
    if file.head.startswith(_SQLITE):
        from tlsync.adapters.mlflow.read_sqlite import read_sqlite

        return read_sqlite(file)
    from tlsync.adapters.mlflow.read_folder import read_folder

    return read_folder(file)
