"""Standard input as a growing file."""

import os
import sys
import tempfile
from contextlib import suppress
from functools import partial
from threading import Event, Thread
from typing import BinaryIO

from tlsync.files.file import File
from tlsync.files.folders import RunFolder
from tlsync.reconcile.ledger import STDIN


class Pipe:
    """Drains standard input all the time, so that a slow destination never stalls the training."""

    def __init__(self, ended: Event) -> None:
        self._descriptor, self._path = tempfile.mkstemp(prefix="tlsync-stdin-")
        self._ended, self._open = ended, True
        Thread(target=self._drain, daemon=True).start()

    def folder(self) -> RunFolder:
        live = self._open  # before the size, so that an ended file is whole
        stat = os.stat(self._path)
        file = File(
            STDIN, "stdin", stat.st_size, stat.st_mtime, partial(_open, self._path), live=live
        )
        return RunFolder("", "", "tlsync", [file])

    def close(self) -> None:
        os.unlink(self._path)

    def _drain(self) -> None:
        with open(self._descriptor, "wb") as spool, suppress(OSError):
            while chunk := os.read(sys.stdin.fileno(), 1 << 20):
                spool.write(chunk)
                spool.flush()
        self._open = False
        self._ended.set()


def _open(path: str) -> BinaryIO:
    return open(path, "rb")
