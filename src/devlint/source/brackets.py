"""Finds calls and their arguments in text without comments, far faster than parsing it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from devlint.source.limits import STRING

_TOKEN = re.compile(rf"{STRING}|[()\[\]{{}}]", re.DOTALL)
_WORD = re.compile(r"\w")
_OPENING = re.compile(r"\s*\(")


class Brackets(NamedTuple):
    inside: str
    outermost: str  # What is inside, less strings and inner brackets.
    end: int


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


def mentions(text: str, name: str) -> Iterator[tuple[int, Brackets | None]]:
    """Where each use of a name starts, with its arguments if it is called there."""
    start = -1
    while (start := text.find(name, start + 1)) >= 0:
        end = start + len(name)
        around = text[start - 1 : start] + text[end : end + 1]
        if not _WORD.search(around) and not text.endswith("def ", 0, start):
            opening = _OPENING.match(text, end)
            yield start, brackets(text, opening.end()) if opening else None
