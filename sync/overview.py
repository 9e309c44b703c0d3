"""A series at a glance, for `inspect` and for notebooks."""

from __future__ import annotations

import re
from dataclasses import dataclass
from html import escape

import numpy as np

from tlsync.model import Floats, Run, Series

PLOT_WIDTH = 12

_BLOCKS = "▁▂▃▄▅▆▇█"
_LOWER_IS_BETTER = re.compile(
    r"loss|err|perplexity|ppl|(?<![a-z])(?:[wc]er|mae|r?mse|nll|bp[bc])\b"
)
_HIGHER_IS_BETTER = re.compile(
    r"acc|f1|auc|bleu|rouge|precision|recall|reward|rew_|return|score|iou|dice|psnr|ssim|top-?\d"
    r"|(?<![a-z])m?a[pr](?![a-z])"
)

Point = tuple[int, float]


@dataclass(frozen=True)
class Overview:
    count: int
    first: Point
    last: Point
    # None for a metric such as the learning rate, of which no value is the best.
    best: Point | None
    plot: str

    @classmethod
    def of(cls, name: str, series: Series) -> Overview:
        def point(index: int) -> Point:
            return int(series.steps[index]), float(series.values[index])

        best = None
        lower = _LOWER_IS_BETTER.search(name.lower())
        if (lower or _HIGHER_IS_BETTER.search(name.lower())) and not np.isnan(series.values).all():
            best = point(int((np.nanargmin if lower else np.nanargmax)(series.values)))
        return cls(len(series), point(0), point(-1), best, sparkline(series.values))


def sparkline(values: Floats) -> str:
    """The means of equal stretches. A stretch without a finite value is a dot."""
    starts = np.linspace(0, len(values), min(PLOT_WIDTH, len(values)), endpoint=False).astype(int)
    finite = np.isfinite(values)
    with np.errstate(all="ignore"):
        sums = np.add.reduceat(np.where(finite, values, 0), starts)
        means = sums / np.add.reduceat(finite, starts, dtype=np.int64)
        known = means[np.isfinite(means)]
        low, high = (known.min(), known.max()) if len(known) else (0, 0)
        levels = (means - low) / (high - low if high - low > 1e-9 * abs(high) else 1)
    return "".join(_BLOCKS[round(level * 7)] if np.isfinite(level) else "·" for level in levels)


def number(value: float) -> str:
    return f"{value:.4g}"


def html_of(run: Run) -> str:
    def row(tag: str, *cells: object) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    rows = [row("th", "metric", "points", "first", "last", "best", "")]
    for name, series in run.series.items():
        view = Overview.of(name, series)
        values = (number(point[1]) if point else "" for point in (view.first, view.last, view.best))
        rows.append(row("td", name, view.count, *values, view.plot))
    first, last = run.step_range
    facts = f"{run.status}, steps {first} to {last} ({run.step_basis}), {len(run.params)} params"
    return f"<p><b>{escape(run.name)}</b>: {facts}</p><table>{''.join(rows)}</table>"
