"""Wall times, from timestamps or from the time that has passed."""

from __future__ import annotations

import time

import numpy as np

from tlsync.adapters.text.layout import Role, Style
from tlsync.adapters.text.records import Records, first_of_each
from tlsync.model import Floats, Ints, TimeBasis
from tlsync.times import from_local

DAY = 86_400


class Clock:
    """The times of one attempt's records."""

    def __init__(self, groups: list[Records], main: Records, file_date: float) -> None:
        stamped = dict.fromkeys(g for g in (main, *groups) if g.metrics or g is main)
        self._times = {g: _stamps(g, file_date) for g in stamped if _mostly_dated(g)}
        self._subsets: dict[tuple[Records, int], Floats] = {}
        self.basis = TimeBasis.CLOCK if self._times else TimeBasis.FILE_DATE
        if not self._times and (elapsed := _elapsed(main)) is not None:
            self._times, self.basis = {main: elapsed}, TimeBasis.ELAPSED

    def of(self, records: Records, rows: Ints | None = None) -> Floats | None:
        times = self._times.get(records)
        if times is None or rows is None:
            return times
        # Columns of the same rows share their times.
        if (key := (records, id(rows))) not in self._subsets:
            self._subsets[key] = times[rows]
        return self._subsets[key]


def _mostly_dated(records: Records) -> bool:
    dates = records.numbers.get(Role.DATE)
    return dates is not None and 2 * int(np.count_nonzero(dates > 0)) >= len(dates)


def _stamps(records: Records, file_date: float) -> Floats:
    dates = records.numbers[Role.DATE]
    turns = first_of_each(dates).nonzero()[0]
    days = _days(dates[turns], file_date).repeat(np.diff(turns, append=len(dates)))
    naive = days * DAY + _times_of_day(records)
    naive[~((naive >= 0) & (naive < 2**33))] = np.nan
    zones = records.numbers.get(Role.ZONE)
    return from_local(naive) if zones is None else naive - zones


def _times_of_day(records: Records) -> Floats:
    times = records.column(Role.TIME_OF_DAY)
    halves = records.numbers.get(Role.HALF_DAY)
    if halves is None:
        return times
    return np.where(np.isnan(halves), times, times % (DAY / 2) + halves)


def _days(dates: Floats, file_date: float) -> Floats:
    """Days since 1970. A date without a year is the last such before the file's own."""
    valid = (dates > 100) & (dates < 1e8)
    year, month_day = np.divmod(np.where(valid, dates, 101).astype(np.int64), 10_000)
    written = time.gmtime(max(file_date, 0) + DAY)
    implied = written.tm_year - (month_day > written.tm_mon * 100 + written.tm_mday)
    year = np.where(year == 0, implied, np.where(year < 100, year + 2000, year))
    month, day = np.divmod(month_day, 100)
    first_days = ((year - 1970) * 12 + month - 1).astype("datetime64[M]").astype("datetime64[D]")
    valid &= (month <= 12) & (day <= 31)
    return np.where(valid, first_days.astype(np.int64) + day - 1, np.nan)


def _elapsed(records: Records) -> Floats | None:
    if Role.TIME_OF_DAY in records.numbers and np.isfinite(clock := _times_of_day(records)).all():
        midnights = np.cumsum(np.diff(clock, prepend=clock[0]) < -DAY / 24)
        return clock - float(clock[0]) + midnights * float(DAY)
    times = records.numbers.get(Role.ELAPSED)
    if times is None or not ((times >= 0) & (times < 1e9)).all():
        return None
    # A bar times its own epoch, and so does any `elapsed` that is not always rising.
    if records.form.style is Style.BAR or (times[1:] < times[:-1]).any():
        return np.cumsum(times)
    return times
