import sqlite3
from contextlib import closing

import pytest
from destinations import TensorBoard
from logs import lines, losses, save

TEN = losses(range(10, 101, 10))
TAMPERED = {
    "changed": ([*TEN[:4], (50, 9.0), *TEN[5:]], "train/loss at step 50 is 9 there"),
    "removed": (TEN[:4] + TEN[5:], "train/loss at step 50 is not there"),
    "added": ([*TEN[:5], (55, 1.0), *TEN[5:]], "train/loss at step 55 is not in the log"),
    "doubled": (TEN[:5] + TEN[4:], "train/loss has two points at step 50"),
}


def overwrite_events(sink, points):
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    (file,) = sink.folder.rglob("*tfevents*")
    with file.open("wb") as stream:
        writer = RecordWriter(stream)
        writer.write(Event(file_version="brain.Event:2").SerializeToString())
        rates = [("train/learning_rate", step, 0.001) for step, _ in TEN]
        for tag, step, value in [*rates, *(("train/loss", *point) for point in points)]:
            event = Event(step=step, wall_time=1)
            event.summary.value.add(tag=tag, simple_value=value)
            writer.write(event.SerializeToString())


def overwrite_rows(sink, points):
    run = sink.run("job").info.run_id
    with closing(sqlite3.connect(sink.uri.removeprefix("sqlite:///"))) as store, store:
        store.execute("DELETE FROM metrics WHERE key = 'train/loss' AND run_uuid = ?", [run])
        store.executemany(
            "INSERT INTO metrics (key, run_uuid, is_nan, timestamp, step, value)"
            " VALUES ('train/loss', ?, 0, ?, ?, ?)",
            [(run, time, *point) for time, point in enumerate(points)],
        )


@pytest.mark.parametrize("how", TAMPERED)
def test_verify_names_what_was_done_behind_its_back(sink, logs, how):
    save(logs / "job.log", lines(TEN))
    assert sink.sync(logs, verify=True).exit_status == 0
    points, message = TAMPERED[how]
    (overwrite_events if isinstance(sink, TensorBoard) else overwrite_rows)(sink, points)
    report = sink.sync(logs, verify=True)
    assert (report.exit_status, report.runs[0].verified) == (1, False)
    assert report.runs[0].reason.startswith(message)


def test_values_that_a_sink_cannot_keep_exactly_still_verify(sink, logs):
    values = ["0.1", "nan", "inf", "-inf", "1e-50", "16777217", "-0.0", "1e39"]
    rows = "".join(f"{step},{value}\n" for step, value in enumerate(values))
    save(logs / "job.csv", "step,loss\n" + rows)
    (run,) = sink.sync(logs, verify=True).runs
    assert (run.points, run.verified) == (len(values), True)
