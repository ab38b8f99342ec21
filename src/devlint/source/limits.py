"""Limits on size and nesting. LibCST's parser crashes the process on input far past them."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

from devlint.source.text import SourceError

MAX_CHARACTERS = 5_000_000
MAX_NOTEBOOK_BYTES = 200_000_000
MAX_BRACKETS = 100
MAX_CHAIN = 1000

_STACK_BYTES = 64 * 1024 * 1024
_RECURSION_LIMIT = 20_000
STRING = (
    r'''"""(?:[^"\\]|\\.|"(?!""))*"""|"(?:[^"\\\n]|\\.)*"|'''
    r"""'''(?:[^'\\]|\\.|'(?!''))*'''|'(?:[^'\\\n]|\\.)*'"""
)
_WORDS = ("and", "or", "not", "if", "lambda", "await", "for")
_OPERATORS = "-+*/%@&|^~."
_TOKEN = re.compile(
    rf"(?P<string>(?:\b[fFtT][rR]?|\b[rR][fFtT])?(?:{STRING}))|(?P<skip>#[^\n]*|\\\n)"
    r"|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<comma>[,;])|(?P<newline>\n)"
    r"|(?P<branch>^[ \t]*(?:el)?if\b)|(?P<lambda>\blambda\b[^:\n]*,)"
    rf"|(?P<link>\b(?:{'|'.join(_WORDS)})\b|<<|>>|[{_OPERATORS}])",
    re.DOTALL | re.MULTILINE,
)
T = TypeVar("T")


def check_size(size: int, limit: int = MAX_CHARACTERS) -> None:
    if size > limit:
        raise SourceError(f"Too large: its size is {size:,}, and the limit is {limit:,}")


def check_nesting(code: str, first_row: int = 1) -> None:
    """Refuse code whose tree would be too deep."""
    brackets = sum(map(code.count, "([{"))
    links = sum(map(code.count, (*_OPERATORS, *_WORDS, '"', "'", "<<", ">>")))
    if brackets <= MAX_BRACKETS and brackets + links <= MAX_CHAIN:
        return
    chains = [0]  # For each open bracket, the operators since the last comma.
    branches: dict[int, int] = {}  # The `elif`s so far, by indentation.
    for token in _TOKEN.finditer(code):
        kind, text = token.lastgroup, token[0]
        if kind == "open":
            chains[-1] += 1
            chains.append(0)
        elif kind == "close" and len(chains) > 1:
            chains.pop()
        elif kind == "comma" or (kind == "newline" and len(chains) == 1):
            chains[-1] = 0
        elif kind == "branch" and len(chains) == 1:
            indent = len(text) - len(text.lstrip())
            branches = {column: count for column, count in branches.items() if column <= indent}
            branches[indent] = branches.get(indent, 0) + 1 if text.endswith("elif") else 0
        elif kind not in ("skip", "newline", "close"):
            chains[-1] += 1
            if kind == "string" and text[0] not in "'\"" and len(text) > 2 * MAX_BRACKETS:
                row = first_row + code.count("\n", 0, token.start())
                for field in re.findall(r"\{[^{}]*|\{{100,}", text.replace("#", " ")):
                    check_nesting(field, row)
        if len(chains) > MAX_BRACKETS + 1:
            cause = f"more than {MAX_BRACKETS} nested brackets"
        elif max(sum(chains), sum(branches.values())) > MAX_CHAIN:
            cause = f"a chain of more than {MAX_CHAIN:,} operators, strings or `elif`s"
        else:
            continue
        row = first_row + code.count("\n", 0, token.start())
        column = token.start() - code.rfind("\n", 0, token.start())
        raise SourceError(f"Too deeply nested: {cause}", row, column)


_deep_stack = threading.Lock()
_THREAD_NAME = "devlint-deep-stack"


def with_deep_stack(work: Callable[[], T]) -> T:
    """Run `work` with enough stack for any tree within the limits."""
    if threading.current_thread().name == _THREAD_NAME:
        return work()
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    with _deep_stack:  # Both settings belong to the whole process.
        depth = sys.getrecursionlimit()
        size = threading.stack_size(_STACK_BYTES)
        sys.setrecursionlimit(max(depth, _RECURSION_LIMIT))
        try:
            thread = threading.Thread(target=run, name=_THREAD_NAME, daemon=True)
            thread.start()
            thread.join()
        finally:
            threading.stack_size(size)
        sys.setrecursionlimit(depth)  # Not after Ctrl-C, when the thread may still be deep.
    if errors:
        raise errors[0]
    return results[0]
