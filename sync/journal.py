"""Collecting the report as the work goes, and telling whoever listens."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import TextIO

from tlsync.report import FileReport, Report, RunReport


class Listener:
    """Hears of progress. This one does nothing with it."""

    def expect(self, files: int) -> None:
        """This many more files are about to be dealt with."""

    def advance(self, files: int) -> None:
        """This many have been."""

    def tell(self, entry: RunReport | FileReport | str) -> None:
        """Something changed during a watch."""


@dataclass
class Journal:
    report: Report = field(default_factory=Report)
    listener: Listener = field(default_factory=Listener)
    # `--report`: a JSON line for each entry, flushed at once so that it survives a crash.
    lines: TextIO | None = None

    def add(self, *entries: RunReport | FileReport) -> None:
        for entry in entries:
            if isinstance(entry, RunReport):
                self.report.runs.append(entry)
            else:
                self.report.files.append(entry)
        self.write(*entries)

    def write(self, *entries: RunReport | FileReport) -> None:
        if self.lines:
            for entry in entries:
                kind = "run" if isinstance(entry, RunReport) else "file"
                self.lines.write(json.dumps({"type": kind, **entry.to_dict()}) + "\n")
            self.lines.flush()
