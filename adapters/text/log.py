"""Reading one file, from its blocks to its fragments."""

from __future__ import annotations

from collections.abc import Iterator

from tlsync.adapters.params.printed import printed_params
from tlsync.adapters.text.edges import Edges
from tlsync.adapters.text.pattern import match_records
from tlsync.adapters.text.scan import scan
from tlsync.adapters.text.trainings.fragments import Reading
from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.model import Status
from tlsync.reader import Hints
from tlsync.status import ends_in_traceback


def read_log(file: File, hints: Hints) -> Iterator[Fragment]:
    edges = Edges()
    blocks = edges.watch(file.blocks())
    found = match_records(blocks, hints.pattern) if hints.pattern else scan(blocks)
    trainings = list(Reading(hints, file.mtime, file.live).trainings(found))
    if not trainings:
        return

    previous_end = 0
    for fragment, first_line, last_line in trainings:
        if not hints.pattern and previous_end < len(edges.head):
            fragment.params = printed_params(edges.text_between(previous_end, first_line))
        previous_end = last_line + 1
    last = trainings[-1].fragment
    if last.status is not Status.FINISHED and _died(edges.tail):
        last.status = Status.FAILED
    if edges.was_cut:
        last.notes.append("its last line was cut off mid-write, and is left out")
    yield from (training.fragment for training in trainings)


def _died(tail: bytes) -> bool:
    """Whether the log ends in a traceback, and no training went on after it."""
    if not ends_in_traceback(tail):
        return False
    after = scan([tail[tail.rfind(b"Traceback (most") :]])
    return not any(len(records) > 1 and records.has_known_metric for records in after)
