"""Event files made with TensorBoard's own messages and record writer."""

import io

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

import tlsync

START = 1_700_000_000


def event(step, *values):
    return Event(step=step, summary=Summary(value=values))


def scalars(step, values):
    return event(step, *(Summary.Value(tag=tag, simple_value=values[tag]) for tag in values))


def curve(tag, steps, offset=0.5):
    return [scalars(step, {tag: step + offset}) for step in steps]


def restart(step):
    return Event(step=step, session_log=SessionLog(status=SessionLog.START))


def framed(payloads):
    stream = io.BytesIO()
    for payload in payloads:
        RecordWriter(stream).write(payload)
    return stream.getvalue()


def encoded(events, at=0):
    """A second between events, from `at` seconds after START."""
    events = [Event(file_version="brain.Event:2"), *events]
    for index, one in enumerate(events):
        one.wall_time = START + at + index
    return framed(one.SerializeToString() for one in events)


def save(directory, events, at=0, host="host"):
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"events.out.tfevents.{START + at}.{host}"
    path.write_bytes(encoded(events, at))
    return path


def runs_in(path, **options):
    return list(tlsync.read(str(path), **options))


def steps(run):
    return {tag: series.steps.tolist() for tag, series in run.series.items()}
