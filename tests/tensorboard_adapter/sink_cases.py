"""Small runs and changes for the sink's tests."""

import numpy as np

from tlsync.model import Run, Series
from tlsync.record import Record
from tlsync.sink import Change


def ramp(start, stop, offset=0.5):
    steps = np.arange(start, stop)
    return Series(steps, steps + offset, 1.7e9 + steps)


def change(points, name="run", params=None, details="", **rest):
    run = Run(name, points, params or {}, start_time=1.7e9)
    return Change(run, points, Record(details=details), **rest)


def write(sink, *args, **kwargs):
    [result] = sink.write([change(*args, **kwargs)])
    if isinstance(result, Exception):
        raise result
    return result


def pairs(points):
    return {
        name: list(zip(series.steps.tolist(), series.values.tolist(), strict=True))
        for name, series in points.items()
    }
