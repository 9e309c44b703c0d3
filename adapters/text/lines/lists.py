"""Names and values that are listed apart, as in `loss/acc: 0.3/0.9` or `train/val loss 0.3/0.4`."""

import re

from tlsync.adapters.text.lines.line import NUMBER, pattern
from tlsync.adapters.text.lines.pairs import label_in
from tlsync.adapters.text.vocabulary import is_metric
from tlsync.names import SPLITS

_SEVERAL_VALUES = pattern(r"#%? ?[,/] ?#")
_NAME = r"(?<![\w#@])[a-z][\w#@-]{0,40}"
_VALUES = r"(?: ?[:=])? ?[(\[]?(?P<values>#%?(?: ?[,/] ?#%?){1,7})[)\]]?"
_NAMES = rf"[(\[]?(?P<names>{_NAME}(?: ?[,/] ?{_NAME}){{1,7}})[)\]]?"
_SPLITS = r"[(\[]?\b(?P<splits>train\w*(?: ?[,/] ?(?:e?val\w*|dev|test)){1,2})[)\]]?"
_ONE_SPLIT = rf"(?P<split>\b(?:{'|'.join(SPLITS)}) )?"
_IS_COUNTER = pattern("ep|it|step|batch|round")
_JOINT = re.compile(r" ?[,/] ?")


def paired(text: str) -> str:
    """`text` with each listed value behind its own name."""
    if not _SEVERAL_VALUES.search(text):
        return text
    if listed := pattern(rf"{_SPLITS}(?=[ :=])").search(text):
        return _by_split(text, listed)
    return pattern(_ONE_SPLIT + _NAMES + _VALUES).sub(_by_name, text)


def _by_split(text: str, listed: re.Match[str]) -> str:
    """The splits are named once, and hold for every list of as many values."""
    splits = _JOINT.split(listed["splits"])

    def spread(match: re.Match[str]) -> str:
        values = NUMBER.findall(match["values"])
        if len(values) != len(splits) or _IS_COUNTER.match(match["name"]):
            return match[0]
        pairs = zip(splits, values, strict=True)
        return "".join(f"| {split} {match['name']}: {value} " for split, value in pairs)

    rest = text.replace(f" {listed[0]}", "").removeprefix(listed[0])
    result = pattern(rf"(?P<name>{_NAME}){_VALUES}").sub(spread, rest)
    return text if result == rest else result


def _by_name(match: re.Match[str]) -> str:
    names, values = _JOINT.split(match["names"]), NUMBER.findall(match["values"])
    is_list = len(names) == len(values) and not any(name.lower() in SPLITS for name in names)
    # In `Evaluating perplexity, Epoch 3/16` both numbers are the epoch's.
    has_metric = any(is_metric(NUMBER.sub("1", name)) for name in names)
    has_metric &= not label_in(names[-1]).is_epoch
    if not (is_list and (has_metric or all(map(_IS_COUNTER.match, names)))):
        return match[0]
    pairs = zip(names, values, strict=True)
    return "".join(f"| {match['split'] or ''}{name}: {value} " for name, value in pairs)
