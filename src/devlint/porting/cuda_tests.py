"""Verdicts on tests for CUDA that keep other accelerators out, once what they guard is ported."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from devlint import ir
from devlint.facts import CudaTest, Device
from devlint.knowledge import porting
from devlint.porting import choices
from devlint.project import roles
from devlint.project.symbols import Function
from devlint.verdicts.checks.dev019_float64_on_mps import may_be_mps
from devlint.verdicts.repairs import spelling
from devlint.verdicts.tracing import Point, Trace, guards

Tied = Mapping[Point, bool]  # What still needs CUDA, and whether its own finding has a fix.


def requirements(trace: Trace, tied: Tied) -> Iterator[CudaTest]:
    """`assert torch.cuda.is_available()`, and an `if` that stops the program otherwise."""
    asking = (f for f in trace.module.functions() if f.validations)
    for point in trace.points([f for f in asking if not roles.is_test_code(f)]):
        function, op = point.function, point.op
        if not isinstance(op, (ir.Assume, ir.If)):
            continue
        asked = function.negated(op.test)
        is_negated = asked is not None
        if not guards.asks_for_cuda(trace, function, op.test if asked is None else asked):
            continue
        if isinstance(op, ir.Assume):
            stops = is_plain = not is_negated
        else:
            is_plain = op.otherwise == op.end
            is_last = function.op((op.otherwise if is_negated else op.end) - 1) == ir.Raise()
            stops = is_last and (is_negated or not is_plain)
        is_held = any(p.function is function and not has_fix for p, has_fix in tied.items())
        is_held = is_held or any(function.calls(porting.PROCESS_GROUPS))
        if stops and (span := guards.test_span(trace, point)):
            yield CudaTest(span, role="required", is_portable=is_plain and not is_held)


def around_moves(trace: Trace, tied: Tied) -> Iterator[CudaTest]:
    """The tests that keep a move, to any accelerator or back, from running on all but CUDA."""
    guarded: dict[Point, list[tuple[Point, Device | None]]] = {}
    for point, given in _moves(trace):
        function = point.function
        for test, _ in guards.gpu_tests(point):
            head = guards.whole_test(function, test, point.at)
            device = _tested_device(trace, point, given, test)
            is_excluding = device or _excludes_without_device(trace, point, given, test)
            if head is not None and is_excluding and test not in function.validations:
                guarded.setdefault(point.to(head), []).append((point, device))
    for point, moves in guarded.items():
        under = [
            has_fix
            for p, has_fix in tied.items()
            if _is_under(p, point.function, point.function.test(point.at))
        ]
        if not any(under) and (span := guards.test_span(trace, point)):  # Those go first.
            spans = tuple(trace.span(move) for move, _ in moves)
            device = next(filter(None, (each for _, each in moves)), None)
            is_known = all(known or move.call.method == "cpu" for move, known in moves)
            yield CudaTest(
                span, role="moves", is_portable=is_known and not under, device=device, moves=spans
            )


def _moves(trace: Trace) -> Iterator[tuple[Point, int | None]]:
    """The calls behind a test for CUDA that take a device, with its register, or go to the CPU."""
    for point in trace.points(trace.module.functions()):
        op = point.op
        if isinstance(op, ir.Call) and point.context.gpu:
            first = (
                op.arguments[0]
                if op.method in ("to", "set_default_device") and op.arguments
                else None
            )
            given = dict(op.keywords).get("device", first)
            if op.method == "cpu":
                yield point, None
            elif given is not None and point.value(given).kind == "device":
                yield point, given


def _excludes_without_device(trace: Trace, move: Point, given: int | None, test: int) -> bool:
    """For a test of the machine before `cpu()`, and a model's own `is_cuda` before a move."""
    if given is None:
        return guards.asks_for_cuda(trace, move.function, test)
    is_asked = move.function.path(test).endswith(".is_cuda") and "input" in move.context.gpu
    return is_asked and may_be_mps(trace, move.value(given))


def _tested_device(trace: Trace, move: Point, given: int | None, test: int) -> Device | None:
    """A device that, on a machine with CUDA, is the CPU just when the test fails."""
    function, op = move.function, move.function.op(test)
    if tensor := guards.asked_tensor(trace, function, test):
        is_followed = given is None or function.path(given) == f"{tensor}.device"
        is_direct = function.path(test) == f"{tensor}.is_cuda" or isinstance(op, ir.Compare)
        return Device(f"{tensor}.device") if is_followed and is_direct else None
    if given is None:
        compared = guards.compared_with_cuda(function, test) or ""
        code = compared.removesuffix(".type")
        return Device(code, "", code == compared) if code else None
    value, code = move.value(given), spelling.code_of(function, given)
    is_automatic = choices.is_automatic(value) or isinstance(function.op(given), ir.Call)
    is_machine = is_automatic and guards.asks_for_cuda(trace, function, test)
    is_same = code and (is_machine or choices.is_decided_by(function, test, value, code))
    return Device(code, "", not value.exact) if is_same and may_be_mps(trace, value) else None


def _is_under(point: Point, function: Function, test: int) -> bool:
    parts = function.subtree(test)
    return point.function is function and any(each in parts for each, _ in guards.gpu_tests(point))
