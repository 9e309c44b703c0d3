"""Keeping credentials out of sinks and off the screen."""

import re

MASK = "***"

_SECRET_KEY = re.compile(
    r"(?:^|[^a-z])(?:password|passwd|secret|credentials?|api_?key|(?:hub|hf|auth|access)_token)"
    r"(?:$|[^a-z])|(?:^|\.)token$"
)
_PASSWORD_IN_URI = re.compile(r"(://[^/\s:@]*:)[^/\s]+(?=@)")


def is_secret(key: str) -> bool:
    """Whether a param of this name holds a credential."""
    return bool(_SECRET_KEY.search(key.lower()))


def mask(text: str) -> str:
    """`text` with the credentials in it replaced."""
    return _PASSWORD_IN_URI.sub(rf"\1{MASK}", text)
