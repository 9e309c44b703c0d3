"""How surely a stored run came from the same files as a run."""

from __future__ import annotations

import posixpath

import numpy as np

from tlsync.assembly.piece import leading_metric, starts_afresh
from tlsync.assembly.resumes import follows, mostly_shared
from tlsync.files.pipes import is_pipe
from tlsync.fingerprint import logs_among, open_alike
from tlsync.model import Run, Source
from tlsync.precision import agree
from tlsync.reconcile.compare import grown_parts
from tlsync.sink import Stored

# The first number of a likeness. The weakest stands only if the points turn out to agree.
OTHER_VIEW, _CARRIES_ON, _SAME_FILE = 1, 2, 3


def likeness(run: Run, stored: Stored) -> tuple[int, ...] | None:
    """How surely `stored` is `run` as an earlier sync found it. Greater is surer."""
    record = stored.record
    pairs = [
        (old, new)
        for old in logs_among(record.sources)
        for new in logs_among(run.sources)
        if not is_pipe(old.uri)
    ]
    # Checkpoints come and go, so within a run folder a file is known by its name.
    same_file = [
        (old, new)
        for old, new in pairs
        if old.uri == new.uri
        or (record.home == run.home and posixpath.basename(old.uri) == posixpath.basename(new.uri))
    ]
    scores = [
        (_SAME_FILE, old.digest == new.digest, old.uri == new.uri, old.part == new.part, old.length)
        for old, new in same_file
        if open_alike(old, new) or (record.reading != run.reading and old[:3] == new[:3])
    ]
    if scores:
        return max(scores)
    if same_file and grown_parts(run, record) is not None:
        return (_SAME_FILE,)
    if same_file and _carries_on(run, stored):
        return (_CARRIES_ON,)
    other_kinds = [pair for pair in pairs if pair[0].reader != pair[1].reader]
    if any(
        _open_nearly_alike(*pair) for pair in same_file + other_kinds * (record.home == run.home)
    ):
        return (OTHER_VIEW, 1)
    # A log whose beginning was trimmed away.
    steps = run.series[leading_metric(run)].steps
    ends = (mark.last_step for mark in record.marks.values())
    if same_file and not starts_afresh(steps) and steps[0] <= max(ends):
        return (OTHER_VIEW, 0)
    return None


def _carries_on(run: Run, stored: Stored) -> bool:
    """Whether a log was emptied by rotation and goes on where the stored run ends."""
    name, series = max(run.series.items(), key=lambda item: len(item[1]))
    mark = stored.record.marks.get(name)
    return (
        mark is not None
        and series.steps[0] > mark.last_step
        and not starts_afresh(series.steps)
        and follows(series.steps, mark.last_step, mark.last_step // mark.count)
        and mostly_shared(run.series, stored.record.marks)
    )


def _open_nearly_alike(old: Source, new: Source) -> bool:
    """As a console log and a state file do, or a table saved again with more digits."""
    count = min(len(old.opening), len(new.opening))
    ours, theirs = (np.array(source.opening[:count], dtype=float) for source in (old, new))
    return bool(agree(ours, theirs).all())
