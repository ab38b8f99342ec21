"""Finds the imports and local variables whose last use a fix has removed.

A name stays if another file takes it from this one.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

from devlint.diagnostic import Edit, Location
from devlint.source import scopes, syntax
from devlint.source.document import Document
from devlint.source.units import Units

_PURE = (ast.Name, ast.Attribute, ast.Compare, ast.Constant, ast.expr_context, ast.cmpop)


def removals(
    path: str, before: Document, after: Document, is_exported: Callable[[str], bool]
) -> list[Edit]:
    """Edits of `after`, within its cells."""
    old, new = (syntax.parse(each.lines)[0] for each in (before, after))
    units, edits = Units(path, after, new), list[Edit]()
    unused = scopes.used(old) - scopes.used(new)
    if path.endswith("__init__.py"):  # A package hands on what it imports, apart from torch.
        unused &= {"torch"}
    if not path.endswith(".ipynb"):  # A notebook has cells that are yet to be written.
        edits += _imports(units, new, {name for name in unused if not is_exported(name)})
        for main in filter(_is_main, new.body):  # No importer sees its variables.
            edits += _variables(units, main, unused)
    names = {each.name for each in _functions(old)}  # A fix may have added one.
    kept = [each for each in _functions(new) if each.name in names]
    for was, now in zip(_functions(old), kept, strict=False):
        edits += _variables(units, now, scopes.used(was) - scopes.used(now))
    return [after.in_cell(each) for each in dict.fromkeys(edits) if after.allows(each)]


def _functions(tree: ast.AST) -> list[Any]:
    return [node for node in ast.walk(tree) if isinstance(node, scopes.FUNCTIONS)]


def _is_main(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)


def _is_optional(node: Any) -> bool:
    """Whether it is a `try` around one statement, whose failure is ignored."""
    if not isinstance(node, ast.Try) or node.body[1:] or node.orelse or node.finalbody:
        return False
    return all(isinstance(each, ast.Pass) for handler in node.handlers for each in handler.body)


def _imports(units: Units, tree: Any, unused: set[str]) -> Iterator[Edit]:
    for statement in tree.body:
        node = statement.body[0] if _is_optional(statement) else statement
        aliases = node.names if isinstance(node, ast.Import | ast.ImportFrom) else []
        gone = [each for each in aliases if (each.asname or each.name.partition(".")[0]) in unused]
        if gone and gone == aliases:
            yield from _line(units, statement)
        for alias in gone if gone != aliases else ():
            at = aliases.index(alias)
            if any(each not in gone for each in aliases[at:]):
                yield Edit("", units.start(alias), units.start(aliases[at + 1]))
            else:
                yield Edit("", units.end(aliases[at - 1]), units.end(alias))


def _variables(units: Units, function: Any, unused: set[str]) -> Iterator[Edit]:
    unused = unused - scopes.shared(function)
    for node in function.body if len(function.body) > 1 else ():
        if isinstance(node, ast.Assign) and all(
            getattr(t, "id", "") in unused for t in node.targets
        ):
            if all(isinstance(each, _PURE) for each in ast.walk(node.value)):
                yield from _line(units, node)


def _line(units: Units, node: Any) -> Iterator[Edit]:
    """Deletes a statement that has its lines to itself."""
    start, end = units.start(node), units.end(node)
    before, after = (
        units.lines[start.row - 1][: start.column - 1],
        units.lines[end.row - 1][end.column - 1 :],
    )
    if not (before + after).strip() and units.continues_after(end.row):
        yield Edit("", Location(start.row, 1), Location(end.row + 1, 1))
