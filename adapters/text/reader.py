"""Any text log: key-value lines, tables and progress bars."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from tlsync.files.file import HEAD_BYTES, SAMPLE_WINDOWS, File
from tlsync.fragment import Fragment
from tlsync.reader import Hints

# How often one kind of record must recur. Source code and READMEs quote a few lines of a log, and
# some turn up by chance in any large text.
MIN_IN_A_DOCUMENT = 30
MIN_IN_A_LARGE_FILE = 4
MAX_LOOKS_AT_A_WORD = 2000
LAST_LINES = 12

_WORDS = (
    "loss step epoch iter acc val train test reward episode score cost mse mae err learn trl ppl "
    "batch round \\[ep auc psnr lr return fitness 损失 准确率 poca poque поха 손실 損失"
)
_NUMBER_AFTER = re.compile(
    rb"[^\n\r\d]{0,30}?[\s:=(\['\"#\x80-\xff][-+]?(?:\d|nan)[^\n\r]{0,40}|[a-z]{0,5}\d[^\n\r]{0,40}"
)
_FRACTION = re.compile(rb"\d\.\d|\de-\d|reward|episod|loss(?:[ :=]+\d+,|\r?\n *\d+[ \t]+)\d")
_ROWS_BELOW = (
    rb"[^\n]{0,300}\n(?:[-+|=: \x80-\xff]*\n)?[ |\t\x80-\xff]*\d[\d\s|/.,:e%+\x80-\xff-]{5}"
)
# YOLO's rows start with the epoch and the memory in use. Their header may be far away, or missing.
_YOLO_ROW = rb"/\d+ +[\d.]+g +\d"
_DOCUMENT = (
    rb"\n(?:```|(?:def|class) \w+[(:]|import \w[\w.]*(?: as \w+)?\n|from [\w.]+ import |#include "
    rb"|(?:import|using|package|use) [\w.:*]+;|#!/|\.\. code-block|\[tool\.|#{1,3} [A-Z][\w ]*\n\n)"
)
_NAMED_AS_A_LOG = re.compile(r"\.(?:log|out|err|o\d+)(?:\.\w+)?$", re.IGNORECASE)


def sniff(file: File) -> bool:
    sample = file.sample.lower()
    if not _FRACTION.search(sample):
        return False
    if not _NAMED_AS_A_LOG.search(file.name) and re.search(_DOCUMENT, b"\n" + file.start):
        times = min(MIN_IN_A_DOCUMENT, max(4, sample.count(b"\n") // 2))
        return _recurs(sample, times) or _heads_rows(sample, times) or _ends_in_records(sample)
    is_large = len(sample) > (SAMPLE_WINDOWS - 1) * HEAD_BYTES
    return _recurs(sample, MIN_IN_A_LARGE_FILE if is_large else 1) or _heads_rows(sample, 1)


def read(file: File, hints: Hints) -> Iterator[Fragment]:
    from tlsync.adapters.text.log import read_log

    return read_log(file, hints)


def _recurs(sample: bytes, times: int) -> bool:
    """Whether a telling word is followed so often by a number and the same text."""
    for word in _WORDS.split():
        seen: Counter[bytes] = Counter()
        for at in _ends_of(word, sample):
            found = _NUMBER_AFTER.match(sample, at)
            if found and (times == 1 or _FRACTION.search(sample, max(0, at - 60), at + 120)):
                shape = found[0].translate(None, b"0123456789 .-+e")[:8]
                seen[shape] += 1
                if seen[shape] >= times:
                    return True
    return False


def _ends_in_records(sample: bytes) -> bool:
    """Some scripts print their own source before they train."""
    end = b"\n".join(sample.rsplit(b"\n", LAST_LINES)[1:])
    return not re.search(rb"```|'''|\"\"\"|\n[#/ ]", end) and _recurs(end, LAST_LINES * 2 // 3)


def _heads_rows(sample: bytes, times: int) -> bool:
    """Whether a telling word stands so often above a row of numbers."""
    rows_below = re.compile(_ROWS_BELOW)
    return len(re.findall(_YOLO_ROW, sample)) >= times or any(
        sum(bool(rows_below.match(sample, at)) for at in _ends_of(word, sample)) >= times
        for word in _WORDS.split()
    )


def _ends_of(word: str, sample: bytes) -> Iterator[int]:
    found = re.finditer(word.encode(), sample)
    return (match.end() for match in islice(found, MAX_LOOKS_AT_A_WORD))
