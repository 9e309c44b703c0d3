"""Any text log: key-value lines, tables and progress bars."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.reader import Hints

_CUES = (b"loss", b"epoch", b"step", b"iter", b"acc", b"reward", b"episode", b"val", b"train")
_RARER_CUES = (b"test", b"cost", b"mse", b"err", b"learn", b"trl:", b"ppl", b"batch", b"round")
_OTHER_SCRIPTS = ("损失".encode(), "准确率".encode())


def sniff(file: File) -> bool:
    sample = file.sample.lower()
    if not any(cue in sample for cue in (*_CUES, *_RARER_CUES, *_OTHER_SCRIPTS)):
        return False
    if not re.search(rb"\d\.\d|\de-\d", sample):
        return False
    if len(file.sample) >= file.size / 4 and not file.packed:
        return True
    from tlsync.adapters.text.log import has_records

    return has_records(file.sample)


def read(file: File, hints: Hints) -> Iterator[Fragment]:
    from tlsync.adapters.text.log import read_log

    return read_log(file, hints)
