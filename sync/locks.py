"""Locks between the processes of this machine, whoever runs them."""

import os
import tempfile
from contextlib import AbstractContextManager

from xxhash import xxh64_hexdigest


def machine_lock(name: str) -> AbstractContextManager[object]:
    """Its file is a temporary one, so that locking a destination neither creates nor litters it."""
    from filelock import FileLock

    path = os.path.join(tempfile.gettempdir(), f"tlsync-{xxh64_hexdigest(os.fsencode(name))}.lock")
    return FileLock(path, mode=0o666)
