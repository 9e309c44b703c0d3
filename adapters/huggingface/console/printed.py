"""One thing that the Trainer printed: a dict, a table of results or a banner."""

import re
from typing import NamedTuple

import msgspec
import numpy as np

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


def _braced(inner: bytes) -> bytes:
    return rb"(?:[^{}\n]++" + (rb"|\{" + inner + rb"\}" if inner else b"") + rb")*+"


DICT = re.compile(rb"\{'" + _braced(_braced(_braced(b""))) + rb"\}")
TABLE = re.compile(
    rb"\*{5} (\w{1,40}) metrics \*{5}[^\n]{0,80}((?:\n+[^\n=]{1,300} = +[^\s=]+ *(?=\n|$))++)"
)
BANNER_TOTAL = re.compile(rb"Total (?:optimization )?steps = \d")
CLOCK = re.compile(rb"20\d\d-[01]\d-[0-3]\d[ T][0-2]\d:[0-5]\d:[0-5]\d")

_DECODER = msgspec.json.Decoder(Entry)
# `np.float64(0.5)`, `tensor(0.5, device='cuda:0')` and `nan` are Python, not JSON.
_PAIR = re.compile(
    r"'([^']++)': (?:[\w.]++\(\[?)?+'?(-?(?:\d[\d.]*+(?:e[-+]?\d+)?|nan|inf))'?(?=[,})\]])"
    r"|'([^']++)': '([^']*+)'"
)
_NESTED = re.compile(r"\{[^{}]*+\}|(?<=: )[\[(][^\[\]()]*+[\])]|array\(\[[^\]]*+\]")
_SWIFT_STEP = "global_step/max_steps"
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_TABLE_VALUE = re.compile(r"(\d+):(\d\d):(\d\d\.?\d*)|(-?\d+)(GF|MB)")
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


def parse_dict(printed: bytes) -> Entry:
    try:
        entry = _DECODER.decode(printed.replace(b"'", b'"'))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        inside = printed[1:-1].decode(errors="replace")
        flat = _NESTED.sub("None", _NESTED.sub("None", inside)) + "}"
        entry = {a or c: b or d for a, b, c, d in _PAIR.findall(flat)}
    return _without_swift_text(entry) if _SWIFT_STEP in entry else entry


def kind_of(entry: Entry) -> Kind | None:
    """None for a dict that is not the Trainer's."""
    first = next(iter(entry), "")
    if first == "train_runtime":
        # The Trainer leaves this key out of what it prints.
        return Kind.RESULT if "total_flos" in entry else Kind.SUMMARY
    if "learning_rate" in entry and "loss" in entry and "epoch" in entry:
        return Kind.LOSS
    timed = any(key.endswith("_samples_per_second") for key in entry)
    if "epoch" not in entry:
        return Kind.RESULT if timed else None
    if timed or first.startswith("eval_"):
        return Kind.EVAL
    # The Trainer adds the epoch after what it was given.
    return None if first == "epoch" else Kind.EXTRA


def parse_table(match: re.Match[bytes]) -> Entry:
    entry: Entry = {}
    for line in filter(None, match[2].decode(errors="replace").split("\n")):
        label, _, value = line.rpartition(" = ")
        if words := label.split():
            entry[result_key(words[-1], match[1].decode())] = _table_value(value.strip())
    return entry


def parse_banner(block: bytes, at: int, position: int) -> Banner:
    """The banner whose total is at `at`. Most fields stand above the total, a few below."""
    above, below = block[max(0, at - _BANNER_BYTES) : at], block[at : at + _BANNER_BYTES // 4]
    above = above[max(0, above.rfind(b"Num examples")) :]
    numbers = {}
    for name, label in _BANNER_FIELDS.items():
        field = re.compile(label + rb" = (\d[\d,]{0,25})")
        if found := field.search(below if name == "total_steps" else above + below):
            numbers[name] = int(found[1].replace(b",", b""))
    clock = CLOCK.search(block, block.rfind(b"\n", 0, at) + 1, at)
    return Banner(position, numbers, float(unix_times([clock[0] if clock else b"NaT"])[0]))


def unix_times(stamps: list[bytes]) -> Floats:
    """NaN for `NaT`, and throughout if one is no date."""
    try:
        moments = np.array(stamps, "S19").astype("datetime64[s]")
    except ValueError:
        return np.full(len(stamps), np.nan)
    return from_local(np.where(np.isnat(moments), np.nan, moments.astype(np.int64)))


def _without_swift_text(entry: Entry) -> Entry:
    """ms-swift prints `'12/94'` and `'1h 2m 40s'`."""
    entry["step"], _, entry["max_steps"] = str(entry.pop(_SWIFT_STEP)).partition("/")
    if parts := re.findall(r"\b(\d{1,9})([dhms])", str(entry.get("elapsed_time"))):
        entry["elapsed_time"] = sum(int(amount) * _SECONDS[unit] for amount, unit in parts)
    entry.pop("percentage", None)
    entry.pop("remaining_time", None)
    return entry


def _table_value(text: str) -> str | float:
    """In the units that the Trainer logs: seconds, operations and bytes."""
    match = _TABLE_VALUE.fullmatch(text)
    if not match:
        return text
    if match[4]:
        return float(match[4]) * (2**30 if match[5] == "GF" else 2**20)
    return float(match[1]) * 3600 + float(match[2]) * 60 + float(match[3])
