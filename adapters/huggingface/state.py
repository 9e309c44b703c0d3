"""`trainer_state.json`: as saved, pasted from a web page, or cut off mid-write."""

import re
from collections.abc import Iterator

from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.reader import Hints

_HISTORY = re.compile(rb'"log_history"\s*:\s*\[')
_OWN_FIELD = re.compile(rb'"(?:global_step|best_metric|is_world_process_zero|step)"\s*:\s*[\w-]')


def sniff(file: File) -> bool:
    start = file.start
    return bool(_HISTORY.search(start) and _OWN_FIELD.search(start))


def read(file: File, hints: Hints) -> Iterator[Fragment]:
    from tlsync.adapters.huggingface.history import read_state

    return read_state(file)
