"""Kills real syncs at random moments, and checks that the next one leaves every point once."""

import argparse
import random
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from destinations import Mlflow, TensorBoard
from logs import append, command, lines, losses
from mlflow_servers import mlflow_server, new_database, postgres

KINDS = ("events", "sqlite", "postgresql", "http")
# Records a log starts with: enough that writing is a good part of a sync.
RECORDS = {"events": 300, "sqlite": 2500, "postgresql": 2500, "http": 1200}
LOGS = {"events": 60, "sqlite": 6, "postgresql": 6, "http": 3}
KILLS_AN_EPISODE = 10


@contextmanager
def destinations(kind, folder):
    """Yields a function that gives a new, empty destination."""
    if kind == "postgresql":
        with postgres(folder) as uri:
            yield lambda scratch: Mlflow(new_database(uri))
    elif kind == "http":
        with mlflow_server(folder) as uri:
            yield lambda scratch: Mlflow(uri, scratch.name)
    elif kind == "sqlite":
        yield lambda scratch: Mlflow(f"sqlite:///{scratch}/mlflow.db")
    else:
        yield lambda scratch: TensorBoard(scratch / "board")


def survive(kind, kills, folder, seed=0):
    chance = random.Random(seed)
    with destinations(kind, folder) as new_destination:
        for done in range(0, kills, KILLS_AN_EPISODE):
            scratch = Path(tempfile.mkdtemp(dir=folder))
            episode = Episode(kind, new_destination(scratch), scratch, chance)
            episode.play(min(KILLS_AN_EPISODE, kills - done))


class Episode:
    def __init__(self, kind, sink, scratch, chance):
        self.kind, self.sink, self.scratch, self.chance = kind, sink, scratch, chance
        self.expected = {}
        for index in range(LOGS[kind]):
            self.write(f"job{index}", 1, RECORDS[kind])

    def write(self, name, first, count):
        new = losses(range(first, first + count), self.chance.randrange(1000))
        self.expected[name] = self.expected.get(name, [])[: first - 1] + new
        append(self.scratch / "logs" / name / "train.log", lines(new))

    def change_logs(self):
        """Each log grows, or resumes from an earlier step."""
        for name, curve in self.expected.items():
            back = self.chance.choice([0, 0, 20])
            self.write(name, len(curve) + 1 - back, RECORDS[self.kind] // 4)

    def play(self, kills):
        # Start-up writes nothing, so the kills come after most of it.
        earliest = 0.7 * self.sync("--dry-run")
        latest = earliest * 2 + 1
        while kills:
            delay = self.chance.uniform(earliest, latest)
            ending = self.chance.choice([signal.SIGKILL] * 3 + [signal.SIGINT])
            if (seconds := self.sync(kill=(delay, ending))) is None:
                kills -= 1
                latest *= 1.1
                if self.chance.random() < 0.2:
                    self.change_logs()
            else:
                earliest, latest = min(earliest, 0.5 * seconds), seconds
                self.check()
                self.change_logs()
        self.sync("--verify")
        self.check()

    def check(self):
        assert self.sink.curves() == self.expected
        if isinstance(self.sink, Mlflow):
            for run in self.sink.runs():
                assert run.info.status == "FINISHED"
                assert run.data.metrics["train/loss"] == self.expected[run.info.run_name][-1][1]

    def sync(self, *options, kill=(None, None)):
        """How long it took, or None if it was killed."""
        began = time.monotonic()
        with subprocess.Popen(
            command(*self.sink.arguments, self.scratch / "logs", "--jobs", 1, *options),
            cwd=self.scratch,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                _, messages = process.communicate(timeout=kill[0])
            except subprocess.TimeoutExpired:
                process.send_signal(kill[1])
                process.communicate()
                return None
        assert process.returncode == 0, messages.decode()
        return time.monotonic() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/kills", description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="in all, shared among the kinds")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for kind in arguments.only:
        share = arguments.kills // len(arguments.only)
        with tempfile.TemporaryDirectory() as folder:
            survive(kind, share, Path(folder), arguments.seed)
        print(f"{kind}: {share} kills, no point lost or doubled", flush=True)
