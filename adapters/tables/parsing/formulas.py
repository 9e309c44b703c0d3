"""Names that a spreadsheet would run as formulas. A leading apostrophe keeps them text."""

import re

# Apostrophes already there count, so that `unguard` undoes `guard` for every name.
_FORMULA = re.compile(r"'*(?: *[=+\-@]|[\t\r\n])")


def guard(name: str) -> str:
    return f"'{name}" if _FORMULA.match(name) else name


def unguard(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
