"""Carries out a range of operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from devlint import ir
from devlint.flow.joins import holding
from devlint.flow.transfer import attributes, calls, control, devices, elements, operators, symbols
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import moves
from devlint.flow.transfer.updates import store_item
from devlint.flow.values import PLAIN, UNKNOWN, Value


def run(frame: Frame, start: int, end: int) -> None:
    ops, registers, at = frame.ops, frame.registers, start
    while at < end:
        op = ops[at]
        frame.at = at
        handler = _VALUES.get(type(op))
        if handler:
            registers[at] = handler(frame, op)
            at += 1
        else:
            at = _CONTROL[type(op)](frame, op)
            if not frame.live:
                return


def _closure(frame: Frame, op: ir.Closure) -> Value:
    function = frame.module.function(op.function)
    if function.outermost is not function:  # A lambda at the top of a file is solved by itself.
        frame.uncalled[function] = frame.at
    # It holds the outer function's arguments, as the variables that it captures depend on them.
    given = tuple(frame.arguments) if frame.function is function.outermost else ()
    return holding(Value("function", data=function), given)


def _yield(frame: Frame, op: ir.Yield) -> Value:
    frame.yielded.append(frame.registers[op.value])
    frame.note("returned", frame.yielded[-1])
    return UNKNOWN


_VALUES: dict[type[ir.Op], Callable[[Frame, Any], Value]] = {
    ir.Global: symbols.load,
    ir.Import: symbols.imported,
    ir.Attribute: attributes.evaluate,
    ir.Store: attributes.assign,
    ir.Item: elements.evaluate,
    ir.Iterate: elements.iterate,
    ir.Unpack: elements.unpack,
    ir.Bind: elements.bind,
    ir.StoreItem: store_item,
    ir.Call: calls.evaluate,
    ir.Discard: moves.discard,
    ir.Operate: operators.operate,
    ir.Augment: operators.augment,
    ir.Unary: operators.unary,
    ir.Compare: operators.compare,
    ir.Sequence: operators.build_sequence,
    ir.Mapping: operators.build_mapping,
    ir.Device: devices.literal,
    ir.Gpu: lambda frame, op: devices.numbered(frame, op.index),
    ir.Closure: _closure,
    ir.Yield: _yield,
    ir.Copy: lambda frame, op: frame.registers[op.value],
    ir.Format: lambda frame, op: PLAIN,
    ir.Unknown: lambda frame, op: UNKNOWN,
}
_CONTROL: dict[type[ir.Op], Callable[[Frame, Any], int]] = {
    ir.If: control.branch,
    ir.Choose: control.branch,
    ir.And: control.short_circuit,
    ir.Or: control.short_circuit,
    ir.Either: control.either,
    ir.Assume: control.assertion,
    ir.Loop: control.loop,
    ir.Collect: control.collect,
    ir.With: control.managed,
    ir.Catch: control.attempt,
    ir.Finally: control.finally_,
    ir.Return: control.return_,
    ir.Raise: control.raise_,
    ir.Leave: control.leave,
}
