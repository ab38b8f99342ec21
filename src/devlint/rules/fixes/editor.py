"""Runs codemods, and reduces what they change to edits of the original text.

A file is never written from its tree, because LibCST doesn't round-trip every file.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, groupby, pairwise
from typing import Any

import libcst as cst

from devlint.diagnostic import Edit, Fix, Location
from devlint.facts import Span
from devlint.source.tree import Tree, code_of
from devlint.source.units import Units

_TOKEN = re.compile(r"\w+|\n\s*|\W")
_VISIBLE = re.compile(r"[^\s\\]")
_WINDOW = 400  # Tokens. difflib's time grows with the square of what it is given, or faster.
_Opcode = tuple[str, int, int, int, int]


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
        locate = _Alignment(old, text, start).locate
        return [
            Edit(re.sub(r"\n(?!\n)", "\n" + indent, content), locate(first), locate(last))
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
    offsets = [0, *accumulate(map(len, a))]
    # Changes that a window's edge has split are joined again.
    for is_equal, run in groupby(_opcodes(a, b), key=lambda each: each[0] == "equal"):
        if not is_equal:
            opcodes = list(run)
            (_, i, _, k, _), (_, _, j, _, m) = opcodes[0], opcodes[-1]
            yield offsets[i], offsets[j], "".join(b[k:m])


def _opcodes(a: list[str], b: list[str]) -> Iterator[_Opcode]:
    """difflib's, but long code is compared a window at a time."""
    x = y = 0
    while max(len(a) - x, len(b) - y) > _WINDOW:
        if a[x : x + 1] == b[y : y + 1]:
            yield "equal", x, x + 1, y, y + 1
            x, y = x + 1, y + 1
            continue
        middle_a, middle_b = x + _WINDOW // 2, y + _WINDOW // 2
        for tag, i, j, k, m in _in_window(a, b, x, y):
            if i < middle_a and k < middle_b:  # A later difference may be due to the window's edge.
                yield tag, i, j, k, m
                x, y = j, m
    yield from _in_window(a, b, x, y)


def _in_window(a: list[str], b: list[str], x: int, y: int) -> list[_Opcode]:
    matcher = SequenceMatcher(None, a[x : x + _WINDOW], b[y : y + _WINDOW], autojunk=False)
    return [(tag, x + i, x + j, y + k, y + m) for tag, i, j, k, m in matcher.get_opcodes()]


class _Alignment:
    """Of printed code with its text in the file, whose whitespace may differ."""

    def __init__(self, printed: str, text: str, start: Location) -> None:
        self._ours, self._theirs = (
            [match.start() for match in _VISIBLE.finditer(each)] for each in (printed, text)
        )
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._length, self._start = len(text), start

    def locate(self, offset: int) -> Location:
        ours, theirs = self._ours, self._theirs
        count = bisect_left(ours, offset)
        if count and (count == len(ours) or ours[count] != offset or ours[count - 1] == offset - 1):
            gap = offset - ours[count - 1] - 1
            offset = min(theirs[count - 1] + 1 + gap, *theirs[count : count + 1], self._length)
        else:
            offset = theirs[count]
        rows = bisect_right(self._line_starts, offset) - 1
        first_column = 1 if rows else self._start.column
        return Location(self._start.row + rows, first_column + offset - self._line_starts[rows])
