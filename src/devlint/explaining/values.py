"""The values on a line, each with where it lives and the lines that put it there."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from devlint import ir
from devlint.explaining import provenance, wording
from devlint.facts import Span
from devlint.flow.values import Anchor, Origin, Value, leaves
from devlint.ir.code import operands
from devlint.project import bindings
from devlint.project.symbols import Function
from devlint.verdicts.tracing import At, Point, Trace

Step = tuple[Span, str]
_EXPRESSIONS = (
    ir.Global, ir.Attribute, ir.Item, ir.Call, ir.Operate, ir.Unary, ir.Compare, ir.Choose,
    ir.And, ir.Or, ir.Collect, ir.Unknown,
)  # fmt: skip
_MAX_CALLERS = 3


class Placement(NamedTuple):
    at: Span
    where: str  # It follows the expression's text, as in "is on the CPU".
    steps: tuple[Step, ...]


def on_row(trace: Trace, row: int) -> list[Placement]:
    """In the order of evaluation. Numbers, strings and the like are left out."""
    found: dict[Span, Placement] = {}
    for function in trace.module.functions():
        written = chain(_parameters(trace, function, row), _expressions(trace, function, row))
        for at, point, register in written:
            parts = [each for each in leaves(point.value(register)) if wording.has_device(each)]
            if parts and at not in found:
                steps = (step for each in parts for step in _steps(trace, point, register, each))
                where = wording.whereabouts(point.value(register))
                found[at] = Placement(at, where, tuple(dict.fromkeys(steps)))
    return list(found.values())


def _parameters(trace: Trace, function: Function, row: int) -> Iterator[tuple[Span, Point, int]]:
    for number, parameter in enumerate(function.code.parameters):
        for at in trace.module.files.spans(*function.key, -1, parameter.name):
            if at.start.row == row and trace.solver.finished(function):
                yield at, trace.point(function, function.code.start), ~number


def _expressions(trace: Trace, function: Function, row: int) -> Iterator[tuple[Span, Point, int]]:
    """Each that starts in the row, with a register that holds its value at some point."""
    for point in sorted(trace.points([function]), key=_finishing):
        op, whole = point.op, trace.span(point)
        if not whole.start.row <= row <= whole.end.row:
            continue
        found = [
            (at, point, slot)
            for slot in operands(op)
            if slot < 0 and not (isinstance(op, ir.Bind) and slot == op.slot)
            for at in trace.spans(point, slot)[:1]
        ]
        is_named = isinstance(op, (ir.Global, ir.Attribute)) and _is_called(point)
        if isinstance(op, _EXPRESSIONS) and point.at in function.users and not is_named:
            found.append((whole, point, point.at))
        elif isinstance(op, ir.Bind):
            found.append((trace.operand_span(point, op.slot) or whole, point, op.value))
        yield from (each for each in found if each[0].start.row == row)


def _finishing(point: Point) -> float:
    """A conditional expression or a comprehension comes before its parts in the IR."""
    op = point.op
    return op.end - 0.5 if isinstance(op, (ir.Choose, ir.And, ir.Or, ir.Collect)) else point.at


def _is_called(point: Point) -> bool:
    """Whether it only names a function that devlint knows nothing of."""
    user = point.function.consumer(point.at)
    is_callee = isinstance(user, ir.Call) and user.callee == point.at and not user.method
    return is_callee and wording.is_unknown(point.value(point.at))


def _steps(trace: Trace, point: Point, register: int, value: Value) -> Iterator[Step]:
    def earliest(has: provenance.Property) -> tuple[Point, int]:
        return provenance.earliest(trace, point, register, has)

    for origin in value.origins:
        yield from _history(trace, origin)
    if value.kind == "array":
        yield _span(trace, *earliest(lambda each: each.kind == "array")), "it is an array from here"
    elif value.on_cpu and not value.origins:
        yield _span(trace, *earliest(lambda each: each.on_cpu)), "it is put on the CPU here"
    for root in wording.followed(value):
        there, first = earliest(_follows(root))
        yield from _following(trace, there, first, root)
    if value.is_from_unseen_code:
        there, first = earliest(lambda each: each.is_from_unseen_code)
        yield _span(trace, there, first), f"{_lost(there, first)}, and takes it to move nothing"
    elif wording.is_unknown(value):
        there, first = earliest(wording.is_unknown)
        yield _span(trace, there, first), _lost(there, first)


def _history(trace: Trace, origin: Origin) -> Iterator[Step]:
    """A value from another function or an attribute has an origin there too."""
    first = trace.first(origin)
    yield trace.span(first), wording.about(first)
    if origin.cause != first.cause or origin.role == "placed":
        yield trace.span(origin), wording.about(origin)


def _following(trace: Trace, point: Point, register: int, root: Anchor) -> Iterator[Step]:
    if register >= 0 and (root.function is None or isinstance(point.op, ir.Call)):
        is_device = point.value(register).kind == "device"
        yield (
            trace.span(point),
            "the device is chosen here" if is_device else "it gets its device here",
        )
        given = (each for each in operands(point.op) if point.value(each).kind == "device")
        for device in () if is_device or root.function else islice(given, 1):
            there, first = provenance.earliest(trace, point, device, _follows(root))
            yield _span(trace, there, first), "the device is chosen here"
    elif root.function is None:
        yield _span(trace, point, register), "it has that device when it is read here"
    if root.function is None:
        return
    yield trace.span(At(root.function)), wording.assumption(root)
    calls = trace.callers.calls(root.function)
    passed = ((s, e.at, v) for s, e in calls if e.given and (v := e.given[root.parameter]))
    for caller, at, value in islice(passed, _MAX_CALLERS):
        name = root.function.code.parameters[root.parameter].name
        yield trace.span(At(caller.function, at)), f"here `{name}` {wording.whereabouts(value)}"


def _follows(root: Anchor) -> provenance.Property:
    return lambda value: root in value.roots


def _span(trace: Trace, point: Point, register: int) -> Span:
    return (trace.operand_span(point, register) if register < 0 else None) or trace.span(point)


def _lost(point: Point, register: int) -> str:
    """What devlint couldn't follow."""
    function, op = point.function, point.function.op(register)
    name = function.spelling(register)
    is_torch = bindings.qualified(function, register).startswith("torch.")
    if is_torch and point.context.default_device:
        return "a default device is in force here, and devlint doesn't follow which"
    if is_torch and point.context.no_gpu:
        return "this runs only without a GPU, so devlint doesn't follow it"
    if isinstance(op, ir.Call) and provenance.callee(point):
        return f"devlint reads `{name}`, but can't tell what it returns for these arguments"
    if isinstance(op, ir.Call) and (qualified := bindings.qualified(function, register)):
        return f"devlint's facts about libraries don't cover this call of `{qualified}`"
    if isinstance(op, ir.Call):
        return f"devlint can't tell which code {f'`{name}`' if name else 'this call'} runs"
    if register in function.constants or not name:
        return "devlint doesn't follow this expression"
    return f"devlint can't tell what `{name}` was last given"
