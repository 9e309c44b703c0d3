"""Whatever happens to the logs and the syncs, the destination ends up as a fresh import would."""

import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import pytest
from destinations import Mlflow, TensorBoard
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from logs import append, lines, losses, points, save

import tlsync
from tlsync.adapters.mlflow.sink import MlflowSink
from tlsync.adapters.tensorboard.sink import TensorBoardSink
from tlsync.sink import Change


class Crash(BaseException):
    pass


def cut_short(write, share):
    """A `write` that dies after the pending record and a share of each series."""

    def crashing(sink, changes):
        write(
            sink,
            [
                Change(
                    change.run,
                    {n: s[: int(len(s) * share)] for n, s in change.points.items() if len(s) > 3},
                    change.record.pending(),
                    change.target,
                    change.replaces,
                )
                for change in changes
            ],
        )
        raise Crash

    return crashing


class Archive(RuleBasedStateMachine):
    which = st.integers(0, 5)

    def __init__(self, scratch, make_sink):
        super().__init__()
        self.folder = Path(mkdtemp(dir=scratch))
        self.logs, self.sink = self.folder / "logs", make_sink(self.folder)
        self.numbers = count()
        self.jobs = []  # [path, last step, seed]
        self.retired = 0
        self.ever_shown = set()

    def job(self, which):
        return self.jobs[which % len(self.jobs)]

    def begin(self, path):
        seed = next(self.numbers)
        save(path, lines(losses(range(10, 51, 10), seed)))
        return [path, 50, seed]

    @initialize()
    def first_job(self):
        self.start()

    @rule()
    def start(self):
        self.jobs.append(self.begin(self.logs / f"run{next(self.numbers)}" / "train.log"))

    @rule(which=which, records=st.integers(1, 6))
    def grow(self, which, records):
        path, last, seed = job = self.job(which)
        job[1] += 10 * records
        append(path, lines(losses(range(last + 10, job[1] + 1, 10), seed)))

    @rule(which=which, back=st.integers(1, 2), same_values=st.booleans())
    def resume(self, which, back, same_values):
        path, last, seed = job = self.job(which)
        start = max(40, last - 10 * back)
        job[1:] = start + 10, seed if same_values else next(self.numbers)
        append(path, lines(losses([start, start + 10], job[2])))

    @rule(which=which)
    def overwrite(self, which):
        job = self.job(which)
        job[:] = self.begin(job[0])
        self.retired += 1

    @rule(which=which)
    def move(self, which):
        job = self.job(which)
        job[0] = job[0].parent.rename(self.logs / f"run{next(self.numbers)}") / "train.log"

    @rule(which=which)
    def delete(self, which):
        if len(self.jobs) > 1:
            shutil.rmtree(self.jobs.pop(which % len(self.jobs))[0].parent)
            self.retired += 1

    @rule(share=st.sampled_from([0.3, 0.6, 1.0]))
    def crash(self, share):
        kind = TensorBoardSink if isinstance(self.sink, TensorBoard) else MlflowSink
        with patch.object(kind, "write", cut_short(kind.write, share)), suppress(Crash):
            self.sink.sync(self.logs)

    @rule()
    def sync(self):
        assert self.sink.sync(self.logs).exit_status == 0
        shown = list(self.sink.curves().values())
        fresh = [points(run) for run in tlsync.read(self.logs)]
        assert len(fresh) == len(self.jobs)
        assert all(shown.count(curve) == 1 for curve in fresh)
        assert len(shown) <= len(fresh) + self.retired
        held = {point for curve in shown + self.sink.kept_aside() for point in curve}
        assert held >= self.ever_shown
        self.ever_shown = held
        before = self.sink.snapshot()
        assert {run.outcome for run in self.sink.sync(self.logs).runs} == {"unchanged"}
        assert self.sink.snapshot() == before

    def teardown(self):
        if self.jobs:
            self.sync()


@pytest.mark.parametrize("kind", ["tensorboard", "mlflow"])
def test_the_destination_ends_as_a_fresh_import_and_no_point_is_destroyed(kind, tmp_path, request):
    def make_sink(folder):
        if kind == "tensorboard":
            return TensorBoard(folder / "board")
        return Mlflow.copy_of(request.getfixturevalue("empty_store"), folder / "mlflow.db")

    effort = settings(max_examples=40 if kind == "tensorboard" else 12, stateful_step_count=20)
    run_state_machine_as_test(lambda: Archive(tmp_path, make_sink), settings=effort)
