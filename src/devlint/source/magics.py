"""Turns a notebook cell into Python with the same rows and columns."""

from __future__ import annotations

import re

from devlint.source.logical_lines import LogicalLines

_PYTHON_CELL_MAGICS = ("time", "timeit", "capture", "prun", "debug")
_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
_TIMED = re.compile(r"(\s*)(%time(?:it)?\s+)(?=[^\s-])")
_SETTING = re.compile(r"(\s*)%(?:set_)?env\s+([A-Z_]+)[\s=]+\S")
_COMMAND = re.compile(
    r"(\s*(?:[\w.,\s]+=\s*(?=[%!]))?)"
    r"(?:[%!?]|[\w.*]+\?+\s*$|(?:pip|conda|cd|ls|cat|mkdir|rm|cp|mv)\s+[\w./~-])"
)


def as_python(lines: list[str]) -> list[str]:
    result = list(lines)
    first = next((row for row, line in enumerate(lines) if line.strip()), 0)
    if magic := _CELL_MAGIC.match(lines[first]):
        if magic[1] not in _PYTHON_CELL_MAGICS:
            return [""] * len(lines)
        result[first] = ""
    continued = False
    for row, line in enumerate(result):
        command = _COMMAND.match(line)
        if continued:
            result[row] = ""
        elif not command or not _starts_statement(result, row):
            continue
        elif timed := _TIMED.match(line):
            result[row] = timed[1] + "0;".ljust(len(timed[2])) + line[timed.end() :]
            continue
        elif setting := _SETTING.match(line):  # A fix may have to come after it.
            result[row] = f"{setting[1]}_({setting[2]}=_)".ljust(len(line))
        else:
            result[row] = f"{command[1]}_".ljust(len(line))
        continued = line.endswith("\\")
    return result


def _starts_statement(lines: list[str], row: int) -> bool:
    """Whether the row is outside any bracket or string, where `%` and `!=` are operators."""
    before = "\n".join(lines[:row])
    in_string = (before.count('"""') + before.count("'''")) % 2
    return not in_string and LogicalLines([*lines[:row], ""]).rows(row + 1).start == row + 1
