"""A file as the functions and top-level statements that LibCST parses, each only on demand."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from devlint.diagnostic import Location
from devlint.source import scopes
from devlint.source.document import Document

if TYPE_CHECKING:
    from devlint.source.tree import Tree


class Units:
    def __init__(self, path: str, document: Document, module: ast.Module) -> None:
        self.path, self.lines, self._module = path, document.lines, module
        self._document = document
        self._trees: dict[int, Tree] = {}

    def tree(self, row: int) -> Tree:
        """That of the function or method at this row, or else of the top-level statement."""
        from devlint.source.tree import Tree

        body: list[Any] = self._module.body
        while isinstance(node := body[scopes.reaching(body, row)], ast.ClassDef):
            body = node.body
        first = last = scopes.reaching(body, row)
        while first and self._last_row(body[first - 1]) == body[first].lineno:  # A semicolon.
            first -= 1
        while last + 1 < len(body) and body[last + 1].lineno == self._last_row(body[last]):
            last += 1
        start, end = body[first].lineno, self._last_row(body[last])
        if start not in self._trees:
            self._trees[start] = Tree("\n".join(self.lines[start - 1 : end]), start)
        return self._trees[start]

    def _last_row(self, statement: Any) -> int:
        """With those that a backslash after it joins on."""
        end = self.end(statement)
        row, rest = end.row, self.lines[end.row - 1][end.column - 1 :]
        while rest.strip(" \t\f;") == "\\":
            row, rest = row + 1, self.lines[row]
        return row

    def text(self, start: Location, end: Location) -> str:
        lines = self.lines[start.row - 1 : end.row]
        lines[-1] = lines[-1][: end.column - 1]
        return "\n".join(lines)[start.column - 1 :]

    def start(self, node: Any) -> Location:
        return self._location(node.lineno, node.col_offset)

    def end(self, node: Any) -> Location:
        return self._location(node.end_lineno, node.end_col_offset)

    def _location(self, row: int, offset: int) -> Location:
        return Location(
            row, len(self.lines[row - 1].encode()[:offset].decode(errors="replace")) + 1
        )

    def continues_after(self, row: int) -> bool:
        """Whether the next row is in the same file or notebook cell."""
        cells = (self._document.locate(Location(each, 1))[0] for each in (row, row + 1))
        return 0 < row < len(self.lines) and len(set(cells)) == 1

    def statement_end(self, row: int) -> int:
        """The last row of the top-level statement around this one."""
        return self._module.body[scopes.reaching(self._module.body, row)].end_lineno or row

    @cached_property
    def quote(self) -> str:
        """The one that most of the file's strings have."""
        strings = (
            n
            for n in ast.walk(self._module)
            if isinstance(n, ast.Constant) and type(n.value) is str
        )
        ends = [self.end(node) for node in strings if node.lineno == node.end_lineno]
        marks = [self.lines[end.row - 1][end.column - 2 : end.column - 1] for end in ends]
        return "'" if marks.count("'") > marks.count('"') else '"'

    @cached_property
    def indent(self) -> str:
        """That of the file's first block."""
        blocks = (getattr(node, "body", ()) for node in self._module.body)
        margins = (
            self.lines[block[0].lineno - 1][: block[0].col_offset] for block in blocks if block
        )
        return next((each for each in margins if each.isspace()), "    ")

    @cached_property
    def _preamble(self) -> list[ast.stmt]:
        """The statements up to the last import that comes before any definition or use of torch."""
        body, count, imported = self._module.body, 0, set[str]()
        is_ahead = any("torch" in _packages(node) for node in body)
        for at, node in enumerate(body):
            names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
            is_definition = isinstance(node, (*scopes.FUNCTIONS, ast.ClassDef))
            if all(map(_is_inert, ast.walk(node))) or (_tries_torch(node) and not _moves(node)):
                count = at + 1
            elif (is_definition and not is_ahead) or names & imported or _moves(node):
                while count and body[count - 1].end_lineno == node.lineno:  # Before a semicolon.
                    count -= 1
                break
            is_ahead = is_ahead and "torch" not in _packages(node)
            imported.update(name for package, name in _packages(node).items() if package == "torch")
        return body[:count]

    def imports_end(self) -> int:
        """The row after which an import can go, or 0 for the very top."""
        if self._preamble:
            return self._preamble[-1].end_lineno or 0
        comments = (row for row, line in enumerate(self.lines) if not line.startswith("#"))
        return next(comments, 0)

    def leading_imports(self) -> Iterator[ast.Import | ast.ImportFrom]:
        return (each for each in self._preamble if isinstance(each, ast.Import | ast.ImportFrom))

    def has_torch(self, row: int) -> bool:
        """Whether the name `torch` has been imported by then, in the file or around that row."""
        around = self._module.body[scopes.reaching(self._module.body, row)]
        return any(
            node.lineno <= row and top in (node, around) for node, top in self._torch_imports
        )

    @cached_property
    def _torch_imports(self) -> list[tuple[ast.Import, ast.stmt]]:
        """Each with the top-level statement that it is, or is in."""
        return [
            (node, top)
            for top in self._module.body
            for node in ast.walk(top)
            if isinstance(node, ast.Import) and _packages(node).get("torch") == "torch"
        ]

    def binds(self, name: str) -> bool:
        """Whether the file gives this name to anything but a package of that name."""
        return name in scopes.bound(self._module)

    def reads(self, name: str, row: int) -> list[Location]:
        """Those of the variable that is assigned in this row."""
        return [*map(self.start, scopes.reads(scopes.innermost(self._module, row), name))]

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

    def enclosing(self, row: int) -> list[str]:
        """The functions and methods around a row, leaving out nested functions."""
        found: list[str] = []
        owner: str | None = ""  # None directly inside a function.
        for node in scopes.around(self._module, row):
            if isinstance(node, scopes.FUNCTIONS):
                found += [] if owner is None else [f"{owner}.{node.name}"]
                owner = None
            elif isinstance(node, ast.ClassDef):
                owner = node.name
        return found


def _packages(node: ast.AST) -> dict[str, str]:
    """The top packages that an import takes from, each with a name that it binds."""
    source = getattr(node, "module", None) or ""
    aliases = node.names if isinstance(node, ast.Import | ast.ImportFrom) else ()
    return {
        (source or a.name).partition(".")[0]: a.asname or a.name.partition(".")[0] for a in aliases
    }


def _moves(node: ast.AST) -> bool:
    return any(
        isinstance(each, ast.Attribute) and each.attr in ("cuda", "to") for each in ast.walk(node)
    )


def _tries_torch(node: ast.AST) -> bool:
    """Whether it is a `try` around imports, one of them torch's. Its handler may install that."""
    tried = [*map(_packages, node.body)] if isinstance(node, ast.Try) else []
    return all(tried) and any("torch" in each for each in tried)


def _is_inert(node: ast.AST) -> bool:
    """Whether it can be part of a docstring or of a guarded import."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    harmless = (ast.Import, ast.ImportFrom, ast.If, ast.Try, ast.Pass, ast.Raise)
    return not isinstance(node, ast.stmt) or isinstance(node, harmless)
