"""Whether the tests around an operation let a value get there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import astuple

from devlint import ir
from devlint.flow.values import Origin, Value, leaves
from devlint.flow.verdicts.scenes import Point
from devlint.ir.code import operands
from devlint.knowledge import operations
from devlint.project.symbols import Function


def can_pass(origin: Origin, birth: Point, use: Point) -> bool:
    is_for_cpu = origin.is_cpu and (_is_turned_away(origin, use) or _asks_which_gpu(use))
    return not (is_for_cpu or _are_opposed(birth, use))


def are_decided(point: Point) -> bool:
    """Whether the arguments of the calls that lead to a point settle every test on the way.

    The outermost function's own tests are up to its callers, and validation is taken to pass.
    """
    for call in point.stack():
        binding, context = call.scene.binding, call.context
        while call.scene.is_called and binding and context.parent:
            if context.guard and context.guard[0] not in call.function.validations:
                added = context.tests[len(context.parent.tests) :]
                if not added or binding.truth(added[0]) is None:
                    return False
            context = context.parent
    return True


def _are_opposed(birth: Point, use: Point) -> bool:
    """Whether one is behind a test, and the other behind its opposite."""
    then, now = birth.guards(), use.guards()
    opposed = {
        (_shape(f, test), not holds)
        for f, test, holds in then
        if test < 0 or (f, test, not holds) not in now
    }
    return bool(opposed) and any((_shape(f, t), holds) in opposed for f, t, holds in now - then)


def _shape(function: Function, register: int) -> object:
    """Equal for two tests that are written alike."""
    ops, constants = function.code.ops, function.constants
    return tuple(
        (type(ops[each]), *(p for p in astuple(ops[each]) if type(p) is str))  # type: ignore
        if each >= 0
        else function.path(each) or repr(constants[each])
        for each in function.subtree(register)
    )


def _tests(point: Point) -> Iterator[tuple[Point, bool]]:
    """The operations whose results guard the point, each with its truth."""
    scenes = {each.function: each.scene for each in point.stack()}
    return ((Point(scenes[f], test), holds) for f, test, holds in point.guards() if test >= 0)


def _is_turned_away(origin: Origin, point: Point) -> bool:
    """Whether a guard asks the value for something that a plain CPU tensor isn't."""
    for test, holds in _tests(point):
        op = test.op
        if holds and isinstance(op, ir.Attribute) and op.name in operations.FALSE_WHEN_PLAIN:
            if origin in test.value(op.holder).origins:
                return True
    return False


def _parts(point: Point) -> Iterator[Point]:
    """The operations that its guards are computed from."""
    for test, _ in _tests(point):
        yield from (Point(test.scene, at) for at in test.function.subtree(test.at) if at >= 0)


def _asks_which_gpu(point: Point) -> bool:
    """Whether a guard reads a device's index, which is how older code tells the CPU apart."""
    for part in _parts(point):
        op = part.op
        is_index = (
            isinstance(op, ir.Attribute)
            and op.name == "index"
            and part.value(op.holder).kind == "device"
        )
        if is_index or (isinstance(op, ir.Call) and op.method == "get_device"):
            return True
    return False


def has_measured(origin: Origin, point: Point) -> bool:
    """Whether a guard is computed from the value itself, as a test of its size is."""
    values = (part.value(each) for part in _parts(point) for each in operands(part.op))
    return any(origin in leaf.origins for value in values for leaf in leaves(value))


def may_keep_tensors_out(point: Point, value: Value) -> bool:
    """Whether a guard has found an array, or has put the value to a test that isn't understood."""
    for test, holds in _tests(point):
        op = test.op
        if not isinstance(op, ir.Call):
            continue
        given = [test.value(each) for each in op.arguments]
        if len(given) == 2 and test.function.callee(op) == "isinstance":
            if holds and any(each.data == "numpy.ndarray" for each in leaves(given[1])):
                return True
        elif given and test.function.callee_name(op) not in operations.TENSOR_TESTS:
            if not set(given[0].roots).isdisjoint(value.roots):
                return True
    return False
