"""Numbers as they are written in text cells."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

GAPS = ("", "-", "--", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None", "No log")

_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?))"
# tensor(0.3, device='cuda:0'), np.float64(0.3), [0.3], 91.2%, 12.5s, 0.31 (0.35), 0.3 ± 0.1
_DRESSED = re.compile(
    rf"[A-Za-z][\w.]*\(\[*({_NUMBER})\]*(?:, *[a-z_]+=.*)?\)"
    rf"|\[+ *({_NUMBER}) *\]+"
    rf"|'?({_NUMBER}) ?(?:%|m?s|sec|[KMG]i?B|\({_NUMBER}\)|± ?{_NUMBER})?"
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[,'’ _]\d{3})+(?:\.\d*)?")
_SWAP_MARKS = str.maketrans(",.", ".,")
_CLOCK_FACE = re.compile(r"(?:(\d+) days?,? )?(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)")
_IN_UNITS = re.compile(r"(?=\d)(?:(\d+)d ?)?(?:(\d+)h ?)?(?:(\d+)m ?)?(?:(\d+(?:\.\d+)?)s)?")
_COUNT = re.compile(
    r"(?i:(?:epoch|step|iter|iteration|round|checkpoint)[ _-]?)?\[?(\d+)(?: ?/ ?(\d+))?\]?"
)
_LONGEST = 100


def number(cell: str, *, decimal_comma: bool = False) -> float | None:
    """The cell's value as printed. A duration is in seconds."""
    if not decimal_comma and "_" not in cell:
        with suppress(ValueError):
            return float(cell)
    cell = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if len(cell) > _LONGEST:
        return None
    if decimal_comma and ("," in cell or _GROUPED.fullmatch(cell.translate(_SWAP_MARKS))):
        cell = cell.translate(_SWAP_MARKS)
    if dressed := _DRESSED.fullmatch(cell):
        return float(dressed[dressed.lastindex or 0])
    if _GROUPED.fullmatch(cell):
        return float(re.sub(r"[^-\d.]", "", cell))
    if span := _CLOCK_FACE.fullmatch(cell) or _IN_UNITS.fullmatch(cell):
        days, hours, minutes, seconds = map(float, span.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return None


def count(cell: str) -> tuple[float, float | None] | None:
    """The count and the total in `3/10`, `epoch_3` or `2.5k`."""
    if thousands := re.fullmatch(r"(\d+(?:\.\d+)?)[kK]", cell.strip()):
        return float(f"{thousands[1]}e3"), None
    found = _COUNT.fullmatch(cell.strip())
    return (float(found[1]), float(found[2]) if found[2] else None) if found else None


def looks_cut(cell: str, earlier: Sequence[str]) -> bool:
    """Whether the last cell of a file breaks the form of the numbers above it."""
    filled = [other for other in earlier if other]
    if not filled or any(number(other, decimal_comma="," in other) is None for other in filled):
        return False
    if not cell:
        return len(filled) == len(earlier) > 1
    if number(cell, decimal_comma="," in cell) is None:
        return cell not in GAPS or cell == "-"
    if not cell[-1].isdigit():
        return cell[-1] == "." and not filled[-1].endswith(".")
    if all(other.isdigit() for other in filled):
        counts_up = all(float(a) <= float(b) for a, b in pairwise(filled))
        return counts_up and len(cell) < len(filled[-1])
    tail, *tails = (len(re.sub(r"^[-+]?\d*", "", each)) for each in (cell, *filled))
    if len(tails) >= 3 and min(tails) == max(tails):
        return tail < min(tails)
    # Python prints a float in full, so the lengths vary by a digit or two.
    return len(tails) >= 3 and tail < min(tails) - 3
