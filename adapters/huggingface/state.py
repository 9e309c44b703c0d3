"""`trainer_state.json`: as saved, pasted from a web page, or cut off mid-write."""

import re
from collections.abc import Iterator

from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.reader import Hints

HISTORY = re.compile(rb'"log_history"\s*:\s*\[')
_OWN_FIELD = re.compile(rb'"(?:global_step|best_metric|is_world_process_zero|step)"\s*:\s*[\w-]')
# ms-swift ends its JSON Lines with a copy of the history.
_JSON_LINE = re.compile(rb'^\{".*\}\n', re.MULTILINE)
# The fields above the history are flat, so a state that stops among them closes no brace.
_CUT_EARLY = re.compile(rb"\{[^}]*")


def sniff(file: File) -> bool:
    # A page may list a hundred thousand line numbers above the state.
    sample = file.sample
    if history := HISTORY.search(sample):
        return bool(_OWN_FIELD.search(sample)) and not _JSON_LINE.search(sample, 0, history.start())
    return file.name == "trainer_state.json" and bool(_CUT_EARLY.fullmatch(sample))


def read(file: File, hints: Hints) -> Iterator[Fragment]:
    from tlsync.adapters.huggingface.history import read_state

    return read_state(file)
