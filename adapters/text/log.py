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
    if last.status is Status.FAILED and b"Traceback" in edges.tail:
        last.status = Status.FAILED if ends_in_traceback(edges.tail) else None
    if edges.was_cut:
        last.notes.append("its last line was cut off mid-write, and is left out")
    yield from (training.fragment for training in trainings)
