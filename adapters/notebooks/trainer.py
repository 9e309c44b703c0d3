"""The Hugging Face Trainer in a notebook: a progress line, a table, and `TrainOutput(...)`."""

import re
from typing import NamedTuple

import numpy as np

from tlsync.adapters.huggingface.console.printed import BANNER_TOTAL, parse_banner
from tlsync.adapters.huggingface.names import trainer_name
from tlsync.adapters.notebooks.html_tables import HtmlTable
from tlsync.adapters.params.literals import read_value
from tlsync.adapters.tables.parsing.cells import number
from tlsync.fragment import EPOCH, Column, Fragment
from tlsync.model import Ints, Status, StepBasis, TimeBasis

_KEYS = {"Training Loss": "loss", "Validation Loss": "eval_loss"}
_PROGRESS = re.compile(
    r"\[ *+(\d{1,12})/(\d{1,12}) (\d{1,6}(?::\d\d){1,2})?[^\[\]]{0,60}"
    r"Epoch (\d{1,9}(?:\.\d\d)?)/(\d{1,19})\]"
)
_OUTPUT = re.compile(rb"TrainOutput\(global_step=(\d{1,12}),[^{}]{0,100}(\{[^{}]*+\})")
_COUNT = re.compile(r"\s*\d{1,12}\s*")
_LATEST_LOSS = "each training loss is the last one logged before its row's evaluation"


class Progress(NamedTuple):
    """`[120/300 01:05 < 01:37, 1.84 it/s, Epoch 1.19/3]`"""

    step: int
    steps: int
    seconds: float
    epoch: float
    epochs: int


def is_trainer_table(table: HtmlTable) -> bool:
    return table.header[:2] in (["Step", "Training Loss"], ["Epoch", "Training Loss"])


def trainer_fragment(table: HtmlTable, text: bytes) -> Fragment:
    """`text` is what its cell printed, which may hold the banner and the closing results."""
    rows = [row for row in table.rows if _COUNT.fullmatch(row[0])]
    steps = counts = np.array([int(row[0]) for row in rows], np.int64)
    progress = _progress(table.above)
    fragment = Fragment(evidence="every row of the Trainer's table names its step")
    if rows and table.header[0] == "Epoch":
        fragment.step_basis = StepBasis.EPOCH
        fragment.evidence = "the Trainer's table has only epochs"
        if progress and (length := _steps_per_epoch(progress, counts)):
            steps = counts * length
            fragment.step_basis = StepBasis.RECOVERED
            fragment.evidence = (
                f"the progress line's {progress.steps} steps in {progress.epochs} epochs "
                f"are {length} an epoch"
            )
        fragment.columns.append(Column(EPOCH, "epoch", steps, counts.astype(np.float64)))
    fragment.columns[:0] = _columns(table.header, rows, steps)
    if rows and "Validation Loss" in table.header:
        fragment.evidence += f"; {_LATEST_LOSS}"
    if progress:
        _add_progress(fragment, progress)
    if total := BANNER_TOTAL.search(text):
        fragment.params |= parse_banner(text, total.start()).numbers
    _add_results(fragment, text)
    return fragment


def _add_results(fragment: Fragment, text: bytes) -> None:
    outputs = _OUTPUT.findall(text)
    results = read_value(outputs[-1][1].decode(errors="replace")) if outputs else None
    if not isinstance(results, dict):
        return
    step = np.array([int(outputs[-1][0])])
    if fragment.step_basis is StepBasis.EPOCH:
        step = np.array([max(column.steps.max(initial=0) for column in fragment.columns)])
    fragment.columns += [
        Column(trainer_name(key), key, step, np.array([value], np.float64), closing=True)
        for key, value in results.items()
        if isinstance(value, int | float)
    ]
    fragment.status = Status.FINISHED


def _progress(above: str) -> Progress | None:
    if (line := _PROGRESS.search(above)) is None:
        return None
    seconds = number(line[3] or "0") or 0
    return Progress(int(line[1]), int(line[2]), seconds, float(line[4]), int(line[5]))


def _steps_per_epoch(progress: Progress, epochs: Ints) -> int | None:
    """The totals' ratio, if the line and the rows prove that every epoch had that many steps.

    They had not when `max_steps` ends the last one early, or when gradient accumulation leaves a
    remainder. The table then rounds 0.99 down, and numbers its rows 0, 2, 2, 4.
    """
    length, remainder = divmod(progress.steps, max(progress.epochs, 1))
    if remainder or not length or not len(epochs) or (np.diff(epochs) != 1).any():
        return None
    # During training the line shows the step to come, and the epoch to two decimals.
    shown = (progress.step, progress.step - 1)
    if all(abs(step / length - progress.epoch) > 0.00501 for step in shown):
        return None
    rounded_down = epochs[0] == 0 and epochs[-1] != int(progress.epoch)
    return None if rounded_down or int(epochs[-1]) > progress.epochs else length


def _columns(header: list[str], rows: list[list[str]], steps: Ints) -> list[Column]:
    found: list[tuple[list[int], list[float]]] = [([], []) for _ in header[1:]]
    for index, row in enumerate(rows):
        for cell, (where, values) in zip(row[1:], found, strict=False):
            try:
                values.append(float(cell))
            except ValueError:
                continue  # `No log`, or a list of scores
            where.append(index)
    return [
        Column(trainer_name(key), key, steps[where], np.array(values))
        for key, (where, values) in zip(map(_key, header[1:]), found, strict=True)
        if values
    ]


def _key(heading: str) -> str:
    """The Trainer writes `eval_roc_auc` as `Roc Auc`. Unsloth adds training keys in lower case."""
    if heading in _KEYS:
        return _KEYS[heading]
    key = heading.replace(" / ", "/").replace(" ", "_")
    return key if heading[:1].islower() else f"eval_{key.lower()}"


def _add_progress(fragment: Fragment, progress: Progress) -> None:
    fragment.params["total_steps"] = progress.steps
    # The last redraw has a whole epoch, even after an early stop.
    ended = progress.step >= progress.steps or progress.epoch.is_integer()
    fragment.status = Status.FINISHED if ended else Status.KILLED
    if fragment.step_basis is not StepBasis.EPOCH and progress.seconds and progress.step:
        fragment.time_basis = TimeBasis.ELAPSED
        for column in fragment.columns:
            column.times = np.minimum(column.steps / progress.step, 1) * progress.seconds
