"""The operations that run along with one operation, in order."""

from __future__ import annotations

from collections.abc import Iterator

from devlint.ir.order import EXITS
from devlint.project.symbols import Function

# Operations on each side, so that a long function with many findings takes linear time.
_REACH = 200


def around(function: Function, at: int) -> Iterator[tuple[int, bool]]:
    """Each operation, and whether it runs whenever the one at `at` does.

    It ends where the run may leave: at a `return` or an `assert`, or with this pass of a loop.
    """
    ops, order = function.code.ops, function.order
    for index in range(max(at - _REACH, function.code.start), at):
        yield index, order.precedes(index, at)
    blocks = [*order.blocks(at)]
    end = min([at + _REACH, len(ops), *(each.end for each in blocks if each.kind != "branch")])
    other_sides = [range(each.end, order.end_of(each.head)) for each in blocks]
    for index in range(at, end):
        if not any(index in side for side in other_sides):
            if isinstance(ops[index], EXITS):
                return
            block = next(order.blocks(index), None)
            yield index, block is None or at in block
