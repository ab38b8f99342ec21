"""Removes a test for CUDA whose two sides differ only in where they put things."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import libcst as cst

from devlint.diagnostic import Edit
from devlint.rules.fixes import statements
from devlint.rules.fixes.editor import Editor
from devlint.source.tree import walk


def removal(editor: Editor, test: cst.CSTNode, moves: Collection[cst.CSTNode]) -> list[Edit]:
    """Keeps the side that has the moves. Empty if the other side does anything else."""
    node = editor.parent(test)
    inside = {above for move in moves for above in editor.ancestry(move)}
    if isinstance(node, cst.IfExp):
        kept, other = (node.body, node.orelse) if node.body in inside else (node.orelse, node.body)
        is_alike = _unplaced([kept], moves) == _unplaced([other], ())
        return statements.keep_side(editor, node, kept) if is_alike else []
    if not isinstance(node, cst.If) or isinstance(node.orelse, cst.If):
        return []
    body, rest = statements.flattened(node.body), statements.following(editor, node)
    returns = isinstance(body[-1], cst.Return) and node.orelse is None
    other_suite = node.orelse.body if node.orelse else None
    others = statements.flattened(other_suite) if other_suite else rest if returns else []
    if node.body in inside:
        if _unplaced(body, moves) == _unplaced(others, ()):
            return statements.keep_branch(editor, node, node.body, rest if returns else ())
    elif (other_suite or returns) and _unplaced(body, ()) == _unplaced(others, moves):
        return statements.keep_branch(editor, node, other_suite)
    return []


class _Unplace(cst.CSTTransformer):
    """Takes out the moves, and any `.cpu()`."""

    def __init__(self, moves: Collection[cst.CSTNode]) -> None:
        super().__init__()
        self.moves = moves

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> Any:
        func, args = updated_node.func, updated_node.args
        name = func.attr.value if isinstance(func, cst.Attribute) else ""
        is_move = original_node in self.moves
        is_cast = any(not each.keyword or each.keyword.value == "dtype" for each in args[1:])
        is_placing = name == "cpu" or (is_move and name in ("cuda", "to") and not is_cast)
        if isinstance(func, cst.Attribute) and is_placing:
            return func.value
        if not is_move:
            return updated_node
        plain = [each for each in args if not (each.keyword and each.keyword.value == "device")]
        return updated_node.with_changes(args=plain).visit(_WithoutCuda())


class _WithoutCuda(cst.CSTTransformer):
    def leave_Attribute(self, original_node: cst.Attribute, updated_node: cst.Attribute) -> Any:
        return updated_node.value if updated_node.attr.value == "cuda" else updated_node


def _unplaced(nodes: Sequence[cst.CSTNode], moves: Collection[cst.CSTNode]) -> list[list[object]]:
    """What they do apart from placing things, in a form that ignores layout."""
    plain: list[Any] = [node.visit(_Unplace(moves)) for node in nodes]
    return [_shape(each) for each in plain if not _does_nothing(each)]


def _shape(node: cst.CSTNode) -> list[object]:
    words = ((each, parent, getattr(each, "value", None)) for each, parent in walk(node))
    return [(type(a), a is b or type(b), word if type(word) is str else "") for a, b, word in words]


def _does_nothing(node: cst.CSTNode) -> bool:
    if isinstance(node, cst.Assign) and len(node.targets) == 1:
        return _shape(node.targets[0].target) == _shape(node.value)
    is_name = isinstance(node, cst.Expr) and isinstance(node.value, cst.Name | cst.Attribute)
    return is_name or isinstance(node, cst.Pass)
