"""Which operations of a function are sure to run along with which."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from devlint.ir.code import Op

_Kind = Literal["branch", "loop", "generator", "attempt"]
EXITS = ("return", "yield", "leave", "raise", "assume")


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


def _ranges(at: int, op: Op) -> list[tuple[_Kind, int, int]]:
    name = op[0]
    if name in ("if", "choose"):
        return [("branch", at + 1, op[2]), ("branch", op[2], op[3])]
    if name in ("and", "or"):
        return [("branch", at + 1, op[3])]
    if name == "either" and len(op[1]) > 1:
        return [("branch", *pair) for pair in zip(op[1], (*op[1][1:], op[2]), strict=True)]
    if name in ("loop", "collect"):
        return [("generator" if op[1] == "generator" else "loop", at + 1, op[-1])]
    return [("attempt", at + 1, op[2])] if name == "catch" and op[1] else []


class Order:
    """Position -1 is the start of the function."""

    def __init__(self, ops: Sequence[Op]) -> None:
        self._ops = ops
        self._exits = [at for at, op in enumerate(ops) if op[0] in EXITS]
        self._withs = [at for at, op in enumerate(ops) if op[0] == "with"]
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

    def managers(self, at: int) -> list[Op]:
        """The `with` operations around an operation."""
        return [self._ops[head] for head in self._withs if head < at < self._ops[head][2]]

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
        name, taken = self._ops[at][0], {block.head: block for block in self.blocks(first)}
        if any(taken.get(block.head, block) is not block for block in self.blocks(at)):
            return False  # It is on the other side of a branch.
        loop = next((b for b in self.blocks(at) if b.kind in ("loop", "generator")), None)
        is_filter = name == "assume" and loop and self._ops[loop.head][0] == "collect"
        if loop and (name == "leave" or is_filter):
            return later in loop
        return raises or name not in ("raise", "assume")

    def is_fallback(self, at: int) -> bool:
        """Whether it is in an `except` clause."""
        later = (block.head + 1 for block in self.blocks(at) if block.start > block.head + 1)
        heads = (n for n in later if self._ops[n - 1][0] == "either")
        return any(self._ops[n][0] == "catch" for n in heads)

    def caught(self, at: int) -> set[str]:
        """The names, in lower case, of the errors that are handled around an operation."""
        attempts = (block for block in self.blocks(at) if block.kind == "attempt")
        return {name for block in attempts for name in self._ops[block.head][1]}
