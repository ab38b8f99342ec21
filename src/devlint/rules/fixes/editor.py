"""Runs codemods, and reduces what they change to edits of the original text.

A file is never written from its tree, because LibCST doesn't round-trip every file.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any

import libcst as cst

from devlint.diagnostic import Edit, Fix, Location
from devlint.facts import Span
from devlint.source.tree import Tree, code_of
from devlint.source.units import Units

_TOKEN = re.compile(r"\w+|\n\s*|\W")
_VISIBLE = re.compile(r"[^\s\\]")


class Codemod(cst.CSTTransformer):
    """Rewrites the node that it is run on. Leaving it as it is means that there is no fix."""

    def on_visit(self, node: cst.CSTNode) -> bool:
        return False


Change = tuple[cst.CSTNode | None, Codemod]


class Editor:
    def __init__(self, units: Units) -> None:
        self.units = units
        self._trees: dict[cst.CSTNode, Tree] = {}

    def nodes(self, at: Span) -> list[cst.CSTNode]:
        """The simple statement and the expression that stand at a span, outermost first."""
        tree = self.units.tree(at.start.row)
        if tree.module not in self._trees:
            self._trees.update(dict.fromkeys(tree.parents, tree))
        return tree.nodes_at(at.start, at.end)

    def node(self, at: Span) -> cst.CSTNode | None:
        return next(reversed(self.nodes(at)), None)

    def span(self, node: cst.CSTNode) -> Span:
        return Span(self.units.path, *self._trees[node].span(node))

    def outer_span(self, node: cst.CSTNode) -> tuple[Location, Location]:
        return self._trees[node].outer_span(node)

    def parent(self, node: cst.CSTNode) -> Any:
        return self._trees[node].parents[node]

    def ancestry(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """The node and all those around it."""
        parents = self._trees[node].parents
        yield node
        while parents[node] is not node:
            yield (node := parents[node])

    def margin(self, node: cst.CSTNode) -> str | None:
        """What stands before a node on its line, if that is only indentation."""
        start = self._trees[node].outer_span(node)[0]
        before = self.units.lines[start.row - 1][: start.column - 1]
        return None if before.strip() else before

    def fix(self, message: str, changes: Sequence[Change], doubt: str = "") -> Fix | None:
        """A fix that is safe unless there is a doubt, which then ends its message."""
        each = [self.edits(node, codemod) if node else [] for node, codemod in changes]
        edits = [edit for found in each for edit in found] if all(each) else []
        return self.assemble(message, edits, doubt, [node for node, _ in changes if node])

    def assemble(
        self, message: str, edits: Sequence[Edit], doubt: str, nodes: Sequence[cst.CSTNode]
    ) -> Fix | None:
        """The same from edits to these nodes. There is none if two of them overlap."""
        ordered = sorted(dict.fromkeys(edits), key=lambda each: (each.location, each.end_location))
        if not ordered or any(b.location < a.end_location for a, b in pairwise(ordered)):
            return None
        around = (above for node in nodes for above in self.ancestry(node))
        if any(isinstance(node, cst.FormattedStringExpression) and node.equal for node in around):
            doubt = doubt or "the f-string prints its own source"
        if doubt:
            return Fix("unsafe", f"{message}; {doubt}", tuple(ordered))
        return Fix("safe", message, tuple(ordered))

    def edits(self, node: cst.CSTNode, codemod: Codemod) -> list[Edit]:
        start, end = self._trees[node].outer_span(node)
        indent = ""
        if isinstance(node, cst.BaseStatement):  # It is printed without its block's indentation.
            indent, node = self.margin(node) or "", node.with_changes(leading_lines=())
        result = node.visit(codemod)
        parts = result if isinstance(result, cst.FlattenSentinel) else [result]
        old = code_of(node).removesuffix("\n")
        new = "".join(code_of(part) for part in parts if isinstance(part, cst.CSTNode))
        text = self.units.text(start, Location(end.row, len(self.units.lines[end.row - 1]) + 1))
        return [
            Edit(
                re.sub(r"\n(?!\n)", "\n" + indent, content),
                _locate(old, first, text, start),
                _locate(old, last, text, start),
            )
            for first, last, content in _differences(old, new.removesuffix("\n"))
        ]


def _differences(old: str, new: str) -> Iterator[tuple[int, int, str]]:
    """The pieces of `old` that give way, in whole tokens, each with what comes in its place."""
    if new.startswith(old):
        yield from [(len(old), len(old), new[len(old) :])] if new != old else []
        return
    if old in new:
        before, _, after = new.rpartition(old)
        yield from (each for each in [(0, 0, before), (len(old), len(old), after)] if each[2])
        return
    a, b = _TOKEN.findall(old), _TOKEN.findall(new)
    while a and b and a[-1] == b[-1]:
        del a[-1], b[-1]
    for tag, i, j, k, m in SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
        if tag != "equal":
            yield len("".join(a[:i])), len("".join(a[:j])), "".join(b[k:m])


def _locate(printed: str, offset: int, text: str, start: Location) -> Location:
    """Where an offset in printed code lies in the file, whose whitespace may differ."""
    ours, theirs = ([m.start() for m in _VISIBLE.finditer(each)] for each in (printed, text))
    count = bisect_left(ours, offset)
    if count and (count == len(ours) or ours[count] != offset or ours[count - 1] == offset - 1):
        gap = offset - ours[count - 1] - 1
        offset = min(theirs[count - 1] + 1 + gap, *theirs[count : count + 1], len(text))
    else:
        offset = theirs[count]
    rows, column = text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset)
    return Location(start.row + rows, column if rows else start.column + offset)
