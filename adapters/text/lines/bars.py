"""Progress bars: tqdm's, Keras' and Ultralytics'."""

from tlsync.adapters.text.layout import Role, Value
from tlsync.adapters.text.lines.line import NUMBER, Line, pattern
from tlsync.adapters.text.lines.prefix import strip_prefix
from tlsync.adapters.text.vocabulary import CHATTER, words

_COUNT = r"(?P<count>#)[kM]?/(?P<total>#)[kM]?"
_TQDM = (
    rf"(?:#%(?: ?\|[^|]*\|?)? *{_COUNT}|\| *\| *#/\?|(?P<endless>#)it) *"
    r"\[(?P<elapsed>#(?::#)+)[^,\]]*(?:, *[^,\]]*(?:/s|s/\w+))?(?P<postfix>.*?)(?:\](?![,\]])|$)"
)
_OTHERS = (
    rf"(?<!\S)(?<!epoch ){_COUNT} +(?:\[[=>.]*\]|[━ ]*━|(?=- #s(?: -|$| #)))(?: ?-)? *"
    r"(?:ETA: \S+|(?P<elapsed>#)s|#(?::#)+)?"
    r"(?: -)?(?: #[mu]?s/\w+(?: -)?)*",
    rf"#% [━╸-]+ {_COUNT}.*",
    rf"#%\|[^|]*\| *{_COUNT} (?P<elapsed>#(?::#)+).*",
    rf"[━╸╺ ]*━[━╸╺]* +{_COUNT} +(?P<elapsed>#(?::#)+) • \S+ +\S+",
)
_DRAWN = pattern(r"[|━\[]|#/# - ")
_SAYS_SOMETHING = r"(?:epoch|step) #\W{1,3}[a-z]+|[a-z]{2}[\s:=]{1,9}#"


def take_bar(line: Line) -> dict[Role, Value] | None:
    """Cut a bar out of the line, and give its counter. None if the line is not a redraw."""
    if not _DRAWN.search(line.text):
        return None
    # A paste may have lost the returns between redraws.
    redraws = list(pattern(_TQDM).finditer(line.text))
    if len(redraws) > 1:
        line.text = line.text[redraws[-2].end() :]
    if match := pattern(_TQDM).search(line.text):
        after = line.text[match.end() :]
        # A print that did not wait for the bar to end is a line of its own.
        said = pattern(_SAYS_SOMETHING).search(after)
        if said and not CHATTER.search(words(after[: said.end()])):
            line.text = after
            strip_prefix(line)
            return None
        line.text = f"{line.text[: match.start()].rstrip(': ')} {match['postfix']}"
    else:
        match = next(filter(None, (line.take(pattern(bar), "  ") for bar in _OTHERS)), None)
        line.text = line.text.rstrip(": ") if match else line.text
    if match is None:
        return None
    parts = match.groupdict()
    found = {
        Role.COUNT: parts["count"] or parts.get("endless"),
        Role.TOTAL: parts["total"],
        Role.ELAPSED: parts.get("elapsed"),
    }
    numbers = {role: NUMBER.findall(text) for role, text in found.items() if text}
    return {role: line.value(line.join(digits, 60)) for role, digits in numbers.items()}
