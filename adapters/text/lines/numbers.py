"""Telling a line's values from the numbers in its names, durations and wrappers."""

import re

from tlsync.adapters.text.lines.line import NUMBER, Line, as_name, pattern
from tlsync.adapters.text.lines.lists import paired

_A_SPLIT = r"(train(?:ing)?|e?val|valid(?:ation)?|dev|test)"
_A_PAIR = r"(?<![\w#@-])([a-z][\w#@-]*(?: is|:| =)? #%?)"
_NO_SPLIT_YET = r"^((?:(?!train|val|test).){1,300}?#%?)"
# A character that the line must hold, a pattern, and what it becomes.
_REWRITES = (
    # tensor(0.3, device='cuda:0') and np.float64(0.3)
    (
        "(",
        r"\b(?:\w+\.)?(?:tensor|(?:device)?array|float#|int#)"
        r"\(\[*(#)\.?\]*(?:[^()]|\([^()]*\)){0,99}\)",
        r"\1",
    ),
    # The items of an OrderedDict
    ("(", r"[(\[]+([a-z][\w#/]*), (#)\)", r"| \1: \2"),
    # Of one rate for each group of parameters, the first
    ("", r"\b(lr|rate)([\s:=]{1,3})[\[(](#)[#, ]*[\])]", r"\1\2\3"),
    # A list is no metric.
    ("", r"[\[(] ?#(?:,? +#){2,}[#, .]*[\])]?", " | "),
    # Accuracy: 371/500 (74%)
    ("/", r"(acc\w*[\s:=]{1,3})#/# ?[(=] ?(#)%?\)?", r"\1\2"),
    # loss: 0.3 (train) 0.4 (val)
    ("(", r"\b(\w+): (#) \((train\w*)\),? (#) \((val\w*|test)\)", r"\3 \1: \2, \5 \1: \4"),
    # A split after the values: `mode: val`, `(val)`, `on the test set`
    ("", rf"{_NO_SPLIT_YET}[ ,|]+(?:mode|phase|split|stage)[:=] ?{_A_SPLIT}\b", r"\2 | \1"),
    ("", rf"{_NO_SPLIT_YET} [(\[]{_A_SPLIT}[)\]]$", r"\2 | \1"),
    (" on ", rf"{_A_PAIR} on (?:the )?{_A_SPLIT}(?: ?set| data)?\b", r"\2 \1"),
    # A value that is missing ends its label.
    ("", r"(?<=[\s:=])(?:None|N/A|null|overflow)(?= \w+[\s:=]+#)", "~"),
    # Epoch 1:25, Epoch 1 (25/100) and [3|8]
    (":", r"(epoch #):(?=#)", r"\1 "),
    ("(", r"(epoch:? #(?:/#)?) ?\( *(# ?/ *#)\)", r"\1 [\2]"),
    ("|", r"\[(#)\|(#)\]", r"[\1/\2]"),
    # A bar without a count
    ("%|", r"#%\|[^|]*\|", " | "),
    # mAP @ 0.5: and tokens / sec
    (" @", r"(?<=[a-z]) @ ?(?=# ?[:=])", "@"),
    (" / ", r"(?<=[a-z]) / (?=s(?:ec)?\b)", "/"),
    # min/max reward 3.0/9.5
    ("/m", r"\b(mean|min)/(median|max) (\w+):? (#)/(#)", r"| \1 \3: \4 | \2 \3: \5"),
    # Spreads, and durations such as 1m 5s
    ("", r"(?:±|\+/-|\+-) ?#|#h:? ?#m(?:in)?(?::? ?#s)?\b|#m(?:in)?:? ?#s\b|# days?, ", " ~ "),
    # 0.31 loss, 91% accuracy
    ("", r"([:,|] )(#)%? ((?:[a-z.]+ ){0,2}(?:loss|acc[a-z]*))(?= ?[,|]|$)", r"\1| \3: \2"),
    ("ed ", r"\b(?:(train|test)ed|(eval)uated|(valid)ated)(?: with\b|(?= loss))", r"\1\2\3"),
    ("is better", r" ?\((?:higher|lower) is better\)", ""),
    # A time of day
    (":", r"#:#(?::#)? ?[ap]m\b", ""),
    # After 200 steps,
    (
        "",
        r"(^|\bafter |\[)(#)(?:st|nd|rd|-?th)? (?:training )?(epoch|step|iter)\w*(?:\(s\))?"
        r"(?!: ?#(?!\w))(?= ?[,:|\]])",
        r"\1\3 \2",
    ),
    # Loss after 200 steps: 0.3, and Loss at 200: 0.3
    ("after", r"\b(loss) after (#) (epoch|step|iter)\w*:", r"\1 after \3 \2:"),
    (" at ", r"^\W*((?:\w+ )?(?:loss|cost|error))(?: value)? at (#) ?:", r"step \2 \1:"),
    # E7 B20, and Epoch7
    ("B", r"(?-i:\b(E#),? B(?=#))", r"\1 batch "),
    ("", r"(?<![\w/#])(epoch|ep|step|iter|iteration|it|batch|(?-i:E))[_-]?(?=#(?![\w-]))", r"\1 "),
)
_TUPLES = pattern(r"\w{0,20}[(\[]{1,3}\w+, #|(?:epoch|step|iter\w*), ?#, ?[a-z]")
_NAME_THEN_VALUE = r"([a-z]), ?(?=#)"
_COMMAS = pattern(r"(?<![#,])#(?:,#)+")
_CLOCK = pattern(r"(?<![\w@-])#(?::#)+")
_GLUED_VALUE = pattern(r"\b(loss|acc|lr)(#)(?![\w@]|\s*[:=])")
_IN_A_NAME = pattern(
    r"(?<![\w#@/.+^-])[^\W\d][\w@/.+^-]*#[\w@/.+#-]*(?::#(?=[\s:=]))?"
    r"|(?<![\w#@/.+-])(?:top|class|layer|task|head|level|client|on the|on)[ :]#(?= ?[a-z(]| ?[:=])"
    r"|(?<![^(])#(?=-(?!th)[a-z])|(?<![\w#])#(?=d[ _][a-z])"
    # The window of an average: `reward (100):`, `mean 100 episode reward`
    r"|(?<=[a-z]) ?\((?!(?:at )?(?:ep|step|it|batch))[a-z =]{0,30}#[a-z -]{0,30}\)(?= ?[:=] ?#)"
    r"|\b(?:last|past|over|mean|avg|average) #(?=[ -]?(?:ep|step|batch|iter|game)\w*[ a-z)]*[:=])"
)
_BEFORE_THE_COLON = pattern(r"(\w+)[ =](#)(?=: +#)")
_COUNTERS = re.compile(
    r"epoch|step|iter|batch|episode|round|update|seen|^(?:ep|it|e)$", re.IGNORECASE
)
_AVERAGE = pattern(r"(#)[a-z%]{0,3} ?\( *(#)[^()=:]{0,30}\)")


def sort_numbers(line: Line) -> None:
    """Leave one number in the text for each value."""
    text = _GLUED_VALUE.sub(lambda m: m[0] if line.is_whole(m[2]) else f"{m[1]} {m[2]}", line.text)
    if _TUPLES.match(text):
        text = pattern(_NAME_THEN_VALUE).sub(r"\1: ", text)
    text = paired(text)
    for sign, found, instead in _REWRITES:
        if sign in text:
            text = pattern(found).sub(instead, text)
    text = _IN_A_NAME.sub(lambda m: _name(line, m[0]), text)
    text = _BEFORE_THE_COLON.sub(lambda m: m[0] if _COUNTERS.search(m[1]) else _name_of(m[0]), text)
    line.text = _CLOCK.sub(lambda m: _duration(line, m[0]), text)


def join_thousands(line: Line) -> None:
    def joined(match: re.Match[str]) -> str:
        first, *rest = NUMBER.findall(match[0])
        lead = line.spelled(first).lstrip("-")
        groups = [line.spelled(number).partition(".")[0] for number in rest]
        if not lead.isdigit():
            return match[0]
        if len(lead) <= 3 and lead != "0" and all(len(group) == 3 for group in groups):
            return line.join([first, *rest], 1000) if lead == line.spelled(first) else " ~ "
        # After a name, `0,25` has a decimal comma, and its 0 alone would be a wrong value.
        return match[0] if match.string[: match.start()].endswith(("[", "(")) else " ~ "

    line.text = _COMMAS.sub(joined, line.text)


def take_averages(line: Line) -> dict[str, str]:
    """Of `0.31 (0.35)` only the value stays. The answer maps it to its average."""
    averages = dict(_AVERAGE.findall(line.text))
    line.text = _AVERAGE.sub(r"\1", line.text)
    return averages


def _name(line: Line, text: str) -> str:
    if text[-2:-1] == " " and NUMBER.match(text[-1]) and line.has_fraction(text[-1]):
        return text
    # `top1:76.5 ` is a name and its value, but `mAP@0.5:0.95 ` is all name.
    name, colon, value = text.partition(":")
    if colon and NUMBER.fullmatch(value) and line.spelled(value) not in ("0.95", ".95"):
        return as_name(name) + colon + value
    return _name_of(text)


def _name_of(text: str) -> str:
    """Without the signs that would end it."""
    return as_name(text).replace(":", "-").replace("=", " ")


def _duration(line: Line, text: str) -> str:
    numbers = NUMBER.findall(text)
    if len(numbers) > 4 or any(line.width(n) != 2 for n in numbers[1:]):
        return text
    return line.join(numbers, 60)
