"""One line's layout."""

from __future__ import annotations

from dataclasses import replace

from tlsync.adapters.text.layout import Form, Heading, Layout, Style
from tlsync.adapters.text.lines import tables
from tlsync.adapters.text.lines.bars import take_bar
from tlsync.adapters.text.lines.dialects import translate
from tlsync.adapters.text.lines.form import form_of
from tlsync.adapters.text.lines.joined import first_record
from tlsync.adapters.text.lines.line import MAX_NUMBERS, NUMBER, Line, as_name, pattern
from tlsync.adapters.text.lines.meaning import Meaning, split_in
from tlsync.adapters.text.lines.memory import Numbers, remembered
from tlsync.adapters.text.lines.numbers import join_thousands, sort_numbers, take_averages
from tlsync.adapters.text.lines.pairs import pairs_in
from tlsync.adapters.text.lines.prefix import strip_prefix
from tlsync.adapters.text.vocabulary import is_metric

# A record of 10,000 metrics fits. Longer lines are dumps of something else.
MAX_SHAPE = 1024**2

_SETTINGS_BEFORE_A_RECORD = pattern(r"^[^{#]*\{[^{}]*\}(?=\W{0,3}(?:epoch|step|iter)\w*\W{1,3}#)")
_SETTING = pattern(
    r"[:=] ?(?-i:True|False|None|true|false|null)\b|\s--[a-z]{2}|\w+\.\w+\.\w+=[a-z/]"
)
_DOTTED = pattern(r"[\w#-]+ \.{2,}(?: \S+|: \(#, #\))$")
_LAYER = pattern(r"(?:\([\w#]+\): )?(?-i:[A-Z])[\w#]{2,40}\((?!.*loss=).*=.*\),?$")
_CODE = pattern(
    r"File .*line #|(?:def|class|print|assert|return|if|for|self\.|logger\.|>>>)[ (\w#]*[(=]"
    r"|\w+(?: ?: (?:int|float) =| = .{0,80} if .{0,80} else )"
)
# Language models print these: `Step 2: Find the total cost` and `3 boxes * 5 eggs = 15 eggs`.
_WORKED_ANSWER = pattern(
    r"\W*step #[:.](?:\*\*|\W+(?!train|e?val|test)[a-z]+ (?:the |how |[a-z ]{3,}[.:*]*$))"
    r"|(?!.*(?:loss|acc|epoch|step|iter)).{0,200}#[^#:=]{0,30} [*/+] \W?#[^:=]{0,60}= \W?#"
)


@remembered
def read_line(shape: str, numbers: Numbers, heading: Heading) -> Layout | None:
    """None for a line that says nothing about a training."""
    shape, joined_at = first_record(shape)
    if len(shape) > MAX_SHAPE or shape.count("\0") > MAX_NUMBERS:
        return None
    layout = _read(Line(shape, numbers), heading)
    return replace(layout, joined_at=joined_at) if layout and joined_at else layout


def _read(line: Line, heading: Heading) -> Layout | None:
    if tables.RULE.match(line.text):
        return Layout(Form(Style.RULE))
    if "Traceback (most recent call last)" in line.text:
        return Layout(Form(Style.TRACEBACK))
    strip_prefix(line)
    line.text, aliases, ahead = translate(line.text)
    if _is_no_output_of_the_loop(line.text):
        return None
    bar = take_bar(line)
    line.take(_SETTINGS_BEFORE_A_RECORD)
    sort_numbers(line)

    if section := tables.SECTION.match(line.text):
        return _layout(line, sets=Heading(section=line.name(section[1])))
    if tables.NAME.match(line.text) and is_metric(name := line.name(line.text)):
        return _layout(line, Form(Style.NAME, split=split_in(name)), Heading(header=name))
    if tables.is_header(line):
        return _header(line)

    style, averages = Style.PLAIN, {}
    if tables.is_row(line.text):
        style, pairs = Style.ROW, tables.row_pairs(line.text, heading)
    elif NUMBER.fullmatch(line.text):
        style, pairs = Style.NUMBER, list(pairs_in(f"{heading.header} {line.text}"))
    else:
        join_thousands(line)
        if boxed := tables.BOXED.match(line.text):
            style, line.text = Style.BOX, f"{heading.section}{as_name(boxed[1])}: {boxed[2]}"
        averages = take_averages(line)
        pairs = list(pairs_in(line.text))

    meaning = Meaning(line, aliases)
    meaning.read(pairs)
    form = form_of(meaning, style, bar, averages)
    if form is None and style is Style.PLAIN:
        return None
    layout = _layout(line, form and form._replace(ahead=ahead))
    layout.needs_heading = style is not Style.PLAIN
    return layout


def _is_no_output_of_the_loop(text: str) -> bool:
    """Source code, a model's layers and argument dumps are full of labelled numbers too."""
    return (
        any(kind.match(text) for kind in (_CODE, _LAYER, _DOTTED, _WORKED_ANSWER))
        or len(_SETTING.findall(text)) > 2
    )


def _layout(line: Line, form: Form | None = None, sets: Heading | None = None) -> Layout:
    return Layout(form, line.values if form else {}, tuple(sorted(line.name_slots)), sets)


def _header(line: Line) -> Layout:
    """`Validation loss` may head a table, or just the lines below it."""
    header = line.name(line.text).removeprefix("#")
    split = split_in(header) if len(header.split()) <= 3 else None
    return _layout(line, Form(split=split) if split else None, Heading(header=header))
