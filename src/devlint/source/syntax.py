"""Checks a file's syntax with `ast`, falling back on LibCST for syntax newer than this Python."""

from __future__ import annotations

import ast
import re
import warnings

from devlint.source import limits
from devlint.source.text import SourceError, splice

_LONG_LINE = 2 * limits.MAX_CHAIN
_ASYNC_ARGUMENT = re.compile(r"async\s*=")
_ASYNC_CAUSE = (
    "Syntax error: `async` has been a keyword since Python 3.7; "
    "PyTorch calls this argument `non_blocking`, as in `.cuda(non_blocking=True)`"
)


def parse(lines: list[str]) -> tuple[ast.Module, list[str]]:
    """The tree, and the lines that its columns count the bytes of."""
    code = "\n".join(lines)
    _check_limits(lines, code)
    try:
        return _parse_natively(code), lines
    except SourceError as error:
        limits.check_nesting(code)
        older = _without_newer_syntax(code)
        if older is None:
            raise error from None
        return _parse_natively(older), older.split("\n")


def _check_limits(lines: list[str], code: str) -> None:
    limits.check_size(len(code))
    if "\0" in code:
        row = code.count("\n", 0, code.index("\0")) + 1
        raise SourceError("Syntax error: null byte", row, lines[row - 1].index("\0") + 1)
    if max(map(len, lines)) > _LONG_LINE:
        limits.check_nesting(code)


def _parse_natively(code: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(code)
    except SyntaxError as error:
        message = f"Syntax error: {error.msg}"
        line = code.split("\n")[(error.lineno or 1) - 1 :][:1]
        if line and _ASYNC_ARGUMENT.match(line[0], (error.offset or 1) - 1):
            message = _ASYNC_CAUSE
        raise SourceError(message, error.lineno or 1, error.offset or 1) from None
    except (RecursionError, MemoryError):
        raise SourceError("Too deeply nested for Python's own parser") from None
    except ValueError as error:
        raise SourceError(f"Syntax error: {error}") from None


def _without_newer_syntax(code: str) -> str | None:
    """The code with recent constructs blanked out in place, or None if LibCST refuses it too."""
    import libcst as cst

    from devlint.source.tree import Tree, walk

    try:
        tree = Tree(code, first_row=1)
    except SourceError:
        return None
    starts = [0, *(match.end() for match in re.finditer("\n", code))]
    spans = []
    for node, _ in walk(tree.module):
        kind = type(node).__name__
        blank: cst.CSTNode | None = node
        if isinstance(node, cst.ExceptHandler | cst.ExceptStarHandler):
            blank = node.type if isinstance(node.type, cst.Tuple) and not node.type.lpar else None
        elif isinstance(node, cst.Index | cst.Annotation):
            starred = getattr(node, "star", None) or getattr(node, "annotation", None)
            if not isinstance(starred, str | cst.StarredElement):
                continue
            blank = getattr(node, "annotation", node)
        elif kind not in ("FormattedString", "TemplatedString", "TypeParameters", "TypeAlias"):
            continue
        if blank is not None:
            ending = node.value if isinstance(node, cst.TypeAlias) else None  # Not its semicolon.
            first, last = (
                tree.span(blank)[0],
                (tree.outer_span(ending) if ending else tree.span(blank))[1],
            )
            start, end = (starts[at.row - 1] + at.column - 1 for at in (first, last))
            if kind != "FormattedString" or not _is_understood(code[start:end]):
                spaces = re.sub(".", " ", code[start:end]).replace("\n", "\\\n")
                spans.append(
                    (start, end, spaces if kind == "TypeParameters" else '""' + spaces[2:])
                )
    outermost: list[tuple[int, int, str]] = []
    for span in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not outermost or span[0] >= outermost[-1][1]:
            outermost.append(span)
    older = re.sub(r"(?m)^([ \t]*except[ \t]*)\*", r"\1 ", splice(code, outermost))
    return re.sub(r"(?m)^([ \t]*)(lazy[ \t]+)(import|from)\b", _without_lazy, older)


def _is_understood(expression: str) -> bool:
    try:
        return bool(_parse_natively(expression))
    except SourceError:
        return False


def _without_lazy(match: re.Match[str]) -> str:
    return match[1] + match[3] + " " * len(match[2])
