"""Which columns are series that the log's owner wants, and what they are called."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tlsync.adapters.text.layout import Counter, Role, Style
from tlsync.adapters.text.records import Records, before, stride_of
from tlsync.adapters.text.trainings.axis import Axis
from tlsync.adapters.text.trainings.clock import Clock
from tlsync.adapters.text.trainings.neighbours import MAX_LINES_AHEAD
from tlsync.adapters.text.trainings.placing import Placed
from tlsync.adapters.text.vocabulary import (
    is_about_money,
    is_loss,
    is_metric,
    is_of_training,
    is_timing,
)
from tlsync.fragment import Column
from tlsync.model import StepBasis
from tlsync.names import canonical, split_of, unused

# With no counter, fewer may be the final results of a few models.
MIN_BARE_LOSSES, MIN_BARE_RESULTS = 3, 8
MAX_STARTS = 3
_UNIX_TIMES = 1.2e9, 2.2e9


def shows_training(placed: Placed, axis: Axis) -> bool:
    """Whether this series alone proves a training. Other programs count and measure too."""
    name, main = placed.metric.name, axis.main
    named = main.form.counter > Counter.UNNAMED or main.epochs is not None
    if len(placed) == 1:
        has_extent = Role.EPOCHS in main.numbers or bool(np.isfinite(main.totals[0]))
        is_end_of_a_bar = main.form.style is Style.BAR
        is_own = placed.records is main
        return named and is_own and is_loss(name) and (has_extent or is_end_of_a_bar)
    measured = _is_measured(placed)
    if main.form.counter is Counter.BATCH and main.epochs is None and not is_of_training(name):
        # One pass over some batches may be an inference.
        return False
    if named and is_metric(name):
        # Any two words may head two whole numbers, as in a tokenizer's list of merges.
        return measured or is_loss(name) or placed.records.form.style is not Style.ROW
    if named:
        is_own = placed.records in axis.steps or split_of(name) is not None
        is_curve = is_own and measured and len(placed) > 2 and not is_timing(name)
        return is_curve and _counts_like_a_training(main)
    if any(is_about_money(metric.name) for metric in placed.records.metrics):
        return False
    if axis.basis is StepBasis.LOGGED:
        return measured and (is_loss(name) or (is_metric(name) and bool(placed.metric.split)))
    recurs = axis.basis is not StepBasis.ORDINAL or _is_a_bare_curve(placed)
    return measured and recurs and is_of_training(name) and not placed.metric.held_out


def _is_a_bare_curve(placed: Placed) -> bool:
    if "loss" in placed.metric.name.lower():
        return len(placed) >= MIN_BARE_LOSSES
    # The rows of a search start with their settings: `lr 0.1 reg 0.01 train accuracy 0.5`.
    return len(placed) >= MIN_BARE_RESULTS and is_metric(next(iter(placed.records.metrics)).name)


def _counts_like_a_training(main: Records) -> bool:
    """Any program has a step 1, 2 and 3. Few have epochs, a learning rate, or log every tenth."""
    if main.epochs is not None or main.form.counter in (Counter.EPISODE, Counter.ITERATION):
        return True
    has_optimizer = any(metric.split == "train" for metric in main.metrics)
    return has_optimizer or (main.form.counter is not Counter.BATCH and stride_of(main.counts) > 1)


def is_wanted(placed: Placed, axis: Axis) -> bool:
    """A metric recurs. What appears once is a setting, unless it is a result."""
    if not len(placed):
        return False
    known = is_metric(placed.metric.name)
    if placed.records in axis.steps:
        is_doubtful = len(placed) == 1 or not known or placed.rows is not None
        if is_doubtful and _is_out_of_turn(placed, axis):
            return False
        is_measure = len(placed) == len(placed.records) or not placed.values[0].is_integer()
        beside_a_metric = is_measure and placed.records.has_known_metric
        return len(placed) > 1 or known or beside_a_metric or placed.metric.held_out
    if len(placed) == 1:
        form = placed.records.form
        says_so = form.held_out or placed.closing or split_of(placed.metric.name)
        is_summary = form.has_epoch and form.style is not Style.BAR
        is_result = (placed.metric.held_out and says_so) or is_summary or len(axis.main) == 1
        value = float(placed.values[0])
        is_count = value.is_integer() and value > 100 and not form.has_epoch
        # A script that prints its own source has `val_loss = 0` in it.
        is_initial = value == 0 and placed.records.lines[0] < axis.main.lines[0]
        return known and bool(is_result) and not (is_count or is_initial)
    # Each start of the script prints its settings again.
    is_constant = len(placed) <= MAX_STARTS and placed.values.min() == placed.values.max()
    if is_constant and placed.lines[0] < axis.main.lines[0] - MAX_LINES_AHEAD:
        return False
    if known or "/" in placed.metric.name or placed.metric.split == "train":
        return True
    return _is_measured(placed) and not _UNIX_TIMES[0] < placed.values[0] < _UNIX_TIMES[1]


def _is_out_of_turn(placed: Placed, axis: Axis) -> bool:
    """Whether its steps mostly disagree with the main lines around it, as in quoted text."""
    main, records = axis.main, placed.records
    if records is main or not main.form.counter or not main.has_known_metric:
        return False
    lines = placed.lines
    if placed.metric.held_out and lines[0] > main.lines[-1]:
        return False
    sample = slice(None, None, len(lines) // 1000 + 1)
    steps, own, above = axis.steps[main], placed.steps[sample], before(main.lines, lines[sample])
    slack = stride_of(steps)
    is_early = own < np.where(above < 0, 0, steps[above]) - slack
    is_late = (above + 1 < len(steps)) & (own > steps.take(above + 1, mode="clip") + slack)
    return bool((is_early | is_late).mean() > 0.5)


def _is_measured(placed: Placed) -> bool:
    """Sizes and identifiers are whole numbers, and settings never change."""
    first = placed.values[:1000]
    first = first[np.isfinite(first)]
    return bool((first % 1).any() and first.min() < first.max())


def columns_of(series: list[Placed], clock: Clock) -> Iterator[Column]:
    rivals: dict[tuple[str, bool], list[Placed]] = defaultdict(list)
    for placed in series:
        rivals[canonical(placed.metric.name, placed.metric.split), placed.closing].append(placed)
    taken = {name for name, _ in rivals}
    for (name, closing), named in rivals.items():
        hosts = [placed for placed in named if not _is_a_guest(placed)]
        first, *others = sorted(_same_series(hosts or named), key=_precedence)
        yield _column(name, first, clock)
        for parts in () if closing else others:
            if not _repeats(parts, first):
                taken.add(own := unused(_told_apart(name, parts[0], first[0]), taken))
                yield _column(own, parts, clock)


def _repeats(parts: list[Placed], winner: list[Placed]) -> bool:
    """Whether other lines only print the same points again. The last may still be to come."""
    one, other = parts[0], winner[0]
    both = slice(min(len(one), len(other)))
    is_as_long = len(parts) == len(winner) == 1 and abs(len(one) - len(other)) <= 1
    same_steps = is_as_long and np.array_equal(one.steps[both], other.steps[both])
    return same_steps and np.array_equal(one.values[both], other.values[both])


def _same_series(rivals: list[Placed]) -> list[list[Placed]]:
    """Lines that say the same in other words are one series, if they never share a step."""
    joined: list[list[Placed]] = []
    for placed in rivals:
        home = next((parts for parts in joined if all(_fit(placed, p) for p in parts)), None)
        if home is None:
            joined.append([placed])
        else:
            home.append(placed)
    return joined


def _fit(one: Placed, other: Placed) -> bool:
    alike = one.per_step == other.per_step or one.metric.held_out
    if not alike or one.metric.name.lower() != other.metric.name.lower():
        return False
    shared = len(np.intersect1d(one.steps, other.steps, assume_unique=True))
    return shared == 0 or (shared == 1 and min(len(one), len(other)) > 2)


def _precedence(parts: list[Placed]) -> tuple[int, ...]:
    """The finer and plainer series keeps the name. Nothing here changes as a log grows."""
    placed = parts[0]
    metric, form = placed.metric, placed.records.form
    is_running = form.style is Style.BAR or form.averaged
    # `val loss` is the result, where a bare `loss` on a validation line may be of its last batch.
    is_bare_result = placed.metric.held_out and not split_of(metric.name)
    coarse = (not form.counter, not placed.per_step)
    return is_running, is_bare_result, *coarse, len(metric.name), bool(metric.tag)


def _is_a_guest(placed: Placed) -> bool:
    """The `train_time` or `lr` of a validation line."""
    records = placed.records
    return records.form.held_out and not (placed.metric.held_out or records.has_training_loss)


def _told_apart(name: str, placed: Placed, winner: Placed) -> str:
    split, _, leaf = name.partition("/")
    form = placed.records.form
    if (form.style is Style.BAR or form.averaged) and not winner.records.form.averaged:
        return f"{name}_running"
    ends_an_epoch = form.has_epoch or (winner.records.epochs is not None and not placed.per_step)
    if ends_an_epoch and winner.per_step and not form.counter:
        return f"{name}_epoch"
    if placed.metric.tag and placed.metric.tag != winner.metric.tag:
        return canonical(f"{placed.metric.tag} {leaf}", split)
    if own := split_of(placed.metric.name):
        return f"{split}/{own}_{leaf}"
    return name


def _column(name: str, parts: list[Placed], clock: Clock) -> Column:
    first = parts[0]
    times = [clock.of(part.records, part.rows) for part in parts]
    column = Column(
        name, first.metric.label, first.steps, first.values, times[0], None, first.closing
    )
    if len(parts) == 1:
        return column
    column.steps, order = np.unique(np.concatenate([p.steps for p in parts]), return_index=True)
    column.values = np.concatenate([part.values for part in parts])[order]
    known = [own for own in times if own is not None]
    column.times = np.concatenate(known)[order] if len(known) == len(parts) else None
    return column
