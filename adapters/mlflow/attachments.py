"""A run's logs as artifacts, with their secrets masked."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from tlsync.adapters.mlflow.address import Address
from tlsync.adapters.mlflow.failures import explain
from tlsync.errors import SinkError, TlsyncError
from tlsync.names import unused
from tlsync.secrets import mask
from tlsync.sink import Change

FOLDER = "logs"


def attach_logs(change: Change, artifact_uri: str, address: Address) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    with tempfile.TemporaryDirectory() as staging:
        folder = Path(staging)
        for uri in dict.fromkeys(source.uri for source in change.run.sources):
            try:
                _copy_masked(uri, folder)
            except (FileNotFoundError, TlsyncError):
                change.notes.append(f"{mask(uri)} cannot be read again, and is not attached")
        if not any(folder.iterdir()):
            return
        try:
            artifacts: Any = get_artifact_repository(artifact_uri, address.uri)
            artifacts.log_artifacts(staging, FOLDER)
        except Exception as error:  # each kind of artifact store raises its own
            cause = explain(error, address)
            raise SinkError(
                f"its logs cannot be attached ({cause}); leave out --attach-logs"
            ) from None


def _copy_masked(uri: str, folder: Path) -> None:
    """A binary file is left out, since it cannot be masked."""
    from tlsync.files.walk import reopen

    file = reopen(uri)
    if file.encoding is not None:
        name = unused(file.name, {taken.name for taken in folder.iterdir()})
        with (folder / name).open("wb") as copy:
            for block in file.blocks():
                copy.write(mask(block.decode(errors="replace")).encode())
