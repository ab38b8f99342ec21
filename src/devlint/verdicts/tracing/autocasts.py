"""Finds what turns CUDA's autocast on around an operation, in its function or up its callers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from devlint import ir
from devlint.flow.values import Value
from devlint.knowledge import ecosystem, libraries, refusals
from devlint.project import bindings
from devlint.project.symbols import Class, Function
from devlint.verdicts.tracing.frames import Point
from devlint.verdicts.tracing.trace import Trace, cached


class Region(NamedTuple):
    start: Point  # The call of `autocast`, or of a trainer.
    is_half: bool  # It is known to cast to float16.
    is_optional: bool = False
    calls: tuple[Point, ...] = ()  # Those that lead from it to the operation's function.


def around(trace: Trace, point: Point) -> list[Region]:
    function = point.function
    managers = (n for op in function.order.managers(point.at) for n in op.managers)
    for manager in reversed([*managers]):
        home, made = bindings.expression(trace.project, function, manager)
        name = bindings.qualified(home, made)
        if name in refusals.AUTOCASTS and isinstance(home.op(made), ir.Call):
            found = _region(trace.point(home, made), refusals.AUTOCASTS[name])
            if found is not None:
                return found
        elif _may_switch(name):
            return []
    return _of_callers(trace, function)


def _may_switch(name: str) -> bool:
    """Whether a context manager or a decorator may turn it off. The project's own ones may."""
    return not name.startswith(("torch.", "builtins.")) or ".amp." in name or "autocast" in name


def _region(point: Point, parameters: tuple[str, ...]) -> list[Region] | None:
    """It is empty if the call turns autocast off, and None if it is for another kind of device."""
    function, op = point.function, point.call
    given = {name: op.argument(at, name) for at, name in enumerate(parameters)}
    kind, dtype, enabled = map(given.get, ("device_type", "dtype", "enabled"))
    if kind is not None and (point.value(kind).on_cpu or point.value(kind).text in ("mps", "xpu")):
        return None
    if op.starred or "" in dict(op.keywords) or not function.constants.get(enabled or 0, True):
        return []
    is_half = dtype is None or bindings.qualified(function, dtype) in refusals.HALF
    is_sure = enabled is None or enabled in function.constants
    return [Region(point, is_half, not (is_sure or point.value(enabled or 0).exact))]


@cached(recursive=[])
def _of_callers(trace: Trace, function: Function) -> list[Region]:
    """The first that is found of each kind."""
    decorators = map(function.module.resolve, function.code.decorators)
    if any(not isinstance(each, str) or _may_switch(each) for each in decorators):
        return []  # The IR doesn't have their arguments.
    found: dict[object, Region] = {}
    for each in _trainers(trace, function):
        found.setdefault(each[1:3], each)
    for call in _calls(trace, function):
        for each in around(trace, call):
            found.setdefault(each[1:3], each._replace(calls=(*each.calls, call)))
    return [*found.values()]


def _calls(trace: Trace, function: Function) -> Iterator[Point]:
    for summary, event in trace.callers.calls(function) if function.index else ():
        yield trace.point(summary.function, event.at)
    # A training loop most often gets its model as an argument.
    if function.name == "forward" and function.owner:
        for module in trace.project.users(function.owner, "autocast"):
            for point in trace.points(module.mentioning("autocast")):
                models = (each.data for each in callees(trace, point))
                if any(type(each) is Class and each.call_method is function for each in models):
                    yield point


def callees(trace: Trace, point: Point) -> list[Value]:
    """What `criterion(...)` or `self.loss(...)` may run, also where it is an argument."""
    if not isinstance(op := point.op, ir.Call):
        return []
    if not op.method:
        value = point.value(op.callee)
        return [value, *(trace.callers.given(value.path) if value.path else ())]
    function, owner = point.function.outermost, point.function.outermost.owner
    constructor = owner and owner.method("__init__")
    if constructor and function.own_attributes([point.function.callee(op)]) == [op.method]:
        return [*filter(None, [trace.solver.summary(constructor).stores.get(op.method)])]
    return []


def _trainers(trace: Trace, hook: Function) -> Iterator[Region]:
    """Lightning's trainers with mixed precision, in the functions that name the hook's class."""
    if hook.name not in refusals.AUTOCAST_HOOKS or not hook.owner:
        return
    for module in trace.project.users(hook.owner, "precision"):
        for point in trace.points(module.mentioning(hook.owner.name)):
            function, op = point.function, point.op
            name = libraries.public_name(bindings.qualified(function, point.at))
            if isinstance(op, ir.Call) and name in ecosystem.TRAINERS:
                precision = function.constants.get(op.argument(None, "precision") or 0)
                is_on_cpu = function.op(op.argument(None, "accelerator")) == ir.Device("cpu")
                if precision in refusals.MIXED_PRECISIONS and not is_on_cpu:
                    yield Region(point, refusals.MIXED_PRECISIONS[precision])
