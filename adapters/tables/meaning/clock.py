"""The time of each row."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from operator import sub
from typing import NamedTuple

import numpy as np

from tlsync.adapters.tables import vocabulary as words
from tlsync.adapters.tables.table import Table
from tlsync.model import Floats, TimeBasis
from tlsync.times import from_local

# The years 2001 to 2096, in Unix seconds.
EARLIEST, LATEST = 1e9, 4e9
_NAIVE_ZERO = datetime(1970, 1, 1)
_ZERO = datetime(1970, 1, 1, tzinfo=UTC)
# 2024-05-01_13-05-59, 2024-05-01-13-05-59 and 20240501-130559, as in folder names.
_FOLDER_STYLE = re.compile(r"^(\d{4})-?(\d\d)-?(\d\d)[_-](\d\d)[-_]?(\d\d)[-_]?(\d\d)$")
_PAST_THE_HOUR = re.compile(r":([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?")
_DAY_AFTER_THE_12TH = re.compile(r"\s*(?:\d\d?[/-])?(?:1[3-9]|[23]\d)[/-]")
_LONGEST_DATE = 60


class Clock(NamedTuple):
    of_row: Floats | None
    basis: TimeBasis
    # The columns that tell the time, and so are not metrics.
    columns: list[str]
    notes: Sequence[str] = ()


def clock_of(table: Table, steps: Floats) -> Clock:
    moments = {name: _numbered(table, name) for name in table.numbers_like(words.CLOCK)}
    notes: list[str] = []
    moments |= {name: _dated(table, name, notes) for name in table.texts_like(words.CLOCK)}
    clocks = {name: times for name, times in moments.items() if times is not None}
    elapsed = [
        name
        for name in table.numbers_like(words.ELAPSED)
        if name not in clocks and _accumulates(table, name, steps)
    ]
    columns = [*clocks, *elapsed]
    if clocks:
        # A column of days may stand beside one with the time of day.
        finest = max(clocks.values(), key=lambda times: np.count_nonzero(np.diff(times) > 0))
        return Clock(finest, TimeBasis.CLOCK, columns, notes)
    if elapsed:
        return Clock(table.dense(elapsed[0]), TimeBasis.ELAPSED, columns)
    return Clock(None, TimeBasis.FILE_DATE, columns)


def _numbered(table: Table, name: str) -> Floats | None:
    values = table.dense(name)
    # A spreadsheet counts days, and 25569 is the start of 1970.
    if (
        words.key_of(name) != "time"
        and 40_000 < np.fmin.reduce(values) <= np.fmax.reduce(values) < 60_000
    ):
        return from_local(np.round((values - 25_569) * 86_400))
    return _unix(values)


def _unix(values: Floats) -> Floats | None:
    """From seconds, or milli-, micro- or nanoseconds."""
    latest = np.fmax.reduce(values)
    for per_second in (1, 1e3, 1e6, 1e9):
        if EARLIEST < latest / per_second < LATEST:
            return values if per_second == 1 else values / per_second
    return None


def _accumulates(table: Table, name: str, steps: Floats) -> bool:
    """`time` is either the time so far or what one step took, which is a metric."""
    column = table.numbers[name]
    if not np.isfinite(column.values).all():
        return False
    changes, strides = np.diff(column.values), np.diff(steps[column.rows])
    falls = np.count_nonzero((changes < 0) & (strides >= 0))
    rises = np.count_nonzero(changes > 0)
    # 12.1, 12.3, 12.4 rises by chance. Time so far would have tripled.
    if words.key_of(name) == "time" and rises < 5 and column.values[-1] < 1.3 * column.values[0]:
        return False
    moves = "elapsed" in name.lower() or 2 * rises >= np.count_nonzero(strides > 0)
    return bool(moves and 10 * falls <= rises)


def _dated(table: Table, name: str, notes: list[str]) -> Floats | None:
    column = table.texts[name]
    if _moment(column.first, day_first=False) is None:
        return None
    used, codes = np.unique(column.values, return_inverse=True)
    spellings = [column.spellings[code] for code in used.tolist()]
    # With dots the day always comes first.
    seconds = _seconds(spellings, day_first=bool(re.match(r"\s*\d\d?\.\d", column.first)))
    if re.match(r"\s*\d\d?[/-]\d", column.first):
        readings = {"month": seconds, "day": _seconds(spellings, day_first=True)}
        # From 01/02 to 02/02 is a day, not a month.
        order = min(readings, key=lambda order: _span(readings[order]))
        seconds = readings[order]
        is_settled = any(map(_DAY_AFTER_THE_12TH.match, spellings))
        if not is_settled and not np.array_equal(readings["day"], readings["month"], True):
            notes.append(
                f"{name}: {column.first.strip()[:_LONGEST_DATE]!r} was read with the {order} "
                "first; if that is wrong, write the dates as YYYY-MM-DD"
            )
    times = np.full(table.length, np.nan)
    times[column.rows] = seconds[codes]
    return _unix(times)


def _span(seconds: Floats) -> float:
    return float(np.fmax.reduce(seconds) - np.fmin.reduce(seconds))


def _seconds(spellings: Sequence[str], *, day_first: bool) -> Floats:
    moments = [_moment(spelling, day_first) or _NAIVE_ZERO for spelling in spellings]
    zeros = [_ZERO if moment.tzinfo else _NAIVE_ZERO for moment in moments]
    seconds = np.array(list(map(timedelta.total_seconds, map(sub, moments, zeros))))
    seconds[(seconds < EARLIEST) | (seconds > LATEST)] = np.nan
    naive = np.array([zero is _NAIVE_ZERO for zero in zeros])
    seconds[naive] = from_local(seconds[naive])
    return seconds


def _moment(spelling: str, day_first: bool) -> datetime | None:
    try:
        return datetime.fromisoformat(spelling)
    except ValueError:
        spelling = spelling.strip()[:_LONGEST_DATE]
    # dateutil is slow, so it is asked once for each hour.
    if past := _PAST_THE_HOUR.search(spelling):
        hour = _parsed(f"{spelling[: past.start()]}:00{spelling[past.end() :]}", day_first)
        seconds = int(past[1]) * 60 + float((past[2] or "0").replace(",", "."))
        return hour and hour + timedelta(0, seconds)
    return _parsed(_FOLDER_STYLE.sub(r"\1-\2-\3T\4:\5:\6", spelling), day_first)


@lru_cache(maxsize=256)
def _parsed(spelling: str, day_first: bool) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(spelling)
    from dateutil import parser

    with suppress(ValueError, ArithmeticError), warnings.catch_warnings(action="ignore"):
        moment: datetime = parser.parse(spelling, default=_NAIVE_ZERO, dayfirst=day_first)
        # A fixed offset is quick to work with, and one of a day or more raises here.
        offset = moment.utcoffset()
        return moment if offset is None else moment.replace(tzinfo=timezone(offset))
    return None
