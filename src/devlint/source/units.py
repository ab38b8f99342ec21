"""A file as the functions and top-level statements that LibCST parses, each only on demand."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from devlint.diagnostic import Location

if TYPE_CHECKING:
    from devlint.source.tree import Tree

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Units:
    def __init__(self, path: str, lines: list[str], module: ast.Module) -> None:
        self.path, self.lines, self._module = path, lines, module
        self._trees: dict[int, Tree] = {}

    def tree(self, row: int) -> Tree:
        """That of the function or method at this row, or else of the top-level statement."""
        from devlint.source.tree import Tree

        body: list[Any] = self._module.body
        while isinstance(node := body[_reaching(body, row)], ast.ClassDef):
            body = node.body
        first = last = _reaching(body, row)
        while first and body[first - 1].end_lineno == body[first].lineno:  # Around a semicolon.
            first -= 1
        while last + 1 < len(body) and body[last + 1].lineno == body[last].end_lineno:
            last += 1
        start, end = body[first].lineno, body[last].end_lineno
        if start not in self._trees:
            self._trees[start] = Tree("\n".join(self.lines[start - 1 : end]), start)
        return self._trees[start]

    def text(self, start: Location, end: Location) -> str:
        lines = self.lines[start.row - 1 : end.row]
        lines[-1] = lines[-1][: end.column - 1]
        return "\n".join(lines)[start.column - 1 :]

    def leading_imports(self) -> Iterator[ast.Import | ast.ImportFrom]:
        """Those that come before any code."""
        for node in self._module.body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield node
            elif not all(map(_is_inert, ast.walk(node))):
                return

    def imported_as(self, module: str) -> str | None:
        """The name under which the leading imports bind a module."""
        for node in self.leading_imports():
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                is_dotted = not (prefix or alias.asname)
                bound = alias.name.partition(".")[0] if is_dotted else alias.name
                if prefix + bound == module:
                    return alias.asname or bound
        return None

    def scopes(self, row: int) -> list[str]:
        """The functions and methods around a row, leaving out nested functions."""
        found: list[str] = []
        node: Any = self._module
        owner: str | None = ""  # None directly inside a function.
        while inner := [each for each in _blocks_at(node, row) if _starts(each) <= row]:
            node = inner[0]
            if isinstance(node, _FUNCTIONS):
                found += [] if owner is None else [f"{owner}.{node.name}"]
                owner = None
            elif isinstance(node, ast.ClassDef):
                owner = node.name
        return found


def _reaching(body: list[Any], row: int) -> int:
    """The index of the first statement that ends on or after this row."""
    return bisect_left(
        body,
        row,
        key=lambda node: node.end_lineno if hasattr(node, "lineno") else node.body[-1].end_lineno,
    )


def _starts(node: Any) -> int:
    return int(getattr(node, "pattern", node).lineno)


def _blocks_at(node: Any, row: int) -> Iterator[Any]:
    for name in ("body", "handlers", "cases", "orelse", "finalbody"):
        block = getattr(node, name, [])
        at = _reaching(block, row)
        yield from block[at : at + 1]


def _is_inert(node: ast.AST) -> bool:
    """Whether it can be part of a docstring or of a guarded import."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    harmless = (ast.Import, ast.ImportFrom, ast.If, ast.Try, ast.Pass, ast.Raise)
    return not isinstance(node, ast.stmt) or isinstance(node, harmless)
