"""`tlsync inspect`: a table of the runs found, or all about the only one."""

from __future__ import annotations

import math
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import tlsync
from tlsync.assembly.piece import leading_metric
from tlsync.cli import summary
from tlsync.cli.summary import counted, printable, short_path
from tlsync.model import Param, TimeBasis
from tlsync.overview import Overview, Point, number
from tlsync.report import Report, RunReport

_TIMES = {
    TimeBasis.CLOCK: "from the log's timestamps",
    TimeBasis.ELAPSED: "from elapsed times, ending at the file's date",
    TimeBasis.FILE_DATE: "the file's date; the log has no times",
}
_FILES_A_REASON = 5


@dataclass
class Details:
    """What `inspect` keeps of a run, which is not its points."""

    metrics: dict[str, Overview]
    lead: str
    params: dict[str, Param]
    tags: dict[str, str]
    start_time: float
    end_time: float


@dataclass
class Inspection:
    report: Report = field(default_factory=Report)
    details: list[Details] = field(default_factory=list)

    def read(self, paths: Sequence[str], **options: Any) -> Report:
        for run in tlsync.read(paths, report=self.report, **options):
            metrics = {name: Overview.of(name, series) for name, series in run.series.items()}
            times = run.start_time, run.end_time
            self.details.append(Details(metrics, leading_metric(run), run.params, run.tags, *times))
        return self.report

    def to_dict(self, report: Report) -> dict[str, Any]:
        content = report.to_dict()
        for entry, details in zip(content["runs"], self.details, strict=True):
            entry["series"] = {
                name: {"count": view.count}
                | {end: _json_point(getattr(view, end)) for end in ("first", "last", "best")}
                for name, view in details.metrics.items()
            }
            entry["params"] = {key: _json_value(value) for key, value in details.params.items()}
            entry |= {key: getattr(details, key) for key in ("tags", "start_time", "end_time")}
        return dict(content)

    def show(self, report: Report) -> None:
        if len(report.runs) == 1:
            _show_run(report.runs[0], self.details[0])
        elif report.runs:
            _show_runs(report.runs, self.details)
        if report.runs:
            _show_skipped(report)
        print(end="", flush=True)
        summary.show_messages(report)


def _show_runs(runs: Sequence[RunReport], details: Sequence[Details]) -> None:
    rows = [
        (
            run.name,
            run.readers[0].removeprefix("trainer-") + "+" * (len(run.readers) > 1),
            f"{run.first_step}..{run.last_step}",
            run.step_basis,
            run.status,
            one.metrics[one.lead].plot,
        )
        for run, one in zip(runs, details, strict=True)
    ]
    _table(("run", "format", "steps", "known as", "status", "loss"), rows, right={2})
    points = counted(sum(run.points for run in runs), "point")
    print(f"\n{counted(len(runs), 'run')}, {points}. Inspect one run's path to see all about it.")


def _show_run(run: RunReport, details: Details) -> None:
    start, end = (_date(moment) for moment in (details.start_time, details.end_time))
    print(printable(run.name))
    _field("status", run.status)
    _field(
        "steps", f"{run.first_step}..{run.last_step}, {run.step_basis}: {run.evidence}".rstrip(": ")
    )
    span = start if start == end else f"{start} to {end}"
    _field("times", f"{span} ({_TIMES[TimeBasis(run.time_basis or '')]})")
    _field("format", ", ".join(run.readers))
    for index, source in enumerate(summary.cut_short(run.sources)):
        print(printable(f"  {'' if index else 'files':<7} {short_path(source)}"))
    print()
    rows = [
        (name, f"{view.count:,}", *map(_value, (view.first, view.last, view.best)), view.plot)
        for name, view in details.metrics.items()
    ]
    _table(("metric", "points", "first", "last", "best", ""), rows, right={1, 2, 3, 4})
    for title, entries in (("params", details.params), ("tags", details.tags)):
        if entries:
            print()
            shown = (f"{key}={textwrap.shorten(str(value), 200)}" for key, value in entries.items())
            _field(title, ", ".join(shown))


def _show_skipped(report: Report) -> None:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for file in report.files:
        if not file.failed and not file.notable:
            by_reason[file.reason].append(short_path(file.path))
    for reason, paths in by_reason.items():
        print()
        print(textwrap.fill(printable(f"Skipped: {reason}"), _width(), subsequent_indent="  "))
        for path in summary.cut_short(paths, _FILES_A_REASON):
            print(printable(f"  {path}"))


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Container[int]) -> None:
    """A name too long for its column gets a line of its own, so that none is cut."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    widths[0] = min(widths[0], max(8, _width() - sum(widths[1:]) - 2 * (len(widths) - 1)))
    for row in cells:
        if len(row[0]) > widths[0]:
            print(row[0])
            row[0] = ""
        padded = (
            cell.rjust(width) if index in right else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(padded).rstrip())


def _field(title: str, text: str) -> None:
    line = printable(f"  {title:<7} {text}")
    print(textwrap.fill(line, _width(), subsequent_indent=" " * 10, break_on_hyphens=False))


def _width() -> int:
    return shutil.get_terminal_size().columns


def _date(moment: float) -> str:
    return datetime.fromtimestamp(moment).strftime("%Y-%m-%d %H:%M:%S")


def _value(point: Point | None) -> str:
    return number(point[1]) if point else ""


def _json_point(point: Point | None) -> list[Param] | None:
    return [point[0], _json_value(point[1])] if point else None


def _json_value(value: Param) -> Param:
    """JSON has no NaN or Infinity."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
