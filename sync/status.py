"""How a training ended, or whether it has."""

import os
import re
import signal
import sys
import time
from collections.abc import Iterator

from tlsync.model import Status

# A log without an end marker counts as being written for this long after its last change.
ACTIVE_SECONDS = 60
WATCHED_ACTIVE_SECONDS = 30 * 60

_TRACEBACK = b"Traceback (most recent call last)"
# Python reports these and carries on.
_HARMLESS = re.compile(rb"(?:Exception ignored[^\n]*|--- Logging error ---)\n[^\n]*$")


def ends_in_traceback(tail: bytes) -> bool:
    """Whether `tail`, the text after a log's last record, shows that the program died."""
    at = tail.rfind(_TRACEBACK)
    return at >= 0 and _is_fatal(tail, at)


def fatal_tracebacks(text: bytes) -> Iterator[int]:
    """Where each starts."""
    found = re.finditer(re.escape(_TRACEBACK), text) if b"(" in text else ()
    return (match.start() for match in found if _is_fatal(text, match.start()))


def _is_fatal(text: bytes, at: int) -> bool:
    return not _HARMLESS.search(text[max(0, at - 500) : at])


def is_active(mtime: float, *, watched: bool) -> bool:
    return time.time() - mtime < (WATCHED_ACTIVE_SECONDS if watched else ACTIVE_SECONDS)


def settle(shown: Status | None, uri: str, mtime: float, *, watched: bool) -> Status:
    """The status of a run whose newest file shows `shown`."""
    if shown in (Status.FINISHED, Status.FAILED) or not is_active(mtime, watched=watched):
        return shown or Status.FINISHED
    # A fresh date alone could be a fresh copy of an old log.
    if watched or shown or _is_open_for_writing(uri):
        return Status.RUNNING
    return Status.FINISHED


def _is_open_for_writing(path: str) -> bool:
    """Linux refuses a read lease on a file that a process on this machine is writing."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        # Breaking a lease sends SIGIO, which would end us. SIGURG is ignored.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False
