"""What a command says when it ends: the result on stdout, and messages on stderr."""

import json
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

from tlsync.report import FileReport, Outcome, Report, RunReport
from tlsync.secrets import mask

# More lines of one kind than this are cut short. `--report` and `--json` have them all.
SHOWN = 20

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from a log must not steer the terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def short_path(uri: str) -> str:
    return uri.removeprefix(os.getcwd() + os.sep)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def warn(message: str) -> None:
    print(printable(mask(message)), file=sys.stderr)


def line_for(entry: RunReport | FileReport) -> str:
    if isinstance(entry, FileReport):
        return (
            f"{'failed' if entry.failed else 'skipped'}: {short_path(entry.path)}: {entry.reason}"
        )
    facts = [counted(entry.points_written, "point")] if entry.points_written else []
    facts += [entry.reason] if entry.reason else []
    return f"{entry.outcome:<9} {entry.name}" + (f": {'; '.join(facts)}" if facts else "")


def show(report: Report) -> None:
    quiet = (Outcome.READ, Outcome.FAILED, *(() if report.dry_run else (Outcome.UNCHANGED,)))
    lines = [line_for(run) for run in report.runs if run.outcome not in quiet]
    for line in lines if report.dry_run else cut_short(lines):
        print(printable(line), flush=True)
    show_messages(report)
    if not report.runs:
        return
    if report.counts.get(Outcome.READ):
        if not report.error:
            points = counted(sum(run.points for run in report.runs), "point")
            runs = counted(len(report.runs), "run")
            print(printable(f"Wrote {points} of {runs} to {report.destination}"))
        return
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in report.counts.items())
    print(f"Dry run, nothing written: {counts}" if report.dry_run else counts)
    if checked := [run.verified for run in report.runs if run.verified is not None]:
        print(f"Verified against their logs: {sum(checked):,} of {counted(len(checked), 'run')}")
    for line in report.view:
        print(printable(line))


def show_json(report: Report, content: dict[str, Any]) -> None:
    show_messages(report)
    print(json.dumps(content, allow_nan=False))


def show_messages(report: Report) -> None:
    runs = report.runs
    files = [file for file in report.files if file.failed or file.notable or not runs]
    files.sort(key=lambda file: (not file.failed, not file.notable))
    failed = [run for run in runs if run.outcome is Outcome.FAILED and run.reason != report.error]
    written = [run for run in runs if run.outcome is not Outcome.UNCHANGED]
    for lines in (
        [f"note: {run.name}: {note}" for run in written for note in run.notes],
        [f"note: {run.name}: {_renames(run)}" for run in written if run.renamed],
        [line_for(file) for file in files if report.error is None or file.failed],
        [f"failed: {run.name}: {run.reason}" for run in failed],
        [f"differs: {run.name}: {run.reason}" for run in runs if run.verified is False],
    ):
        for line in cut_short(lines):
            warn(line)
    for advice in _advice(report):
        warn(advice)


def _advice(report: Report) -> list[str]:
    advice = []
    if guessed := [run for run in report.runs if run.step_basis in ("estimated", "ordinal")]:
        names = ", ".join(cut_short([f"{run.name} ({run.step_basis})" for run in guessed]))
        then = "" if report.counts.get(Outcome.READ) or report.dry_run else ", with --replace,"
        advice.append(
            f"Steps are guesses in {names}. "
            f"--log-every N or --steps-per-epoch N{then} settles them."
        )
    if report.counts.get(Outcome.STALE):
        advice.append("Stale runs now read differently. --replace replaces them and keeps the old.")
    if report.counts.get(Outcome.DELETED):
        advice.append("Deleted runs stay deleted. --restore-deleted brings them back.")
    if report.error:
        advice.append(f"error: {report.error}")
    elif not report.runs:
        advice.append("No run found.")
    return advice


def _renames(run: RunReport) -> str:
    return ", ".join(cut_short([f"{old} is stored as {new}" for old, new in run.renamed.items()]))


def cut_short(lines: Sequence[str], shown: int = SHOWN) -> Sequence[str]:
    if len(lines) <= shown + 1:
        return lines
    return [*lines[:shown], f"and {len(lines) - shown:,} more (--json lists them all)"]
