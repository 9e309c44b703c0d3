"""Standard input as a growing file."""

import os
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from threading import Event, Thread

from tlsync.files.folders import RunFolder
from tlsync.files.local import local_file
from tlsync.files.pipes import STDIN, hold


class Pipe:
    """Drains standard input all the time, so that a slow destination never stalls the training."""

    def __init__(self, ended: Event) -> None:
        self._descriptor, self._path = tempfile.mkstemp(prefix="tlsync-stdin-")
        self._ended, self._open = ended, True
        Thread(target=self._drain, daemon=True).start()

    def folder(self) -> RunFolder:
        live = self._open  # before the size, so that an ended file is whole
        file = replace(local_file(self._path, "stdin"), uri=STDIN, local_path=None, live=live)
        return RunFolder("", "", "tlsync", [hold(file)])

    def close(self) -> None:
        os.unlink(self._path)

    def _drain(self) -> None:
        with open(self._descriptor, "wb") as spool, suppress(OSError):
            while chunk := os.read(sys.stdin.fileno(), 1 << 20):
                spool.write(chunk)
                spool.flush()
        self._open = False
        self._ended.set()
