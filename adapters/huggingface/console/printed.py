"""One thing that the Trainer printed: a dict, a table of results or a banner."""

import re
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tlsync.adapters.huggingface.names import result_key
from tlsync.adapters.huggingface.records import Entry, Kind
from tlsync.model import Floats
from tlsync.times import from_local


class Banner(NamedTuple):
    position: int
    # Under the names that they get as params.
    numbers: dict[str, int]
    # Unix seconds, or NaN.
    clock: float


FOREIGN = -1
TABLE = (
    rb"\*{5} (\w{1,40}) metrics \*{5}[^\n]{0,80}"
    rb"((?>(?:\n+[^\n=]{1,300} = +[^\s=]+ *(?=\n|$))+))"
)
BANNER_TOTAL = re.compile(rb"Total (?:optimization )?steps = \d")
CLOCK = re.compile(rb"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d")
CLOCK_BYTES = 19
# The keys that give the time since the start, and the unit of each.
ELAPSED_SECONDS = {
    "elapsed_time": 1,
    "elapsed_s": 1,
    "elapsed_m": 60,
    "elapsed_h": 3600,
    "elapsed_d": 86400,
}

_DECODER = msgspec.json.Decoder(list[Entry])
# `np.float64(0.5)`, `tensor(0.5, device='cuda:0')` and `nan` are Python, not JSON.
_PAIR = (
    r"'([^']++)': *(?:(?>(?:[\w.]++\(\[?)?)(-?(?:\d[\d.]*+(?:e[-+]?\d+)?|nan|inf)) *[,})\]]"
    r"|'([^']*+)')"
)
_NESTED = r"\{[^{}]*+\}|(?<=: )[\[(][^\[\]()]*+[\])]|array\(\[[^\[\]]*+\]"
_SWIFT_STEP = "global_step/max_steps"
_TABLE_VALUE = r"(\d+):(\d\d):(\d\d\.?\d*)|(-?\d+)(GF|MB)"
_BANNER_FIELDS = {
    "num_examples": rb"Num examples",
    "num_train_epochs": rb"Num Epochs",
    "per_device_train_batch_size": rb"[Bb]atch size per device",
    "total_train_batch_size": rb"Total (?:train )?batch size(?: \([^)\n]*\))?",
    "gradient_accumulation_steps": rb"Gradient [Aa]ccumulation steps",
    "total_steps": rb"Total (?:optimization )?steps",
    "trainable_parameters": rb"[Tt]rainable parameters",
}
_BANNER_BYTES = 2000


def parse_dicts(texts: list[bytes]) -> list[Entry]:
    """Most are JSON but for their quotes. From the others, the numbers are picked out."""
    joined = b",".join(texts)
    entries = _as_json(joined)
    if len(entries) != len(texts):
        entries = [(_as_json(text) or [_as_python(text)])[0] for text in texts]
    if _SWIFT_STEP.encode() in joined:
        return [_without_swift_text(e) if _SWIFT_STEP in e else e for e in entries]
    return entries


def kind_of(keys: tuple[str, ...]) -> int:
    """The `Kind` of a dict with these keys, or `FOREIGN` if it is not the Trainer's."""
    if keys[:1] == ("train_runtime",):
        # The Trainer leaves this key out of what it prints.
        return Kind.RESULT if "total_flos" in keys else Kind.SUMMARY
    if {"loss", "learning_rate", "epoch"}.issubset(keys) or keys == ("loss", "epoch"):
        return Kind.LOSS
    timed = any(key.endswith("_samples_per_second") for key in keys)
    if "epoch" not in keys:
        return Kind.RESULT if timed else FOREIGN
    if timed or keys[0].startswith("eval_"):
        return Kind.EVAL
    # The Trainer adds the epoch after what it was given.
    return FOREIGN if keys[0] == "epoch" else Kind.EXTRA


def parse_table(match: re.Match[bytes]) -> Entry:
    entry: Entry = {}
    for line in filter(None, match[2].decode(errors="replace").split("\n")):
        label, _, value = line.rpartition(" = ")
        if words := label.split():
            entry[result_key(words[-1], match[1].decode())] = _table_value(value.strip())
    return entry


def parse_banner(block: bytes, at: int) -> Banner:
    """The banner whose total is at `at`. Most fields stand above the total, a few below."""
    above, below = block[max(0, at - _BANNER_BYTES) : at], block[at : at + _BANNER_BYTES // 4]
    clock = CLOCK.search(above.rpartition(b"\n")[2])
    above = above[max(0, above.rfind(b"Num examples")) :]
    numbers = {}
    for name, label in _BANNER_FIELDS.items():
        field = re.compile(label + rb" = (\d[\d,]{0,25})")
        if found := field.search(below if name == "total_steps" else above + below):
            numbers[name] = int(found[1].replace(b",", b""))
    return Banner(at, numbers, float(unix_times(np.array([clock[0]]))[0]) if clock else np.nan)


def unix_times(stamps: NDArray[np.bytes_]) -> Floats:
    """NaN throughout if one is no date."""
    try:
        moments = stamps.astype("datetime64[s]")
    except ValueError:
        return np.full(len(stamps), np.nan)
    is_date = (stamps >= b"2000") & (stamps < b"2100")
    return from_local(np.where(is_date, moments.astype(np.float64), np.nan))


def _as_json(dicts: bytes) -> list[Entry]:
    try:
        return _DECODER.decode(b"[%b]" % dicts.replace(b"'", b'"'))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return []


def _as_python(text: bytes) -> Entry:
    inside = text[1:-1].decode(errors="replace")
    flat = re.sub(_NESTED, "None", re.sub(_NESTED, "None", inside)) + "}"
    return {key: number or string for key, number, string in re.findall(_PAIR, flat)}


def _without_swift_text(entry: Entry) -> Entry:
    """ms-swift prints `'12/94'` and `'1h 2m 40s'`."""
    entry["step"], _, entry["max_steps"] = str(entry.pop(_SWIFT_STEP)).partition("/")
    for part in str(entry.get("elapsed_time")).split():
        if (key := f"elapsed_{part[-1]}") in ELAPSED_SECONDS:
            entry[key] = part[:-1]
    return entry


def _table_value(text: str) -> str | float:
    """In the units that the Trainer logs: seconds, operations and bytes."""
    match = re.fullmatch(_TABLE_VALUE, text)
    if not match:
        return text
    if match[4]:
        return float(match[4]) * (2**30 if match[5] == "GF" else 2**20)
    return float(match[1]) * 3600 + float(match[2]) * 60 + float(match[3])
