"""Timing a whole process."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
TLSYNC = Path(sys.executable).with_name("tlsync")

Command = Sequence[str | Path]


class Wrong(Exception):
    """The command failed, or its output is not what went in."""


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float
    # Of the largest process.
    peak_bytes: float
    stdout: str


@contextmanager
def started(command: Command, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    launcher = [sys.executable, "-I", "-S", HERE / "launcher.py", folder / "timing"]
    with (folder / "stdout").open("wb") as out, (folder / "stderr").open("wb") as err:
        process = subprocess.Popen(
            [*launcher, *command], stdout=out, stderr=err, cwd=folder, start_new_session=True
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def finished(process: subprocess.Popen[bytes], folder: Path) -> Timing:
    if status := process.wait():
        raise Wrong(f"exit status {status}: {(folder / 'stderr').read_text()[-300:].strip()}")
    figures = map(float, (folder / "timing").read_text().split())
    return Timing(*figures, (folder / "stdout").read_text())


def timed(command: Command, folder: Path) -> Timing:
    with started(command, folder) as process:
        return finished(process, folder)
