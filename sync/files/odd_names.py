"""File names that are not UTF-8, which no destination can store."""

import re


def readable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="replace")


def escaped(name: str) -> str:
    r"""As in `caf\xe9`, from which the file can be found again."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def unescaped(name: str) -> str:
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), name)
