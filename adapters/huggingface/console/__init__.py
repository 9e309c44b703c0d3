"""What the Trainer, or a library built on it, printed while it trained."""

import re
from collections.abc import Iterable

from tlsync.files.file import HEAD_BYTES, SAMPLE_WINDOWS, File
from tlsync.fragment import Fragment
from tlsync.reader import Hints

# A script's own dicts count epochs in whole numbers, or carry their own step.
_TRAINER_DICT = re.compile(
    rb"\{'(?:train_runtime': "
    rb"|loss': (?![^{}\n]*'(?:step|iter|iteration|batch)': )"
    rb"(?=[^{}\n]*'learning_rate': )[^{}\n]*'epoch': (?:'|\d+\.)"
    rb"|loss': [^{},\n]+, 'epoch': '?\d+\.\d*[1-9]'?\}"
    rb"|eval_(?=[^{}\n]*_runtime': )[^{}\n]*'epoch': )"
)
# A sample of a long log can miss every dict, but then it shows the bar or the banner.
_BANNER = b"Total optimization steps"


def sniff(file: File) -> bool:
    sample = file.sample
    if _TRAINER_DICT.search(sample):
        return True
    is_partial = file.packed or file.size > SAMPLE_WINDOWS * HEAD_BYTES
    return is_partial and bool(_BANNER in sample or b"it/s]" in sample or b"s/it]" in sample)


def read(file: File, hints: Hints) -> Iterable[Fragment]:
    if not any(map(_TRAINER_DICT.search, file.blocks())):
        return ()
    from tlsync.adapters.huggingface.console.trainings import read_trainings

    return read_trainings(file, hints)
