"""Locks between the processes of this machine."""

import hashlib
import os
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path


def machine_lock(name: str) -> AbstractContextManager[object]:
    """Its file is a temporary one, so that locking a store neither creates nor litters it."""
    from filelock import FileLock

    user = os.getuid() if hasattr(os, "getuid") else None  # another user's file cannot be opened
    digest = hashlib.sha256(ascii((user, name)).encode()).hexdigest()[:24]
    return FileLock(Path(tempfile.gettempdir(), f"tlsync-{digest}.lock"))
