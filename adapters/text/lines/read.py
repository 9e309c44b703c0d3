"""One line's layout."""

from __future__ import annotations

from tlsync.adapters.text import vocabulary
from tlsync.adapters.text.layout import Counter, Form, Heading, Layout, Metric, Role, Style, Value
from tlsync.adapters.text.lines import tables
from tlsync.adapters.text.lines.bars import take_bar
from tlsync.adapters.text.lines.dialects import translate
from tlsync.adapters.text.lines.line import MAX_NUMBERS, NUMBER, Line, pattern
from tlsync.adapters.text.lines.meaning import Meaning, float_like, split_in
from tlsync.adapters.text.lines.numbers import join_thousands, sort_numbers, take_averages
from tlsync.adapters.text.lines.pairs import Pair, pairs_in
from tlsync.adapters.text.lines.prefix import strip_prefix
from tlsync.adapters.text.vocabulary import CHATTER, CLOSING, END, is_metric, words

# A record of 10,000 metrics fits. Longer lines are dumps of something else.
MAX_SHAPE = 1024**2
# `Starting epoch 3 of 10` announces what follows. A longer sentence only mentions it.
MAX_HEADING_WORDS = 6

_SETTINGS_BEFORE_A_RECORD = pattern(r"^[^{#]*\{[^{}]*\}(?=\W{0,3}(?:epoch|step|iter)\w*\W{1,3}#)")
# Argument dumps and command lines
_SETTING = pattern(
    r"[:=] ?(?-i:True|False|None|true|false|null)\b|\s--[a-z]{2}|\w+\.\w+\.\w+=[a-z/]"
)
_DOTTED = pattern(r"[\w#-]+ \.{2,} \S+$")
_CODE = pattern(
    r"^(?:File .*line #|(?:def|class|print|assert|return|if|for|self\.|logger\.|>>>)[ (\w]*[(=])"
)


def read_line(shape: str, numbers: list[str], heading: Heading) -> Layout | None:
    """None for a line that says nothing about a training."""
    if len(shape) > MAX_SHAPE or len(numbers) > MAX_NUMBERS:
        return None
    line = Line(shape, numbers)
    if tables.RULE.match(line.text):
        return Layout(Form(Style.RULE))
    strip_prefix(line)
    line.text, aliases, ahead = translate(line.text)
    if _CODE.match(line.text) or len(_SETTING.findall(line.text)) > 2 or _DOTTED.match(line.text):
        return None
    bar = take_bar(line)
    line.take(_SETTINGS_BEFORE_A_RECORD)
    sort_numbers(line)

    if section := tables.SECTION.match(line.text):
        return _layout(line, sets=Heading(section=line.name(section[1])))
    if tables.is_header(line):
        return _header(line)

    style, averages = Style.PLAIN, {}
    if tables.is_row(line.text):
        style, pairs = Style.ROW, tables.row_pairs(line.text, heading)
    else:
        join_thousands(line)
        if boxed := tables.BOXED.match(line.text):
            style, line.text = Style.BOX, f"{heading.section}{boxed[1]}: {boxed[2]}"
        averages = take_averages(line)
        pairs = list(pairs_in(line.text))

    meaning = Meaning(line, aliases)
    meaning.read(pairs)
    form = _form(meaning, style, bar, averages)
    if form is None and style is Style.PLAIN:
        return None
    layout = _layout(line, form and form._replace(ahead=ahead))
    layout.needs_heading = style is not Style.PLAIN
    return layout


def _layout(line: Line, form: Form | None = None, sets: Heading | None = None) -> Layout:
    return Layout(form, line.values if form else {}, tuple(sorted(line.name_slots)), sets)


def _header(line: Line) -> Layout:
    """`Validation loss` may head a table, or just the lines below it."""
    header = line.name(line.text)
    split = split_in(header) if len(header.split()) <= 3 else None
    return _layout(line, Form(split=split) if split else None, Heading(header=header))


def _form(
    meaning: Meaning, style: Style, bar: dict[Role, Value] | None, averages: dict[str, str]
) -> Form | None:
    """The line's form. Its values go into `line.values`."""
    line = meaning.line
    metrics = _believable(meaning, style, in_bar=bar is not None)
    said = words(line.plain(meaning.said if metrics else NUMBER.sub(" ", line.text)))
    if not metrics and END.search(said) and "_" not in line.text.partition(" ")[0]:
        return Form(Style.END)
    split = meaning.split if metrics else split_in(said)
    if not (metrics or style is Style.BOX or _announces(meaning, said, split, style)):
        return None
    if metrics and CLOSING.search(said) and not (meaning.epoch or meaning.count):
        style = Style.CLOSING

    counter = meaning.counter
    for pair, role, total in (
        (meaning.epoch, Role.EPOCH, Role.EPOCHS),
        (meaning.count, Role.COUNT, Role.TOTAL),
    ):
        if pair:
            line.values[role] = line.value(pair.number, pair.scale)
        if pair and pair.total:
            line.values[total] = line.value(pair.total, pair.scale)
    if bar is not None and (meaning.epoch or not counter):
        line.values.pop(Role.TOTAL, None)
        line.values.update(bar.items())
        counts_steps = not meaning.epoch and any(w in said for w in ("step", "iter", "epochs"))
        style, counter = (
            (Style.STEP_BAR, Counter.STEP) if counts_steps else (Style.BAR, Counter.NONE)
        )
        split = None if meaning.epoch and not split_in(said) else split
        if Role.COUNT not in bar or not (metrics or meaning.epoch):
            return Form(split=split) if split else None

    telling = style is Style.PLAIN and any(is_metric(metric.name) for metric in metrics)
    form = Form(style, counter, meaning.epoch is not None, bool(metrics), split, telling)
    averaged = form.held_out and bool(averages) and counter in (Counter.UNNAMED, Counter.BATCH)
    tag = meaning.tag()
    for metric, pair in metrics.items():
        number = averages.get(pair.number, pair.number) if averaged else pair.number
        line.values[metric._replace(tag=tag)] = line.value(number)
    return form._replace(averaged=averaged)


def _believable(meaning: Meaning, style: Style, *, in_bar: bool) -> dict[Metric, Pair]:
    """Next to a known metric any label will do. Alone, a name and its value must look the part."""
    counted = in_bar or meaning.epoch is not None or meaning.counter > Counter.UNNAMED
    known = [pair for metric, pair in meaning.metrics.items() if is_metric(metric.name)]
    plainly = counted or any(
        pair.label.explicit or float_like(meaning.line.spelled(pair.number)) for pair in known
    )
    if style is not Style.PLAIN or (known and plainly):
        return meaning.metrics

    def looks_the_part(metric: Metric, pair: Pair) -> bool:
        fractional = float_like(meaning.line.spelled(pair.number))
        if vocabulary.natural_split(metric.name) or metric.split or "/" in metric.name:
            return pair.label.explicit or fractional
        explicit = pair.label.explicit
        if meaning.counter is Counter.UNNAMED:
            return fractional
        return explicit or fractional if counted else explicit and fractional

    return {m: pair for m, pair in meaning.metrics.items() if looks_the_part(m, pair)}


def _announces(meaning: Meaning, said: str, split: str | None, style: Style) -> bool:
    """Whether a line without metrics gives the counter or the split of the lines that follow."""
    if CHATTER.search(said) or len(said.split()) > MAX_HEADING_WORDS:
        return False
    named = meaning.epoch is not None or meaning.counter > Counter.UNNAMED
    if meaning.epoch and not (meaning.epoch.label.is_epoch or style is Style.ROW):
        return False
    if (
        meaning.counter is Counter.BATCH
        and meaning.count
        and not (meaning.count.total or meaning.count.label.text)
    ):
        return False
    # `eval_steps: 500` and `epochs: 10` are settings.
    labels = [words(pair.label.text) for pair in (meaning.epoch, meaning.count) if pair]
    if any(label.endswith("s") for label in labels):
        return False
    return named or (split is not None and (not meaning.count or bool(meaning.count.total)))
