r"""File names that are not UTF-8, which no destination can store, are spelled as `caf\xe9`."""

import re


def escaped(name: str) -> str:
    if name.isascii():
        return name
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def unescaped(name: str) -> str:
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), name)
