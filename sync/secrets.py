"""Keeping credentials out of sinks and off the screen."""

import re
from collections.abc import Iterator
from functools import lru_cache

MASK = "***"

# Patterns are compiled on first use, through `re`'s cache: most runs need few of them.
_ISSUERS = (
    "access|account|admin|anthropic|api|app|auth|aws|azure|bearer|bot|client|cohere|comet|consumer"
    "|databricks|db|deepseek|deploy|encryption|ftp|gcp|gcs|gemini|github|gitlab|google|groq|hf|hub"
    "|huggingface|kaggle|licen[sc]e|mail|master|minio|mlflow|mysql|neptune|oauth|openai|openrouter"
    "|postgres|private|proxy|redis|refresh|roboflow|s3|sas|service|session|signing|slack|smtp|ssh"
    "|storage|subscription|swanlab|telegram|user|wandb"
)
# Matched against a name's words, each followed by `_`.
_SECRET_NAME = (
    r"(?:pass_?(?:word|phrase|wd)|secret|credential|api_?(?:key|token))s?_"
    rf"|(?<![a-z])(?:(?:{_ISSUERS})_?(?:keys?|token|pass|pw|pat)_"
    r"|(?:pwd|creds|auth|authorization|cookies?|connection_string|webhook(?:_url)?)_$"
    r"|token_(?:hf|hub|github)_)|^(?:pass|pw)_$"
)
# `x_token` is a credential unless x says that it is a piece of text.
_TEXT_TOKENS = (
    "add|assistant|audio|begin|blank|bo[a-z]|class|cls|context|d|delimiter|dist|distill|dummy|empty"
    "|end|eo[a-z]|first|global|image|img|init|initializer|input|instance|lang|language|last|learned"
    "|learnable|mask|max|media|middle|min|modifier|ms|n|new|newline|next|null|num|of|oov|output|pad"
    "|padding|patch|per|placeholder|prefix|prompt|query|register|sep|separator|single|sos|special"
    "|speech|split|start|step|stop|suffix|task|text|think|to|unk|unknown|video|vision|word"
)
_TOKEN_NAME = rf"(?<![a-z])(?:(?P<text>{_TEXT_TOKENS})_)?token_(?:\d+_|value_)?$"
# `secret_size` and `api_key_file` say something about a secret, and do not hold it.
_ABOUT = re.compile(r"_(?:dim|dir|file|len|length|loss|path|ratio|scale|size|type|weight)_$")
_RANDOM = r"(?=[^\d]*\d)(?=[^a-zA-Z]*[a-zA-Z])[a-zA-Z0-9+=-]{20,}"
_NO_VALUE = r"(?i)(?:none|null|true|false)\W*|\*+|<[A-Z_]+>|\[\]|\{\}|"

# Each is searched for only where its cue occurs, and starts with it, which keeps the search fast.
# Group 1 is the credential.
_SHAPES = {
    b"://": rb"(?:[^/\s:@]{0,256}:(?!\d+/)|(?=[\w-]{20,256}@))"
    rb"([^\s'\"]{1,256}?)@(?![^/\s@,]{0,256}@)",
    b"hf_": rb"(?<![a-zA-Z0-9]...)([a-zA-Z0-9]{30,})",
    b"api_org_": rb"([a-zA-Z0-9]{30,})",
    b"wandb_v1_": rb"([\w-]{30,})",
    b"sk-": rb"(?<![\w/-]...)((?=[\w-]{0,40}[a-zA-Z0-9]{20})[\w-]+)",
    b"gh": rb"[pousr]_([a-zA-Z0-9]{30,})",
    b"github_pat_": rb"(\w{30,})",
    b"glpat-": rb"([\w.-]{20,})",
    b"xox": rb"[a-z]-([\w-]{10,})",
    b"dapi": rb"([0-9a-f]{32})",
    b"AKIA": rb"([A-Z0-9]{16})\b",
    b"ASIA": rb"([A-Z0-9]{16})\b",
    b"AIza": rb"([\w-]{35})",
    b"ya29.": rb"([\w.-]{20,})",
    b"eyJ": rb"(?<![\w-]...)([\w+/=.-]{30,})",
    b"earer ": rb"(?<=[Bb]earer )((?=[\w.~+/-]{0,64}\d|[\w.~+/-]{20})[\w.~+/=-]+)",
    b" login ": rb"(?:--\w+ ){0,3}([\w-]{0,8}[0-9a-f]{40})\b",
    b"curl ": rb"[^\n]{0,200}?(?:-u|--user) ['\"]?[^\s:]{1,64}:([^\s'\"]+)",
    b"hooks.slack.com/": rb"([\w/]+)",
    b"/api/webhooks/": rb"([\w/-]+)",
    b"PRIVATE KEY-----": rb"(?<!END PRIVATE KEY-----)((?:[\w+/=\s\\:,]|-(?!-))+)",
}
# How the name of a credential can end, in lower case.
_NAME_CUES = (b"token", b"key", b"pass", b"pw", b"secret", b"cred", b"auth", b"cookie", b"sig")
_COLOUR = rb"(?>(?:\x1b\[[\d;]{0,20}m){0,4})"
# What stands between a name and its value.
_SIGN = b"|".join(
    (
        rb"[ \t]*+[:=](?:\s+desc: null)?(?:\s+value:)?",  # with W&B's wrapping
        rb",?\s{0,40}+\\?['\"]?value\\?['\"]?:",  # `name: API_KEY, value: ...`
        rb" \.{3,}+",
        rb",(?= ?\\?['\"])",
        rb" *+(?:\||\xe2\x94\x82)",
        rb"[ \t]++(?!-)",
    )
)
# `tokens_per_second` is on every line of some logs, so it is ruled out first.
_AFTER_CUE = rb"(?!(?<=token)[si])[\w-]{0,32}+(?=\\?['\"]?\]?%b(%b)%b[ \t]*+%b())" % (
    _COLOUR,
    _SIGN,
    _COLOUR,
    _COLOUR,
)
_VALUE = (
    rb"(?i:(?:bearer|basic|token) )?(?:(?:[bu]|\w{0,16}\()?(\\?['\"])((?>(?:(?!\1)(?:\\.|[^\n]))*))"
    rb"|(\[[^\]\n]*\]?|\{[^}\n]*\}?"
    rb"|(?>(?:(?![,;&][\w-]{1,64}=|[,;)\]}'\"]{1,8}(?:\s|$))[^\s\x1b])+)))"
)
_PASSWORD_LINE = r"(?i)(?:^|\n) *\w*pass(?:word|phrase)$"
_URL_SECRETS = r"(?i)[?&;](?:[\w-]*signature|sig|key)$"


@lru_cache(maxsize=8192)
def is_secret(key: str) -> bool:
    """Whether a param of this name holds a credential: `hub_token`, but not `eos_token`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()
    words = "_".join(re.findall(r"[a-z0-9]+", spaced)) + "_"
    if _ABOUT.search(words):
        return False
    token = re.search(_TOKEN_NAME, words)
    return bool(re.search(_SECRET_NAME, words) or (token and not token["text"]))


def holds_secret(key: str, value: object) -> bool:
    """Like `is_secret`, but a name as vague as `llm_key` is judged by its value."""
    return is_secret(key) or (
        isinstance(value, str) and key[-3:].lower() == "key" and bool(re.fullmatch(_RANDOM, value))
    )


def mask(text: str) -> str:
    """`text` with the credentials in it replaced."""
    content = text.encode(errors="surrogatepass")
    kept, position = [], 0
    for start, end in sorted((*_by_shape(content), *_by_name(content))):
        if start >= position:
            kept.append(content[position:start])
        position = max(position, end)
    if not kept:
        return text
    return MASK.encode().join([*kept, content[position:]]).decode(errors="surrogatepass")


def _by_shape(content: bytes) -> Iterator[tuple[int, int]]:
    for cue, rest in _SHAPES.items():
        if (first := content.find(cue)) >= 0:
            for match in re.compile(re.escape(cue) + rest).finditer(content, first):
                yield match.span(1)


def _by_name(content: bytes) -> Iterator[tuple[int, int]]:
    """The values in `api_key=X`, `'hub_token': 'X'`, `--password X` and `?sig=X`."""
    lowered = content.lower()
    for cue in _NAME_CUES:
        position = lowered.find(cue)
        while position >= 0 and (found := re.compile(cue + _AFTER_CUE).search(lowered, position)):
            position = found.end()
            before = content[max(position - 80, 0) : position].decode("ascii", "replace")
            before = re.sub(_COLOUR.decode(), "", before) if "\x1b" in before else before
            name = _name_ending(before, found[1])
            if name is None:
                continue
            # In YAML a password may have spaces and no quotes.
            fills_line = b":" in found[1] and re.search(_PASSWORD_LINE, before)
            pattern = _VALUE + rb"(?(3)[^\n]*)" if fills_line else _VALUE
            read_value, start = re.compile(pattern).match, found.end(2)
            # Judged by its beginning, so that no long value is scanned for each name inside it.
            glimpse = read_value(content, start, start + 100)
            if not (glimpse and _is_credential(name, glimpse[glimpse.lastindex or 0])):
                continue
            value = read_value(content, start) or glimpse
            position = value.end()
            yield value.span(2) if value[1] else (value.start(3), position)


def _name_ending(text: str, sign: bytes) -> str | None:
    """The name at the end of `text`, if it can be a credential's."""
    *_, previous, gap, name = ["", "", *re.split(r"([^\w.?&;-])", text)]
    is_option, is_word = name.startswith("-"), name.isalpha()
    if not is_option and (sign == b" " or (is_word and not re.search(rb"[:=.]", sign))):
        return None  # prose, or the heading of a column
    if gap == " " and sign.startswith(b":") and previous.isalpha() and is_word:
        name = f"{previous} {name}"  # `API key: ...`, but `pad token: ...`
    is_vague = name[-3:].lower() == "key" or re.search(_URL_SECRETS, name)
    return name if is_vague or is_secret(name) else None


def _is_credential(name: str, content: bytes) -> bool:
    value = content.decode(errors="replace")
    if re.fullmatch(_NO_VALUE, value):
        return False
    if name[-5:].lower() == "token" and re.fullmatch(r"[-+\d.e]{1,12}[a-z%]{0,2}", value):
        return False  # a measurement, as in `ms/token: 12.5`
    return holds_secret(name, value) or bool(re.search(_URL_SECRETS, name))
