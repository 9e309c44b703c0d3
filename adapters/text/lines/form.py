"""Whether a line is a record, a heading or neither, and which of its values to keep."""

from __future__ import annotations

from tlsync.adapters.text.layout import Counter, Form, Metric, Role, Style, Value
from tlsync.adapters.text.lines.line import NUMBER, pattern
from tlsync.adapters.text.lines.meaning import Meaning, split_in
from tlsync.adapters.text.lines.pairs import Pair
from tlsync.adapters.text.vocabulary import (
    CHATTER,
    CLOSING,
    END,
    RECAP,
    is_metric,
    natural_split,
    words,
)

# `Starting epoch 3 of 10` announces what follows. A longer sentence only mentions it.
MAX_HEADING_WORDS = 6
# A bar counts its batches itself.
_WITHIN_A_BAR = (Counter.NONE, Counter.BATCH)


def form_of(
    meaning: Meaning, style: Style, bar: dict[Role, Value] | None, averages: dict[str, str]
) -> Form | None:
    """The line's form. Its counters and metrics go into its `values`."""
    line = meaning.line
    metrics = meaning.metrics if style is not Style.PLAIN else _believable(meaning, bar is not None)
    said = words(line.plain(meaning.said if metrics else NUMBER.sub(" ", line.text)))
    if not metrics and line.text.endswith(":") and pattern(RECAP).search(said):
        return Form(Style.RECAP)
    # `early_stopping: 5` is a setting.
    if not metrics and pattern(END).search(said) and "_" not in line.text.partition(" ")[0]:
        return Form(Style.END)
    if not (metrics or style is Style.BOX or _is_heading(meaning, said)):
        return None

    if metrics and _is_a_final_row(meaning, said):
        return None
    if metrics and CLOSING.search(said) and not (meaning.epoch or meaning.count):
        style = Style.CLOSING
    split = meaning.split if metrics else split_in(said)
    form = Form(style, meaning.counter, meaning.epoch is not None, bool(metrics), split)
    _note_counter(meaning, meaning.epoch, Role.EPOCH, Role.EPOCHS)
    own_step = meaning.counter is Counter.GLOBAL or not meaning.epoch
    if bar is None or (own_step and meaning.counter not in _WITHIN_A_BAR):
        _note_counter(meaning, meaning.count, Role.COUNT, Role.TOTAL)
    elif Role.COUNT in bar and (metrics or meaning.epoch):
        line.values.update(bar.items())
        form = _as_bar(form, said)
    else:
        return Form(split=split) if split else None

    is_batch = form.counter in (Counter.UNNAMED, Counter.BATCH)
    averaged = form.held_out and is_batch and bool(averages)
    tag = meaning.tag()
    for metric, pair in metrics.items():
        number = averages.get(pair.number, pair.number) if averaged else pair.number
        line.values[metric._replace(tag=tag)] = line.value(number)
    telling = form.style is Style.PLAIN and any(is_metric(metric.name) for metric in metrics)
    return form._replace(averaged=averaged, telling=telling)


def _is_a_final_row(meaning: Meaning, said: str) -> bool:
    """A fold's result, or that of a search: `depth=2, epochs=20, f1=0.8`."""
    if meaning.count or not (epoch := meaning.epoch):
        return said.startswith("fold") and not meaning.count
    has_loss = any("loss" in metric.name.lower() for metric in meaning.metrics)
    return words(epoch.label.text) == "epochs" and not (epoch.total or has_loss)


def _note_counter(meaning: Meaning, pair: Pair | None, role: Role, total: Role) -> None:
    line = meaning.line
    if pair:
        line.values[role] = line.value(pair.number, pair.scale)
    if pair and pair.total:
        line.values[total] = line.value(pair.total, pair.scale)


def _as_bar(form: Form, said: str) -> Form:
    if not form.has_epoch and any(word in said for word in ("step", "iter", "epochs")):
        return form._replace(style=Style.STEP_BAR, counter=Counter.STEP)
    # An epoch's bar is the training's, even while it shows only `val_loss`.
    split = None if form.has_epoch and not split_in(said) else form.split
    return form._replace(style=Style.BAR, counter=Counter.NONE, split=split)


def _believable(meaning: Meaning, in_bar: bool) -> dict[Metric, Pair]:
    """Next to a known metric any label will do. Alone, a name and its value must look the part."""
    counted = in_bar or meaning.has_named_counter

    def signs(pair: Pair) -> tuple[bool, bool]:
        return pair.label.explicit, meaning.line.has_fraction(pair.number)

    def looks_the_part(metric: Metric, pair: Pair) -> bool:
        if counted or metric.split or natural_split(metric.name) or "/" in metric.name:
            return any(signs(pair))
        return meaning.line.has_fraction(pair.number) if meaning.count else all(signs(pair))

    known = [pair for metric, pair in meaning.metrics.items() if is_metric(metric.name)]
    if any(counted or any(signs(pair)) for pair in known):
        return meaning.metrics
    return {m: pair for m, pair in meaning.metrics.items() if looks_the_part(m, pair)}


def _is_heading(meaning: Meaning, said: str) -> bool:
    """Whether a line without metrics gives the counter or the split of the lines that follow."""
    epoch, count = meaning.epoch, meaning.count
    if CHATTER.search(said):
        return False
    if epoch and meaning.counter is Counter.GLOBAL and not words(epoch.label.text).endswith("s"):
        return True
    if len(said.split()) > MAX_HEADING_WORDS:
        return False
    # `eval_steps: 500` and `epochs: 10` are settings.
    if any(words(pair.label.text).endswith("s") for pair in (epoch, count) if pair):
        return False
    # Nor is a stray number a counter, as in `1 epoch = 2640 batches`.
    is_stray = count is not None and not (count.total or count.label.counter)
    if is_stray or (epoch and not epoch.label.is_epoch):
        return False
    return meaning.has_named_counter or split_in(said) is not None
