"""The names and values that MLflow accepts, and the nearest ones to those it does not."""

from __future__ import annotations

import os
import re
import sys
import unicodedata
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tlsync.model import Floats, Ints
from tlsync.names import unused

# MLflow stores an infinity as the largest float.
LARGEST = sys.float_info.max
POINT = np.dtype([("step", np.int64), ("value", np.float64), ("timestamp", np.int64)])
# Its columns for keys and names hold 250 characters. The rest is room for a prefix or suffix.
MAX_NAME = 230

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Limits:
    """What differs between MLflow's releases. The defaults are those since 2.22."""

    colons: bool = os.name != "nt"
    param_length: int = 6000
    tag_length: int = 8000

    @classmethod
    def of_release(cls, release: tuple[int, int]) -> Limits:
        if release >= (2, 22):
            return cls()
        return cls(colons=False, param_length=5000 if release >= (2, 9) else 500, tag_length=5000)


@lru_cache(maxsize=4096)
def key(wanted: str, limits: Limits) -> str:
    """`mAP50(B)` becomes `mAP50_B`, and `AR@100` becomes `AR_100`."""
    refused = r"[^/\w.\- :]+" if limits.colons else r"[^/\w.\- ]+"
    pieces = re.split(refused, unicodedata.normalize("NFC", wanted))
    # A key must also be a relative path in its normal form.
    steps = [step for step in "_".join(filter(None, pieces)).split("/") if step]
    path = "/".join("_" * len(step) if step in (".", "..") else step for step in steps)
    return name(re.sub(r"^\.\.", "__", path)) or "_"


def text(wanted: str) -> str:
    """PostgreSQL refuses NUL, and every store half a surrogate pair."""
    return _UNSTORABLE.sub("\ufffd", wanted)


def name(wanted: str) -> str:
    """For a run, a user or an experiment. Long names that begin alike stay distinct."""
    wanted = text(wanted)
    if len(wanted) <= MAX_NAME:
        return wanted
    return f"{wanted[: MAX_NAME - 9]}-{zlib.crc32(wanted.encode()):08x}"


def pairs(
    wanted: Mapping[str, object], kind: str, limits: Limits, notes: list[str]
) -> dict[str, str]:
    """Params or tags, as `kind` says. A long value goes on in `KEY.part2`, `KEY.part3`, ..."""
    length = limits.param_length if kind == "param" else limits.tag_length
    taken = set(wanted)
    mended = {}
    for given, raw in wanted.items():
        if (stored := key(given, limits)) != given:
            taken.add(stored := unused(stored, taken))
            notes.append(f"{kind} {given!r} is stored as {stored!r}")
        if (value := text(str(raw))) != str(raw):
            notes.append(f"{kind} {given!r} has characters that MLflow cannot store; replaced")
        mended[stored] = value[:length]
        for number, start in enumerate(range(length, len(value), length), 2):
            taken.add(part := unused(f"{stored}.part{number}", taken))
            mended[part] = value[start : start + length]
            if number == 2:
                notes.append(f"{kind} {given!r} is too long for MLflow, and goes on in {part!r}")
    return mended


def with_infinities(stored: Floats) -> Floats:
    return np.where(np.abs(stored) == LARGEST, np.copysign(np.inf, stored), stored)


def milliseconds(seconds: Floats) -> Ints:
    """MLflow refuses a time before 1970."""
    bounded: Floats = np.fmin(np.fmax(seconds, 0), 2**52)
    return np.rint(bounded * 1000).astype(np.int64)
