"""Cheap searches of a function's text, with which rules say whether it can matter to them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from devlint.flow.project import Function
from devlint.source.limits import STRING

_TOKEN = re.compile(rf"{STRING}|#[^\n]*|[()\[\]{{}}]", re.DOTALL)
_OPENING = re.compile(r"\s*\(")


class Brackets(NamedTuple):
    inside: str
    outermost: str  # What is inside, less strings, comments and inner brackets.
    end: int


def library_calls(function: Function, *prefixes: str) -> Iterator[tuple[str, str]]:
    """(as written, qualified name) for the names in the text that lead into these libraries."""
    return (
        (written, name) for written, name in function.library_names if name.startswith(prefixes)
    )


def calls(text: str, callee: str) -> Iterator[tuple[int, Brackets]]:
    """Where each call of this name starts, and its arguments."""
    start = text.find(callee)
    while start >= 0:
        before = text[start - 1 : start]
        opening = _OPENING.match(text, start + len(callee))
        if opening and not (before.isalnum() or before in ("_", ".")):
            yield start, brackets(text, opening.end())
        start = text.find(callee, start + 1)


def brackets(text: str, start: int) -> Brackets:
    """The text from just after an opening bracket to its match."""
    depth, cursor, outermost = 0, start, ""
    for token in _TOKEN.finditer(text, start):
        if depth == 0:
            outermost += text[cursor : token.start()]
        cursor = token.end()
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth < 0:
            return Brackets(text[start : token.start()], outermost, cursor)
    return Brackets(text[start:], outermost, len(text))
