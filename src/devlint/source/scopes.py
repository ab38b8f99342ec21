"""The one analysis of scopes: where a file binds and reads its names, by the syntax.

Fixes ask here, and not the IR, which leaves out the parts that can't hold a tensor.
"""

from __future__ import annotations

import ast
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def around(module: ast.Module, row: int) -> Iterator[Any]:
    """The statements and clauses that have this row, outermost first."""
    node: Any = module
    while inner := [b for b in _blocks_at(node, row) if getattr(b, "pattern", b).lineno <= row]:
        yield (node := inner[0])


def innermost(module: ast.Module, row: int) -> ast.AST:
    """The function whose body has this row, or else the module."""
    functions = (n for n in around(module, row) if isinstance(n, FUNCTIONS) and n.lineno < row)
    return [module, *functions][-1]


def reaching(body: list[Any], row: int) -> int:
    """The index of the first statement that ends on or after this row."""
    return bisect_left(
        body, row, key=lambda n: getattr(n, "end_lineno", 0) or n.body[-1].end_lineno
    )


def _blocks_at(node: Any, row: int) -> Iterator[Any]:
    for name in ("body", "handlers", "cases", "orelse", "finalbody"):
        block = getattr(node, name, [])
        at = reaching(block, row)
        yield from block[at : at + 1]


def bound(scope: ast.AST) -> set[str]:
    """The variables, parameters and `as` names in it, and in the scopes within it."""
    nodes = [*ast.walk(scope)]
    stored = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    parameters = (n.arg for n in nodes if isinstance(n, ast.arg))
    return {
        *stored,
        *parameters,
        *(n.asname for n in nodes if isinstance(n, ast.alias) and n.asname),
    }


def shared(function: ast.AST) -> set[str]:
    """The names that it declares `global` or `nonlocal`."""
    statements = (n for n in ast.walk(function) if isinstance(n, ast.Global | ast.Nonlocal))
    return {name for each in statements for name in each.names}


def reads(scope: ast.AST, name: str) -> Iterator[ast.Name]:
    """In a module or a function, and in those within it that have no variable of that name."""
    pending: list[Any] = [*ast.iter_child_nodes(scope)]
    for node in pending:
        if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load):
            yield node
        elif isinstance(node, (*FUNCTIONS, ast.Lambda)) and name in bound(node) - shared(node):
            pending += [node.args, *getattr(node, "decorator_list", ())]
        else:
            pending += ast.iter_child_nodes(node)


def used(scope: ast.AST) -> set[str]:
    """Each name that may be read in it or within it, by a quoted annotation or `__all__` too."""
    nodes = [*ast.walk(scope)]
    names = {n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Store)}
    quoting = [getattr(n, part, None) for n in nodes for part in ("annotation", "returns")]
    assigning = (n for n in nodes if isinstance(n, ast.Assign))
    quoting += [n for n in assigning if "__all__" in map(ast.unparse, n.targets)]
    parts = (n for each in filter(None, quoting) for n in ast.walk(each))
    texts = (n.value for n in parts if isinstance(n, ast.Constant) and isinstance(n.value, str))
    return names.union(*(re.findall(r"\w+", each) for each in texts))
