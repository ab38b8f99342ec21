"""Where a variable is read, by the syntax. The IR leaves out parts that can't hold a tensor."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def of(name: str, scope: ast.AST) -> Iterator[ast.Name]:
    """In a module or a function, and in those within it that have no variable of that name."""
    pending: list[Any] = [*ast.iter_child_nodes(scope)]
    for node in pending:
        if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load):
            yield node
        elif isinstance(node, _SCOPES) and _hides(node, name):
            pending += [node.args, *getattr(node, "decorator_list", ())]
        else:
            pending += ast.iter_child_nodes(node)


def _hides(function: ast.AST, name: str) -> bool:
    nodes = [*ast.walk(function)]
    if any(isinstance(each, ast.Global | ast.Nonlocal) and name in each.names for each in nodes):
        return False
    stored = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return name in stored or any(isinstance(n, ast.arg) and n.arg == name for n in nodes)
