"""The tests and handlers around an operation may keep a value from failing there."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.flow.values import leaves
from devlint.ir.code import operands
from devlint.knowledge import ecosystem, operations
from devlint.project.symbols import Function
from devlint.verdicts.grading import Shown, Strength, excuse
from devlint.verdicts.tracing import Conversion, CpuOnly, Mismatch, Point, Trace, guards


@excuse("cpu-branch", Strength.HABIT, "", "DEV001")
def cpu_branch(trace: Trace, failure: Mismatch | CpuOnly | Point) -> Shown:
    """It is on the side of a test such as `if args.cuda` that runs without a GPU."""
    if isinstance(failure, Mismatch) and not failure.origin.is_cpu:
        return None
    point = failure if isinstance(failure, Point) else failure.point
    call = next((each for each in point.stack() if each.context.no_gpu), None)
    return call and next((test for test, _ in _tests(call) if not test.context.no_gpu), call)


@excuse("error-handler", Strength.HABIT)
def error_handler(trace: Trace, failure: Mismatch | CpuOnly) -> Shown:
    """It is in an `except` clause, after an attempt to move the value or to use it as a tensor."""
    for point in failure.point.stack():
        for attempt in point.function.order.failed_attempts(point.at):
            is_move = any(ir.member(point.function.op(n)) in operations.SENDING for n in attempt)
            if is_move or isinstance(failure, CpuOnly):
                return point.to(attempt.start - 1)
    return None


@excuse("caught", Strength.HABIT)
def caught(trace: Trace, failure: CpuOnly) -> Shown:
    """A `try` around it handles the `TypeError`."""
    return next((each for each in failure.point.stack() if each.context.catches_errors), None)


@excuse("opposite-tests", Strength.PROOF)
def opposite_tests(trace: Trace, failure: Mismatch) -> Shown:
    """The value is made under one test, and used under its opposite."""
    birth = trace.birth(failure.origin)
    then, now = birth.guards(), failure.point.guards()
    others = ((f, t, not holds) for f, t, holds in then if t < 0 or (f, t, not holds) not in now)
    opposed = {(_shape(function, test), holds) for function, test, holds in others}
    return bool(opposed) and any((_shape(f, t), h) in opposed for f, t, h in now - then) and birth


def _shape(function: Function, register: int) -> object:
    """Equal for two tests that are written alike."""
    found = []
    for each in function.subtree(register):
        op, name = function.op(each), function.path(each) or repr(function.constants.get(each))
        found.append(
            (type(op), ir.member(op), getattr(op, "operator", getattr(op, "text", "")), name)
        )
    return tuple(found)


def _tests(point: Point) -> Iterator[tuple[Point, bool]]:
    """The operations whose results guard the point, each with its truth."""
    for call in point.stack():
        yield from ((call.to(at), holds) for at, holds in call.own_guards() if at >= 0)


def _parts(point: Point) -> Iterator[Point]:
    """The operations that those are computed from."""
    for test, _ in _tests(point):
        yield from (test.to(at) for at in test.function.subtree(test.at) if at >= 0)


@excuse("test-rejects-it", Strength.PROOF)
def test_rejects_it(trace: Trace, failure: Mismatch) -> Shown:
    """A test such as `if mask.is_cuda` keeps a plain CPU tensor out."""
    for test, holds in _tests(failure.point) if failure.origin.is_cpu else ():
        op = test.op
        if holds and isinstance(op, ir.Attribute) and op.name in operations.FALSE_WHEN_PLAIN:
            if failure.origin in test.value(op.holder).origins:
                return test
    return None


@excuse("device-index-test", Strength.HABIT)
def device_index_test(trace: Trace, failure: Mismatch) -> Shown:
    """A test reads `get_device()` or `device.index`, as older code does to tell the CPU apart."""
    tests = [*_tests(failure.point)]
    is_on_gpu = any(guards.finds_index(test.function, test.at) == holds for test, holds in tests)
    for part in _parts(failure.point) if failure.origin.is_cpu and not is_on_gpu else ():
        match part.op:
            case ir.Call(method="get_device"):
                return part
            case ir.Attribute(holder, "index") if part.value(holder).kind == "device":
                return part
    return None


@excuse("empty-tensor", Strength.HABIT)
def empty_tensor(trace: Trace, failure: Mismatch) -> Shown:
    """An empty tensor only holds a place, unless it goes into `cat` with no test of its size."""
    point, made = failure.point, trace.first(failure.origin)
    if made.role != "empty":
        return None
    if isinstance(point.op, ir.Call) and point.function.callee_name(point.op) in operations.JOINING:
        tested = (part.value(each) for part in _parts(point) for each in operands(part.op))
        return any(failure.origin in leaf.origins for v in tested for leaf in leaves(v)) and made
    return made


@excuse("type-test", Strength.HABIT)
def type_test(trace: Trace, failure: Conversion) -> Shown:
    """A test has found NumPy's or another framework's type, or may otherwise keep tensors out."""
    for test, holds in _tests(failure.point):
        op = test.op
        if isinstance(op, ir.Call) and (given := [*map(test.value, op.arguments)]):
            if len(given) == 2 and test.function.callee(op) == "isinstance":
                homes = {each.text.partition(".")[0] for each in leaves(given[1])}
                if (
                    holds
                    and "torch" not in homes
                    and homes & {"numpy", *ecosystem.OTHER_FRAMEWORKS}
                ):
                    return test
            elif not (
                failure.is_explicit or test.function.callee_name(op) in operations.TENSOR_TESTS
            ):
                if not set(given[0].roots).isdisjoint(failure.operand.value.roots):
                    return test
    return None


@excuse("optional-conversion", Strength.HABIT)
def optional_conversion(trace: Trace, failure: Conversion) -> Shown:
    """A helper converts its argument only on a branch that this call may not take."""
    return guards.open_test(failure.point)
