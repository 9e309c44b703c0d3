"""What a logger or a launcher puts before the message: time, rank, level and source."""

import re

from tlsync.adapters.text.layout import Role, Term
from tlsync.adapters.text.lines.line import Line, pattern

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]*"
_TIME = (
    r"(?P<hour>#):(?P<minute>#):(?P<second>#)(?:[,:](?P<fraction>#))?(?P<half> ?[ap]m\b)?"
    r"(?P<zone>Z\b| ?UTC\b|[-+]#(?::#)?)?"
)
_STAMPS = (
    rf"(?:(?P<a>#)[-/])?(?P<b>#)[-/](?P<c>#)[ T_,-]{{1,2}}{_TIME}",
    rf"\b[IWEF] ?(?P<c>#) {_TIME}(?: +#(?= +\S+:#\]))?",
    rf"(?:\b[a-z]{{3}},? )?\b{_MONTH} +(?P<c>#),? (?:(?P<a>#),? )?{_TIME}"
    r"(?: (?P<year>#)(?!\S*[:/]))?",
    rf"(?P<c>#)[ /-]{_MONTH}[ /-](?P<a>#)[ :]{_TIME}",
    rf"^\W{{0,3}}?(?:[a-z]+\W{{1,3}}(?<![:=] )(?<![:=]))?(?:(?P<whole>#),? )?{_TIME}",
)
_HAS_TIME = pattern("#:#:#")
_DATE = pattern(r"#([-/])#\1#(?:[ T_-]#[-:]#(?:-#)?)?")
_WHOLE_DATE = re.compile(r"20\d\d\.?\d\d\.?\d\d|\d\d\.\d\d\.20\d\d")
_RANKS = [
    pattern(rank)
    for rank in (
        r"[\[(]?\b(?:(?:local|global)[_ ])?rank[ :=_]{0,2}(#)(?:/#)?[\])]?:?",
        r"\[(?:gpu|default|worker|proc|process|device|node)[ :_-]?(#)(?:/#)?\]:?",
        r"^\[#,(#)\]<std\w+>:",
        # `srun --label`. Without another counter, the number is the step.
        r"^\[?(#)(?::|\]) (?=.{0,200}\b(?:epoch|step|iter|iteration)\W{0,9}#)",
    )
]
_LAUNCHER = pattern(r"^(?:\([^()]{0,80}pid=#[^()]{0,80}\)|(?:node|worker|host|gpu)[\w#-]{0,20}#: )")
# As Kaggle saves a log
_SECONDS_AND_LINE_NUMBER = pattern(r"^(#)s\s+#\s+(?![-/])")
_RUNNING_TIME = pattern(r"^#:#:# +- +|^\[?(?:#/# )?#:#\]?\W+(?=epoch|step|iter)")
_LEVEL = pattern(
    r"^(?P<before>.{0,160}?)(?-i:\b(?:INFO|DEBUG|WARNING|WARN|NOTICE|CRITICAL)\b)"
    r"(?::[\w.]+:(?! ?#))?"
)
_MESSAGE = pattern(r"\b(?:epoch|step|iter\w*|loss)\W{0,3}#")
_SOURCE = pattern(
    r"(?<=#)/\w+/\S{1,200}\.py:#.*|(?<![^\s\[(|=:])(?!#/)(?:"
    r"[^\s\[(|,:]{0,200}\.(?:py|cpp|cc|pth?|ckpt|h#|hdf#|keras|pkl|bin|json|safetensors|png|jpg)\b"
    r"(?:(?::|\[line:|, line )#)?(?::[\w<>]+(?::#(?= [|-]))?)?"
    r"|[\w.]{1,80}:[\w<>]{1,80}:#(?= - )|(?:[a-z]:\\|\.{0,2}/[\w.]{1,80}/|https?://)\S*)"
)
_LEADING_MARKS = pattern(r"^(?:[\s\]:>*-]|\|(?!.*\|$)){1,40}")


def strip_prefix(line: Line) -> None:
    if _HAS_TIME.search(line.text):
        _take_stamp(line)
    line.text = _DATE.sub(lambda m: " " if line.is_whole(m[0][0]) else m[0], line.text).lstrip()
    for regex in _RANKS:
        if match := line.take(regex, " "):
            line.values.setdefault(Role.RANK, line.value(match[1]))
    line.take(_LAUNCHER, "")
    if match := line.take(_SECONDS_AND_LINE_NUMBER, ""):
        line.values[Role.ELAPSED] = line.value(match[1])
    level = _LEVEL.search(line.text)
    if level and not _MESSAGE.search(level["before"]):
        line.text = line.text[level.end() :]
    line.text = _LEADING_MARKS.sub("", _SOURCE.sub(" ", line.text).replace("[ ]", "").strip())
    line.take(_RUNNING_TIME, "")


def _take_stamp(line: Line) -> None:
    match = next(filter(None, (line.take(pattern(stamp), " ") for stamp in _STAMPS)), None)
    if match is None:
        return
    clock = line.value(match["hour"], 3600) + line.value(match["minute"], 60)
    clock += line.value(match["second"])
    if match["fraction"]:
        clock += line.value(match["fraction"], 0.1 ** line.width(match["fraction"]))
    line.values[Role.TIME_OF_DAY] = clock
    if match["half"]:
        hours = 12 if "p" in match["half"].lower() else 0
        line.values[Role.HALF_DAY] = (Term(clock[0].slot, 0, hours * 3600),)
    if match["zone"]:
        line.values[Role.ZONE] = (Term(clock[0].slot, 0, _zone_seconds(line, match["zone"])),)
    if date := _date(line, match):
        line.values[Role.DATE] = date


def _date(line: Line, match: re.Match[str]) -> tuple[Term, ...]:
    parts = match.groupdict()
    first, middle, last = parts.get("a") or parts.get("year"), parts.get("b"), parts.get("c")
    if not last:
        whole = parts.get("whole")
        return line.value(whole) if whole and _WHOLE_DATE.fullmatch(line.spelled(whole)) else ()
    if name := parts.get("name"):
        month = _MONTHS.index(name.lower()) + 1
        day = line.value(last)[0]._replace(offset=100 * month)
        return (day, *(line.value(first, 10_000) if first else ()))
    if first and middle and line.width(last) == 4:
        # Python's and C's own formats put the month first.
        day_first = line.spelled(first).zfill(2) > "12"
        first, middle, last = (last, middle, first) if day_first else (last, first, middle)
    year = line.value(first, 10_000) if first else ()
    return year + (line.value(middle, 100) if middle else ()) + line.value(last)


def _zone_seconds(line: Line, zone: str) -> int:
    if zone[0] not in "+-":
        return 0
    digits = "".join(map(line.spelled, zone[1::2])).ljust(4, "0")[:4]
    seconds = int(digits[:2]) * 3600 + int(digits[2:]) * 60 if digits.isdigit() else 0
    return -seconds if zone[0] == "-" else seconds
