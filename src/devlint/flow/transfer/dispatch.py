"""Carries out a range of operations."""

from __future__ import annotations

from collections.abc import Callable

from devlint.flow.joins import holding
from devlint.flow.transfer import (
    attributes,
    calls,
    control,
    devices,
    elements,
    operators,
    symbols,
    updates,
)
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import moves
from devlint.flow.values import PLAIN, UNKNOWN, Value
from devlint.ir.code import Op


def run(frame: Frame, start: int, end: int) -> None:
    ops, registers, at = frame.ops, frame.registers, start
    while at < end:
        op = ops[at]
        frame.at = at
        handler = _VALUES.get(op[0])
        if handler:
            registers[at] = handler(frame, op)
            at += 1
        else:
            at = _CONTROL[op[0]](frame, op)
            if not frame.live:
                return


def _closure(frame: Frame, op: Op) -> Value:
    function = frame.module.function(op[1])
    if function.outermost is not function:  # A lambda at the top of a file is solved by itself.
        frame.uncalled[function] = frame.at
    # It holds its maker's arguments, in terms of which the variables around it are known.
    given = tuple(frame.arguments) if frame.function is function.outermost else ()
    return holding(Value("function", data=function), given)


def _yield(frame: Frame, op: Op) -> Value:
    frame.yielded.append(frame.registers[op[1]])
    frame.note("returned", frame.yielded[-1])
    return UNKNOWN


_VALUES: dict[str, Callable[[Frame, Op], Value]] = {
    "global": symbols.load,
    "import": symbols.imported,
    "attribute": attributes.evaluate,
    "store": attributes.assign,
    "item": elements.evaluate,
    "iterate": elements.iterate,
    "unpack": elements.unpack,
    "bind": elements.bind,
    "store_item": updates.store_item,
    "call": calls.evaluate,
    "discard": moves.discard,
    "operate": operators.operate,
    "augment": operators.augment,
    "unary": operators.unary,
    "compare": operators.compare,
    "sequence": operators.build_sequence,
    "mapping": operators.build_mapping,
    "device": devices.literal,
    "gpu": lambda frame, op: devices.numbered(frame, op[1]),
    "closure": _closure,
    "yield": _yield,
    "copy": lambda frame, op: frame.registers[op[1]],
    "format": lambda frame, op: PLAIN,
    "unknown": lambda frame, op: UNKNOWN,
}
_CONTROL: dict[str, Callable[[Frame, Op], int]] = {
    "if": control.branch,
    "choose": control.branch,
    "and": control.short_circuit,
    "or": control.short_circuit,
    "either": control.either,
    "assume": control.assertion,
    "loop": control.loop,
    "collect": control.collect,
    "with": control.managed,
    "catch": control.attempt,
    "finally": control.finally_,
    "return": control.return_,
    "raise": control.raise_,
    "leave": control.leave,
}
