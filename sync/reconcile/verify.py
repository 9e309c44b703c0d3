"""`--verify`: the destination, read with its own reader, against the log."""

from tlsync.model import Run
from tlsync.reconcile.compare import difference, has_lost_points
from tlsync.sink import Sink, Stored


def first_difference(run: Run, stored: Stored, sink: Sink) -> str | None:
    held = sink.read_as_viewer(stored)
    found = difference(run, stored.record, held, single_precision=sink.single_precision)
    missing = (f"{name} at step {one.steps[0]} is not there" for name, one in found.missing.items())
    surplus = None if has_lost_points(run, stored.record) else found.surplus
    return found.conflict or next(missing, surplus)
