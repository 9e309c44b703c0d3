"""Params in an event file: the HParams plugin's, and the Trainer's text summaries."""

import json

from tlsync.adapters.tensorboard.wire import FIXED64, VARINT, Spans, descend
from tlsync.model import Param
from tlsync.params import flatten

_TRAINER_TEXTS = ("args", "model_config")


def hparams(plugin_data: Spans) -> dict[str, Param]:
    """From a HParamsPluginData, whose session_start_info maps names to google.protobuf.Value."""
    entries = descend(plugin_data, 3, 1)
    names, values = descend(entries, 1), descend(entries, 2)
    fields = values.fields()
    numbers, texts, flags = fields.get(2, FIXED64), fields.get(3), fields.get(4, VARINT)
    # The plugin has no integers.
    exact = [
        int(n) if n.is_integer() and abs(n) < 2**53 else n for n in numbers.numbers("<f8").tolist()
    ]
    by_entry: dict[int, Param] = {}
    for spans, found in (
        (numbers, exact),
        (texts, texts.texts()),
        (flags, map(bool, flags.varints())),
    ):
        by_entry.update(zip(values.owners[spans.owners].tolist(), found, strict=True))
    named = zip(names.texts(), names.owners.tolist(), strict=True)
    return flatten({name: by_entry.get(entry) for name, entry in named})


def arguments(tag: str, strings: Spans) -> dict[str, Param]:
    if tag.removesuffix("/text_summary") not in _TRAINER_TEXTS or not strings:
        return {}
    try:
        tree = json.loads(strings[-1:].texts()[0])
    except (ValueError, RecursionError):
        return {}
    return flatten(tree) if isinstance(tree, dict) else {}
