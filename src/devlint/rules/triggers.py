"""Cheap searches of a function's text, with which rules say whether it can matter to them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from devlint.flow.project import Function
from devlint.source.limits import STRING

_TOKEN = re.compile(rf"{STRING}|[()\[\]{{}}]", re.DOTALL)
_OPENING = re.compile(r"\s*\(")


class Brackets(NamedTuple):
    inside: str
    outermost: str  # What is inside, less strings and inner brackets.
    end: int


class LibraryCall(NamedTuple):
    name: str  # In full, such as `torch.zeros`.
    start: int
    arguments: Brackets


def library_calls(function: Function, keywords: frozenset[str]) -> Iterator[LibraryCall]:
    """The calls that lead out of the project, among those with one of these words in them."""
    renamed, text = function.module.outline.renamed, function.text
    for written in function.definition.called:
        if not keywords.isdisjoint(written.split(".")) or renamed.get(written) in keywords:
            name = function.module.resolve(written)
            for start, opening in _places(text, written) if isinstance(name, str) else ():
                yield LibraryCall(str(name), start, brackets(text, opening))


def _places(text: str, callee: str) -> Iterator[tuple[int, int]]:
    """Where each call of this name starts, and where its arguments do."""
    start = text.find(callee)
    while start >= 0:
        before = text[start - 1 : start]
        opening = _OPENING.match(text, start + len(callee))
        if opening and not (before.isalnum() or before in ("_", ".")):
            yield start, opening.end()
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
