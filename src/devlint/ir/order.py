"""Which operations of a function are sure to run along with which."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from devlint import ir

_Kind = Literal["branch", "loop", "generator", "attempt"]
EXITS = (ir.Return, ir.Yield, ir.Leave, ir.Raise, ir.Assume)


@dataclass(frozen=True, eq=False)
class Block:
    """A range of operations that may not run, or may not run to its end."""

    kind: _Kind
    head: int  # The operation that governs it.
    start: int
    end: int
    parent: Block | None

    def __contains__(self, at: int) -> bool:
        return self.start <= at < self.end


def _ranges(at: int, op: ir.Op) -> list[tuple[_Kind, int, int]]:
    if isinstance(op, (ir.If, ir.Choose)):
        return [("branch", at + 1, op.otherwise), ("branch", op.otherwise, op.end)]
    if isinstance(op, (ir.And, ir.Or)):
        return [("branch", at + 1, op.end)]
    if isinstance(op, ir.Either) and len(op.starts) > 1:
        return [("branch", *pair) for pair in pairwise((*op.starts, op.end))]
    if isinstance(op, (ir.Loop, ir.Collect)):
        is_lazy = isinstance(op, ir.Collect) and op.kind == "generator"
        return [("generator" if is_lazy else "loop", at + 1, op.end)]
    return [("attempt", at + 1, op.end)] if isinstance(op, ir.Catch) and op.errors else []


class Order:
    """Position -1 is the start of the function."""

    def __init__(self, ops: Sequence[ir.Op]) -> None:
        self._ops = ops
        self._exits = [at for at, op in enumerate(ops) if isinstance(op, EXITS)]
        self._withs = [(at, op) for at, op in enumerate(ops) if isinstance(op, ir.With)]
        self._innermost: list[Block | None] = [None] * (len(ops) + 1)
        for at, op in enumerate(ops):
            for kind, start, end in _ranges(at, op):
                block = Block(kind, at, start, end, self._innermost[at])
                self._innermost[start:end] = [block] * (end - start)

    def blocks(self, at: int) -> Iterator[Block]:
        """Those around an operation, innermost first."""
        block = self._innermost[at]
        while block:
            yield block
            block = block.parent

    def end_of(self, head: int) -> int:
        """Where the last of the blocks that an operation governs ends."""
        return _ranges(head, self._ops[head])[-1][2]

    def managers(self, at: int) -> list[ir.With]:
        """The `with` operations around an operation."""
        return [op for head, op in self._withs if head < at < op.end]

    def precedes(self, first: int, later: int) -> bool:
        """Whether `first` has succeeded whenever `later` runs."""
        block = self._innermost[first]
        return first < later and (block is None or later in block)

    def follows(self, first: int, later: int, loops_run: bool = False, raises: bool = True) -> bool:
        """Whether `later` runs whenever `first` does.

        `loops_run` takes each loop to run at least once. Without `raises`, only the runs that
        raise nothing count.
        """
        entered = (block for block in self.blocks(later) if first not in block)
        if later < first or any(not (loops_run and b.kind != "branch") for b in entered):
            return False
        for index in range(bisect_right(self._exits, first), len(self._exits)):
            if self._exits[index] >= later:
                break
            if self._interrupts(self._exits[index], first, later, raises):
                return False
        return True

    def _interrupts(self, at: int, first: int, later: int, raises: bool) -> bool:
        op, taken = self._ops[at], {block.head: block for block in self.blocks(first)}
        if any(taken.get(block.head, block) is not block for block in self.blocks(at)):
            return False  # It is on the other side of a branch.
        loop = next((b for b in self.blocks(at) if b.kind in ("loop", "generator")), None)
        in_comprehension = loop and isinstance(self._ops[loop.head], ir.Collect)
        if loop and (isinstance(op, ir.Leave) or (in_comprehension and isinstance(op, ir.Assume))):
            return later in loop
        return raises or not isinstance(op, (ir.Raise, ir.Assume))

    def failed_attempts(self, at: int) -> Iterator[range]:
        """The body of each `try` that has the operation in an `except` clause."""
        for head in (block.head for block in self.blocks(at) if block.start > block.head + 1):
            if type(self._ops[head]) is ir.Either and type(op := self._ops[head + 1]) is ir.Catch:
                yield range(head + 2, op.end)

    def caught(self, at: int) -> set[str]:
        """The names, in lower case, of the errors that are handled around an operation."""
        heads = (self._ops[block.head] for block in self.blocks(at))
        return {name for op in heads if isinstance(op, ir.Catch) for name in op.errors}
