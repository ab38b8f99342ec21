"""A cheap search of a function's text, with which rules say whether it can matter to them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from devlint.flow.functions import Function
from devlint.source.brackets import Brackets, mentions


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
            for start, arguments in mentions(text, written) if isinstance(name, str) else ():
                if arguments and not text.endswith(".", 0, start):
                    yield LibraryCall(str(name), start, arguments)
