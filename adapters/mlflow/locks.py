"""Locks between the processes of this machine."""

import getpass
import hashlib
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path


def machine_lock(name: str) -> AbstractContextManager[object]:
    """Its file is a temporary one, so that locking a store neither creates nor litters it."""
    from filelock import FileLock

    digest = hashlib.sha256(ascii((getpass.getuser(), name)).encode()).hexdigest()[:24]
    return FileLock(Path(tempfile.gettempdir(), f"tlsync-{digest}.lock"))
