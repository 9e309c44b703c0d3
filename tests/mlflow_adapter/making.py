"""Runs and changes to write, and MLflow's own view of the result."""

from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import sqlalchemy

from tlsync.model import Run, Series, Source
from tlsync.record import Mark, Record
from tlsync.sink import Change

START = 1_700_000_000.0


def curve(values, first=1):
    steps = np.arange(first, first + len(values))
    return Series(steps, np.array(values, float), START + steps * 1.25)


def make_run(name="base", points=3, **fields):
    defaults = {
        "series": {"train/loss": curve(1 / np.arange(1, points + 1))},
        "start_time": START,
        "end_time": START + 60,
        "sources": [Source(f"/logs/{name}.log", points, START, "text")],
    }
    return Run(name, **(defaults | fields))


def change_for(run, target=None, replaces=()):
    """What the core would plan: the points that `target`'s record does not have yet."""
    marks = {key: Mark(key, len(one), 0, 0.0, 0, 0) for key, one in run.series.items()}
    written = {key: mark.count for key, mark in target.record.marks.items()} if target else {}
    points = {key: one[written.get(key, 0) :] for key, one in run.series.items()}
    record = Record(status=run.status, sources=run.sources, marks=marks)
    return Change(run, points, record, target, replaces)


def write(sink, run, **how):
    (result,) = sink.write([change_for(run, **how)])
    if isinstance(result, Exception):
        raise result
    return result


def finish(sink, run, stored, replaces):
    """Completes a half-written run as the core does, from what `read` finds."""
    there = sink.read(stored)
    missing = {
        key: one[~np.isin(one.steps, there[key].steps)] if key in there else one
        for key, one in run.series.items()
    }
    return sink.write([replace(change_for(run, stored, replaces), points=missing)])[0]


def assert_holds(sink, stored, run):
    for found in (sink.read(stored), sink.read_as_viewer(stored)):
        assert found.keys() == run.series.keys()
        for key, one in run.series.items():
            np.testing.assert_array_equal(found[key].steps, one.steps)
            np.testing.assert_array_equal(found[key].values, one.values)
            np.testing.assert_array_equal(found[key].times, one.times)


@contextmanager
def database(uri):
    """Yields a function that runs SQL and returns the rows, if any."""
    engine = sqlalchemy.create_engine(
        uri, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT"
    )

    def run(sql):
        result = connection.execute(sqlalchemy.text(sql))
        return result.mappings().all() if result.returns_rows else None

    with closing(engine.connect()) as connection:
        yield run


def make_unfamiliar(uri):
    """With a column that tlsync does not know, a SQL store is written through MLflow's client."""
    with database(uri) as run:
        run("ALTER TABLE latest_metrics ADD COLUMN remark TEXT")
    return uri
