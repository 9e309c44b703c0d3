"""A run folder's config files, as params for the runs beside them.

A config looks like any other data, so here alone the file's name decides.
"""

import re
from collections.abc import Iterator

from tlsync.errors import NotALog
from tlsync.files.file import File
from tlsync.fragment import Fragment
from tlsync.reader import Hints

# Only names that speak for the whole folder: `exp3_config.json` may be about just one of its logs.
_CONFIG = re.compile(
    r"(?:(?:adapter|all|data|exp|experiment|full|model|resolved|run|sft|train|trainer|training)[_-]?)?"
    r"(?:arg(?:ument)?s|cfg|config(?:uration|s)?|flags|(?:h|hyper[_-]?)?param(?:eter)?s|hyp|opt(?:ion)?s"
    r"|opt|settings|variant)\.(?:json|ya?ml|txt)|training_args\.bin"
)
_NOT_ABOUT_TRAINING = re.compile(r"(?:generation|(?:pre)?processor|tokenizer)_config\.json")


def sniff(file: File) -> bool:
    name = file.name.lower()
    return bool(_CONFIG.fullmatch(name) or _NOT_ABOUT_TRAINING.fullmatch(name))


def read(file: File, hints: Hints) -> Iterator[Fragment]:
    if _NOT_ABOUT_TRAINING.fullmatch(file.name.lower()):
        raise NotALog("settings for using a model, not for training it")
    from tlsync.adapters.params.configs import config_params
    from tlsync.params import MAX_PARAMS

    try:
        params = config_params(file)
    except (ValueError, OSError) as error:
        yield Fragment(notes=[f"the params in {file.name} were left out: {error}"])
        return
    if params is not None:
        full = len(params) == MAX_PARAMS
        notes = [f"only the first {MAX_PARAMS:,} params in {file.name} were read"] if full else []
        yield Fragment(params=dict(params), notes=notes)
