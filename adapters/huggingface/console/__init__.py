"""What the Trainer, or a library built on it, printed while it trained."""

import re
from collections.abc import Iterable

from tlsync.adapters.huggingface.phrases import holds
from tlsync.files.file import HEAD_BYTES, SAMPLE_WINDOWS, File
from tlsync.fragment import Fragment
from tlsync.reader import Hints

# A script's own dicts count epochs in whole numbers, or carry their own step.
_TRAINER_DICT = (
    rb"\{ *'(?:train_runtime':"
    rb"|loss':(?![^{}]*'(?:step|iter|iteration|batch)':)"
    rb"(?=[^{}]*'learning_rate':)[^{}]*'epoch': *(?:'|\d+\.)"
    rb"|loss':[^{},]+, *'epoch': *'?\d+\.\d*[1-9]'? *\}"
    rb"|eval_(?=[^{}]*_runtime':)[^{}]*'epoch':)"
)
# A sample of a long log can miss every dict, but then it shows the bar or the banner.
_BAR_OR_BANNER = (b"it/s]", b"s/it]", b"Total optimization steps")


def sniff(file: File) -> bool:
    sample = file.sample
    if _shows_a_dict(sample):
        return True
    is_partial = file.packed or file.size > SAMPLE_WINDOWS * HEAD_BYTES
    return is_partial and any(holds(sample, sign) for sign in _BAR_OR_BANNER)


def read(file: File, hints: Hints) -> Iterable[Fragment]:
    if not any(map(_shows_a_dict, file.blocks())):
        return ()
    from tlsync.adapters.huggingface.console.trainings import read_trainings

    return read_trainings(file, hints)


def _shows_a_dict(text: bytes) -> bool:
    """On one line, or wrapped over several."""
    is_possible = b"{" in text and (holds(text, b"'epoch'") or holds(text, b"'train_runtime'"))
    return is_possible and bool(re.search(_TRAINER_DICT, text.replace(b"\n", b"")))
