"""A sync that dies at any step leaves the truth, and the next one finishes it."""

import errno
import os
import resource
import signal
from itertools import count

import pytest
from tensorboard_adapter.sink_cases import pairs, ramp, write

from tlsync.adapters.tensorboard.reading.events import parse
from tlsync.adapters.tensorboard.sink import TensorBoardSink
from tlsync.adapters.tensorboard.writing.storage import Disk
from tlsync.errors import SinkError

OLD = {"loss": ramp(0, 4), "lr": ramp(0, 2)}
GROWN = {"loss": ramp(0, 9), "lr": ramp(0, 5)}
REDONE = {"loss": ramp(0, 6, 100)}


class Killed(BaseException):
    pass


def sync(sink, points, version, *, replace=False):
    """What the core does: add whatever of `points` is not there."""
    stored = next(iter(sink.runs()), None)
    if stored is None or (replace and stored.record.details != version):
        replaces = [stored] if stored else []
        return write(sink, points, params={"v": version}, details=version, replaces=replaces)
    there = sink.read(stored)
    missing = {name: series[len(there.get(name, ())) :] for name, series in points.items()}
    return write(sink, missing, params={"v": version}, details=version, target=stored)


def check_truth_and_recover(sink, out, points, replace=False):
    for stored in sink.runs():
        assert pairs(sink.read(stored)) == pairs(sink.read_as_viewer(stored)) or replace
        if stored.record.complete:
            assert pairs(sink.read(stored)) == pairs(
                OLD if stored.record.details == "1" else points
            )
    sync(sink, points, "2", replace=replace)
    [stored] = sink.runs()
    assert stored.name == "run" and stored.record.complete
    assert pairs(sink.read(stored)) == pairs(sink.read_as_viewer(stored)) == pairs(points)
    for path in out.glob("run/*tfevents*"):
        with path.open("rb") as file:
            assert not parse(file).records.cut


@pytest.mark.parametrize("job", ["create", "extend", "replace"])
def test_a_kill_before_each_change_to_the_disk(tmp_path, monkeypatch, job):
    points, replace = (REDONE, True) if job == "replace" else (GROWN, False)
    for survived in count():
        out = tmp_path / str(survived)
        sink = TensorBoardSink(str(out))
        if job != "create":
            sync(sink, OLD, "1")
        calls = count()

        def mortal(function, calls=calls, survived=survived):
            def call(*args):
                if next(calls) >= survived:
                    raise Killed
                return function(*args)

            return call

        try:
            with monkeypatch.context() as patch:
                for name in "mkdir", "link", "replace", "unlink":
                    patch.setattr(os, name, mortal(getattr(os, name)))
                patch.setattr(Disk, "append", mortal(Disk.append))
                sync(sink, points, "2", replace=replace)
            break
        except Killed:
            check_truth_and_recover(sink, out, points, replace)
        if replace:
            [aside] = out.glob("run/*superseded*tlsync*")
            with aside.open("rb") as file:
                assert pairs(parse(file).scalars) == pairs(OLD)
    assert survived > 3


def test_an_append_torn_at_any_byte(tmp_path):
    for lost in range(1, 130, 3):
        out = tmp_path / str(lost)
        sink = TensorBoardSink(str(out))
        sync(sink, OLD, "2")
        sync(sink, GROWN, "2")
        [events] = out.glob("run/*tfevents*")
        os.truncate(events, events.stat().st_size - lost)
        assert not sink.runs()[0].record.complete
        check_truth_and_recover(sink, out, GROWN)


@pytest.mark.parametrize("room", [50, 700, 3000])
@pytest.mark.parametrize("existing", [False, True])
def test_a_write_that_the_system_cuts_short(tmp_path, existing, room):
    sink, points = TensorBoardSink(str(tmp_path)), OLD | {"loss": ramp(0, 200)}
    if existing:
        sync(sink, OLD, "1")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(SinkError, match="File too large"):
            sync(sink, points, "2")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    check_truth_and_recover(sink, tmp_path, points)


def test_a_full_disk_stops_the_sync(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sink = TensorBoardSink(str(tmp_path))
    monkeypatch.setattr(Disk, "put", full)
    with pytest.raises(SinkError, match="No space left"):
        write(sink, OLD)
    assert not sink.runs()[0].record.complete


def test_a_deleted_event_file_is_written_again(tmp_path):
    sink = TensorBoardSink(str(tmp_path))
    sync(sink, GROWN, "2")
    next(tmp_path.glob("run/*tfevents*")).unlink()
    assert not sink.runs()[0].record.complete
    check_truth_and_recover(sink, tmp_path, GROWN)
