"""The progress bar, and a watch's running commentary. Both go to stderr."""

import sys
from typing import Any

from tlsync.cli import summary
from tlsync.journal import Listener
from tlsync.report import FileReport, RunReport


class Progress(Listener):
    def __init__(self) -> None:
        self._bar: Any = None

    def expect(self, files: int) -> None:
        if sys.stderr.isatty() and files > 1:
            from tqdm import tqdm

            self.close()
            self._bar = tqdm(total=files, unit=" files", leave=False, delay=0.5, dynamic_ncols=True)

    def advance(self, files: int) -> None:
        if self._bar is not None:
            self._bar.update(files)

    def tell(self, entry: RunReport | FileReport | str) -> None:
        self.close()
        summary.warn(entry if isinstance(entry, str) else summary.line_for(entry))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None
