"""Walks back from a value to the operation that gave it some property, such as its device."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from devlint import ir
from devlint.flow.summary import Calls
from devlint.flow.values import Value, leaves
from devlint.ir.code import operands
from devlint.project import bindings
from devlint.project.symbols import Function
from devlint.verdicts.tracing import Point, Trace

Property = Callable[[Value], bool]


def earliest(trace: Trace, point: Point, register: int, has: Property) -> tuple[Point, int]:
    """The first register on the way here whose value has it, and where that is read.

    It is the result of that point's operation, or else a parameter or a variable from outside.
    """
    seen = {(point.function, point.at, register)}
    while True:
        point = point.to(register) if register >= 0 else point
        before = (
            (there, each)
            for there, each in _inputs(trace, point, register)
            if (there.function, there.at, each) not in seen
            and any(map(has, leaves(there.value(each))))
        )
        if not (found := next(before, None)):
            return point, register
        point, register = found
        seen.add((point.function, point.at, register))


def callee(point: Point) -> Function | None:
    """The project's function that is called here, if devlint knows which."""
    events = (each for each in point.frame.summary.events if each.at == point.at)
    known = (e for e in events if isinstance(e, Calls) and e.given is not None)
    return next((each.callee.function for each in known), None)


def _inputs(trace: Trace, point: Point, register: int) -> Iterator[tuple[Point, int]]:
    """What a register's value may come from, the latest first."""
    if register < 0:
        yield from _assignments(point, register)
        return
    op = point.op
    if isinstance(op, (ir.Attribute, ir.Global)):
        yield from _assignments(point, op.slot)
        elsewhere = (
            b for b in bindings.of(point.function, register) if b.function != point.function
        )
        yield from ((trace.point(each.function, each.at), each.value) for each in elsewhere)
    # In `x.to(device)`, it is the move that places the tensor, and not the choice of device.
    is_device = point.value(register).kind == "device"
    read = op.results if isinstance(op, ir.Choose) else operands(op)
    yield from ((point, n) for n in read if is_device or point.value(n).kind != "device")
    if function := callee(point):
        ends = trace.points([function])
        yield from ((each, each.op.value) for each in ends if isinstance(each.op, ir.Return))


def _assignments(point: Point, slot: int) -> Iterator[tuple[Point, int]]:
    """With the calls that change it in place, as `model.to(device)` does."""
    function, changes = point.function, point.frame.summary.by_slot.get(slot, [])
    for at in sorted({at for at, _, _ in changes if 0 <= at < point.at}, reverse=True):
        op = function.op(at)
        if isinstance(op, (ir.Bind, ir.Store)) and op.slot == slot:
            yield point.to(at), op.value
        elif isinstance(op, (ir.Call, ir.Augment)):
            if function.path(slot) in map(function.path, operands(op)):
                yield point.to(at), at
