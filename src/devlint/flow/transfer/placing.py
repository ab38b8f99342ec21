"""Whether code that is handed around, and not called here, sends tensors to a device."""

from __future__ import annotations

from devlint.flow.summary import Summary
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import Tag, Value
from devlint.knowledge import operations
from devlint.project.symbols import Class, Function


def function_of(value: Value) -> Function | None:
    """What calling it runs, if that is the project's own code."""
    function = value.data.call_method if type(value.data) is Class else value.data
    return function if type(function) is Function else None


def summary_of(frame: Frame, function: Function) -> Summary:
    is_nested = function.outermost is not function
    return frame.solver.closure(frame, function) if is_nested else frame.solver.summary(function)


def may_place(frame: Frame, function: Function) -> bool:
    return _sends(function) or "places" in summary_of(frame, function).traits


def is_placing(frame: Frame, value: Value) -> bool:
    """Whether it is a callback or a transform that may."""
    function = function_of(value)
    return may_place(frame, function) if function else value.data is Tag.PLACING_TRANSFORM


def is_wrapped_to_place(function: Function) -> bool:
    """Whether one of its decorators may move its arguments or its result."""
    decorators = map(function.module.resolve, function.code.decorators)
    return any(_sends(each) for each in decorators if isinstance(each, Function))


def _sends(function: Function) -> bool:
    closures = map(function.module.function, function.code.closures)
    return not operations.SENDING.isdisjoint(function.code.mentions) or any(map(_sends, closures))
