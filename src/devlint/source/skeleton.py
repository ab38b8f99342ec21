"""Cuts a file down with plain text searches, so that `ast` has far less to parse."""

from __future__ import annotations

import re

_IN_STRING = "\x01"  # Starts the last line of a blanked string, which is no statement.
_SHORT_STRING = r""""(?!"")[^"\\\n]*(?:\\.[^"\\\n]*)*"|'(?!'')[^'\\\n]*(?:\\.[^'\\\n]*)*'"""
_LONG_STRING = (
    r'''"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""|'''
    r"""'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''"""
)
_CODE_THEN_PROSE = re.compile(
    rf"""((?:[^"'#]+|{_SHORT_STRING}){{0,999}})(?:#[^\n]*|({_LONG_STRING})|)""", re.DOTALL
)
_HEADER = re.compile(r"\n([ \t]*)(?:async )?def ")
_PLAIN_HEADER = re.compile(r"\w+\([^()]*\)[^():\n]*:[ \t]*(?=\n)")
_KEPT_STRING = 16  # Characters. One this short may name a device.


def without_prose(code: str) -> str:
    """The same rows, less comments and the insides of triple-quoted strings."""

    def blank(match: re.Match[str]) -> str:
        string = match[2] or ""
        if len(string) > _KEPT_STRING or "\n" in string:
            string = '"""' + "\n" * string.count("\n") + _IN_STRING + '"""'
        return match[1] + string

    return _CODE_THEN_PROSE.sub(blank, code)


def without_bodies(code: str) -> str:
    """Code that has no prose, with a stub on the last row of each function in place of its body.

    Indentation alone says where a body ends. Where that is wrong, the result doesn't parse.
    """
    pieces, cursor, at = [], 0, 0
    while header := _HEADER.search(code, at):
        at = header.end()
        start = _body_start(code, at)
        if start is None:
            continue
        indent = header[1]
        ending = re.compile(rf"\n[ \t]{{0,{len(indent)}}}[^ \t\n{_IN_STRING}]").search(code, start)
        body = code[start : ending.start() if ending else None].rstrip()
        at = start + len(body)
        # Classes and imports belong in the outline, wherever they are.
        if body and not ("class " in body or "import " in body or body.endswith("\\")):
            pieces += [code[cursor:start], "\n" * body.count("\n"), indent, " 0"]
            cursor = at
    return "".join(pieces) + code[cursor:]


def _body_start(code: str, at: int) -> int | None:
    """The end of the line that closes a `def`'s header, unless the body is on that line too."""
    plain = _PLAIN_HEADER.match(code, at)
    if plain:
        return plain.end()
    depth = 0
    while (end := code.find("\n", at)) >= 0:
        line = code[at:end]
        depth += sum(map(line.count, "([")) - sum(map(line.count, ")]"))
        if depth <= 0:
            return end if line.rstrip().endswith(":") else None
        at = end + 1
    return None
