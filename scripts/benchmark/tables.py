"""The results as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from benchmark.inputs import INPUTS, MANY_RUNS, POINTS_A_RUN
from benchmark.interfaces import INTERFACES, OURS
from benchmark.targets import MAX_SLOWDOWN, MILLION, TARGETS, Cell, Result, Target

Results = Mapping[Cell, Result]

# Which peer does the work of which interface.
RIVALS = {"read": "script", "to-tensorboard": "tuff-bird"}


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)]
    return f"### {title}\n\n{''.join(lines)}\n" if len(lines) > 2 else ""


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def matrix(results: Results, size: int, *, cpu: bool) -> str:
    def shown(cell: Cell) -> str:
        if not (result := results.get(cell)):
            return ""
        text = f"{result.seconds:.2f} s, {result.peak_bytes / 1e6:,.0f} MB"
        rival = results.get(cell._replace(interface=RIVALS.get(cell.interface, "")))
        return text + (f" ({rival.seconds / result.seconds:.1f}x)" if rival else "")

    here = {cell.input: result for cell, result in results.items() if cell.size == size}
    used = {cell.interface for cell in results if cell.size == size}
    columns = [name for name in INTERFACES if name in used]
    rows = (
        [name, figure(here[name].input_bytes / 1e6), *(shown(Cell(name, c, size)) for c in columns)]
        for name in INPUTS
        if name in here
    )
    title = f"{size:,} points: {'CPU ' if cpu else ''}time, peak memory (speed against its peer)"
    return table(title, ["input", "MB", *columns], rows)


def target_rows(results: Results) -> Iterator[list[str]]:
    for target in TARGETS:
        if all(cell in results for cell in target.cells):
            found = target.figure(*(results[cell] for cell in target.cells))
            bounds = (_against(target, found, bound) for bound in (target.must, target.aim))
            yield [target.work, figure(found) + target.unit, *bounds]


def _against(target: Target, found: float, bound: float | None) -> str:
    if bound is None:
        return ""
    verdict = "met" if target.reaches(found, bound) else "**missed**"
    return f"{'under ' * target.at_most}{figure(bound)}{target.unit}: {verdict}"


def slow_rows(results: Results) -> Iterator[list[str]]:
    """Cells far slower a point than the best input. At small sizes all the time is start-up."""
    for cell, result in results.items():
        if cell.interface not in OURS or cell.interface == "watch" or cell.size < MILLION:
            continue
        alike = [other for other in results if other[1:] == cell[1:]]
        best = min(alike, key=lambda other: results[other].seconds / results[other].points)
        points = result.points / results[best].points
        slower = result.seconds / results[best].seconds / points
        larger = result.input_bytes / results[best].input_bytes / points
        if slower > MAX_SLOWDOWN:
            verdict = "met" if larger >= slower else "**missed**"
            if cell.input in MANY_RUNS:
                verdict = (
                    f"none: {figure(1000 * result.seconds * POINTS_A_RUN / cell.size)} ms a run"
                )
            figures = f"{figure(slower)}x", f"{figure(larger)}x"
            yield [cell.input, cell.interface, f"{cell.size:,}", best.input, *figures, verdict]


def report(results: Results, wrong: Mapping[Cell, str], *, cpu: bool) -> str:
    sizes = sorted({cell.size for cell in results})
    slow_header = ["input", "interface", "points", "best input", "slower", "larger", "limit"]
    slow = table(f"Over {MAX_SLOWDOWN}x slower a point", slow_header, slow_rows(results))
    if not slow and any(size >= MILLION for size in sizes):
        slow = f"No cell is over {MAX_SLOWDOWN}x slower a point than the best input.\n\n"
    failures = (
        [cell.input, cell.interface, f"{cell.size:,}", " ".join(reason.split())]
        for cell, reason in wrong.items()
    )
    return "".join(
        [
            *(matrix(results, size, cpu=cpu) for size in sizes),
            table("Targets", ["work", "measured", "must", "aim"], target_rows(results)),
            slow,
            table("Wrong", ["input", "interface", "points", "how"], failures),
        ]
    )
