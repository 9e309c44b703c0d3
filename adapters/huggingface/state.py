"""`trainer_state.json`: as saved, pasted from a web page, or cut off mid-write."""

import re
from collections.abc import Iterator

from tlsync.adapters.huggingface.phrases import holds
from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.reader import Hints

HISTORY = rb'"log_history"\s*:\s*\['
_OWN_FIELD = rb'"(?:global_step|best_metric|is_world_process_zero|step)"\s*:\s*[\w-]'
# ms-swift ends its JSON Lines with a copy of the history.
_JSON_LINE = rb'(?m)^\{".*\}\n'


def sniff(file: File) -> bool:
    # A page may list a hundred thousand line numbers above the state.
    sample = file.sample
    if holds(sample, b'"log_history"') and (history := re.search(HISTORY, sample)):
        above = sample[: history.start()]
        return bool(re.search(_OWN_FIELD, sample)) and not re.search(_JSON_LINE, above)
    # The fields above the history are flat, so a state that stops among them closes no brace.
    return file.name == "trainer_state.json" and sample.startswith(b"{") and b"}" not in sample


def read(file: File, hints: Hints) -> Iterator[Fragment]:
    from tlsync.adapters.huggingface.history import read_state

    return read_state(file)
