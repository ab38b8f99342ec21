"""Calls that run one of the project's functions in another process or thread."""

from __future__ import annotations

from devlint import ir
from devlint.flow.summary import Call
from devlint.flow.transfer import project_calls
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model
from devlint.flow.values import NUMBER, UNKNOWN, Value
from devlint.knowledge import training


def model(name: str) -> Model | None:
    return _launch if name in training.LAUNCHERS else None


def _launch(frame: Frame, call: Call, name: str) -> Value | None:
    parameter, added = training.LAUNCHERS[name]
    target = call.value(0 if added else None, parameter)
    given = call.get(1 if added else None, "args")
    if not (target.kind == "function" and given and given.value.exact) or "kwargs" in call.keywords:
        return None
    display = frame.function.op(given.register)
    spelled = display.items if isinstance(display, ir.Sequence) and not display.starred else ()
    registers = spelled or [None] * len(given.value.items)
    inner = Call([NUMBER] * added + [*given.value.items], [None] * added + [*registers])
    project_calls.enter(frame, inner, target.function, *target.items)
    return UNKNOWN
