"""Cheap searches of a function's text, with which rules say whether it can matter to them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from devlint.flow.project import Function
from devlint.source.limits import STRING

_CALL = re.compile(r"\s*\(")
_TOKEN = re.compile(rf"{STRING}|#[^\n]*|[()\[\]{{}}]|\bdevice\s*=(?!=)\s*(?:None\b)?", re.DOTALL)


def library_calls(function: Function, *prefixes: str) -> Iterator[tuple[str, str]]:
    """(as written, qualified name) for the names in the text that lead into these libraries."""
    module = function.module
    for reference in function.definition.references:
        if reference.partition(".")[0] in module.outline.names or module.outline.star_imports:
            symbol = module.resolve(reference)
            if isinstance(symbol, str) and symbol.startswith(prefixes):
                yield reference, symbol


def lacks_device(text: str, callee: str) -> bool:
    """Whether the text has this name other than in a call with a `device=` argument."""
    for match in re.finditer(rf"{re.escape(callee)}\b", text):
        if match.start() and (text[match.start() - 1].isalnum() or text[match.start() - 1] in "_."):
            continue
        opening = _CALL.match(text, match.end())
        if opening and not _has_device(text, opening.end()):
            return True
    return False


def _has_device(text: str, start: int) -> bool:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        word = token[0]
        if word in "([{":
            depth += 1
        elif word in ")]}":
            depth -= 1
            if depth < 0:
                return False
        elif depth == 0 and word.startswith("device"):
            return not word.endswith("None")
    return False
