"""Where each operation came from. It is kept apart, so that the IR has no positions."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

CALLEE = "()"
_GROUPING = (ast.Tuple, ast.List, ast.Starred, ast.keyword)


class Layout(NamedTuple):
    tree: ast.Module
    nodes: list[list[Any]]  # By function and operation. Each list ends with the definition.

    def find(self, function: int, index: int, name: str) -> list[Any]:
        """An operation's node, or its `CALLEE`, or where it names a variable or parameter."""
        node = self.nodes[function][index]
        if name in ("", CALLEE):
            return [node.func if name else node]
        if index < 0:
            return [n for n in ast.walk(node.args) if isinstance(n, ast.arg) and n.arg == name]
        operands = _operands(node)
        return [each for each in operands if isinstance(each, ast.Name) and each.id == name]


def _operands(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        is_method = isinstance(child, ast.Attribute) and child is getattr(node, "func", None)
        yield from _operands(child) if is_method or isinstance(child, _GROUPING) else [child]
