"""Metric names: one spelling for what every framework spells its own way."""

import re
from collections.abc import Container
from functools import lru_cache

SPLITS = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("eval", "evaluation", "val", "vali", "valid", "validation", "dev"), "eval"),
    **dict.fromkeys(("test", "testing"), "test"),
}
SYNONYMS = {"lr": "learning_rate", "learningrate": "learning_rate", "acc": "accuracy"}

_SPLIT_IN_CAMEL_CASE = re.compile(rf"^((?i:{'|'.join(SPLITS)}))(?=[A-Z][a-z])")
_SEPARATORS = re.compile(r"([\s_/]+|[.-](?!\d)\s*)")
_PERCENT = re.compile(r"(?<=\w) ?[(\[]%[)\]]$")
# mAP, mIoU, AP50, AR@100 and recall(B) are known by their letter case.
_KEEPS_ITS_CASE = re.compile(r"mA[PR]|IoU|^[a-z]+\([A-Z]\)$|^A[PR](?![A-Za-z]{2})")


@lru_cache(maxsize=4096)
def canonical(key: str, split: str | None = None) -> str:
    """`Val Acc` is `eval/accuracy`, and `lr` is `train/learning_rate`.

    `split` is what the line or block says ("train", "eval" or "test"). A split word in the key
    itself outranks it.
    """
    pieces = _SEPARATORS.split(_SPLIT_IN_CAMEL_CASE.sub(r"\1_", _PERCENT.sub("", key.strip())))
    name, own_split = "", None
    joint = ""
    for word, separator in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        if own_split is None and word.lower() in SPLITS:
            own_split = SPLITS[word.lower()]
        elif word:
            name += joint + (word if _KEEPS_ITS_CASE.search(word) else word.lower())
            joint = "/" if "/" in separator else "_"
    group, slash, leaf = name.rpartition("/")
    name = group + slash + SYNONYMS.get(leaf, leaf)
    return f"{own_split or split or 'train'}/{name or 'value'}"


def split_of(key: str) -> str | None:
    """The split that a key or a line's words name, if any."""
    words = re.findall(r"[a-z]+", _SPLIT_IN_CAMEL_CASE.sub(r"\1_", key).lower())
    return next((SPLITS[word] for word in words if word in SPLITS), None)


def unused(name: str, taken: Container[str], joint: str = "_") -> str:
    """`name`, or the first of `name_2`, `name_3`, ... that is free."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}{joint}{number}"
    return candidate
