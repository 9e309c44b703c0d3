"""A real `tensorboard` on loopback, and what it serves."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

PATIENCE_SECONDS = 60


def eventually(probe, expected):
    """Wait until `probe()` gives `expected`: the server loads in the background."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (found := probe()) != expected and time.monotonic() < deadline:
        time.sleep(0.2)
    assert found == expected


class Board:
    def __init__(self, url):
        self.url = url

    def get(self, path, **query):
        with build_opener(ProxyHandler({})).open(f"{self.url}{path}?{urlencode(query)}") as reply:
            return json.load(reply)

    def scalars(self):
        """`{run: {tag: [(step, value), ...]}}`, with every point."""
        tags = self.get("data/plugin/scalars/tags")
        return {run: {tag: self.points(run, tag) for tag in tags[run]} for run in tags if tags[run]}

    def points(self, run, tag):
        rows = self.get("data/plugin/scalars/scalars", run=run, tag=tag)
        return [(step, float(value)) for _, step, value in rows]

    def hparams(self):
        """`{run: params}`, as the HParams tab gets them."""
        request = json.dumps({"allowedStatuses": [0, 1, 2, 3], "sliceSize": 1000})
        reply = self.get("data/plugin/hparams/session_groups", request=request)
        return {row["name"]: row["hparams"] for row in reply["sessionGroups"]}

    def wait_for(self, expected_scalars):
        eventually(self.scalars, expected_scalars)


@contextmanager
def tensorboard(logdir, *, load_fast=True):
    """`load_fast` chooses between the Rust data server and the Python loader."""
    command = [
        *(sys.executable, "-m", "tensorboard.main", "--logdir", str(logdir)),
        *("--host", "127.0.0.1", "--port", "0", "--reload_interval", "1"),
        *("--load_fast", str(load_fast).lower(), "--samples_per_plugin", "scalars=100000000"),
    ]
    with serving(command) as (board, _):
        yield board


@contextmanager
def serving(command):
    """Run a command that prints a TensorBoard's address. Gives the board and the process."""
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "output")
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                stdout=output,
                stderr=output,
                env=os.environ | {"TMPDIR": scratch, "BROWSER": "true"},
                start_new_session=True,
            )
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not (address := re.search(r"http://127\.0\.0\.1:\d+/", log.read_text())):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield Board(address[0]), process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
