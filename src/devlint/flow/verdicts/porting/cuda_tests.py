"""Facts about tests for CUDA that keep other accelerators out, once what they guard is ported."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from devlint import ir
from devlint.facts import CudaTest, Device
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.porting import choices, doubles, gates, sites
from devlint.flow.verdicts.scenes import Point
from devlint.knowledge import porting
from devlint.project.symbols import Function

Tied = Mapping[Point, bool]  # What still needs CUDA, and whether its own finding has a fix.


def requirements(case: Case, tied: Tied) -> Iterator[CudaTest]:
    """`assert torch.cuda.is_available()`, and an `if` that stops the program otherwise."""
    asking = (f for f in case.module.functions() if f.validations)
    for point in sites.points(case, [f for f in asking if not case.evidence.is_test_code(f)]):
        function, op = point.function, point.op
        if not isinstance(op, (ir.Assume, ir.If)):
            continue
        asked = function.negated(op.test)
        is_negated = asked is not None
        if not gates.asks_for_cuda(case, function, op.test if asked is None else asked):
            continue
        if isinstance(op, ir.Assume):
            stops = is_plain = not is_negated
        else:
            is_plain = op.otherwise == op.end
            is_last = function.op((op.otherwise if is_negated else op.end) - 1) == ir.Raise()
            stops = is_last and (is_negated or not is_plain)
        is_held = any(p.function is function and not has_fix for p, has_fix in tied.items())
        is_held = is_held or any(function.calls(porting.PROCESS_GROUPS))
        if stops and (span := gates.test_span(case, point)):
            yield CudaTest(span, "required", is_plain and not is_held)


def around_moves(case: Case, tied: Tied) -> Iterator[CudaTest]:
    """The tests that keep a move, to any accelerator or back, from running on all but CUDA."""
    guarded: dict[Point, list[tuple[Point, Device | None]]] = {}
    for point, given in _moves(case):
        function = point.function
        for test, _ in gates.gpu_tests(point):
            head = gates.whole_test(function, test, point.at)
            device = _tested_device(case, point, given, test)
            is_excluding = device or _excludes_without_device(case, point, given, test)
            if head is not None and is_excluding and test not in function.validations:
                guarded.setdefault(Point(point.scene, head), []).append((point, device))
    for point, moves in guarded.items():
        under = [
            has_fix
            for p, has_fix in tied.items()
            if _is_under(p, point.function, point.function.test(point.at))
        ]
        if not any(under) and (span := gates.test_span(case, point)):  # Those go first.
            spans = tuple(case.span(move) for move, _ in moves)
            device = next(filter(None, (each for _, each in moves)), None)
            is_known = all(known or move.call.method == "cpu" for move, known in moves)
            yield CudaTest(span, "moves", is_known and not under, device, spans)


def _moves(case: Case) -> Iterator[tuple[Point, int | None]]:
    """The calls behind a test for CUDA that take a device, with its register, or go to the CPU."""
    for point in sites.points(case, case.module.functions()):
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


def _excludes_without_device(case: Case, move: Point, given: int | None, test: int) -> bool:
    """For a test of the machine before `cpu()`, and a model's own `is_cuda` before a move."""
    if given is None:
        return gates.asks_for_cuda(case, move.function, test)
    is_asked = move.function.path(test).endswith(".is_cuda") and "input" in move.context.gpu
    return is_asked and doubles.may_be_mps(case, move.value(given))


def _tested_device(case: Case, move: Point, given: int | None, test: int) -> Device | None:
    """A device that, on a machine with CUDA, is the CPU just when the test fails."""
    function, op = move.function, move.function.op(test)
    if tensor := gates.asked_tensor(case, function, test):
        is_followed = given is None or function.path(given) == f"{tensor}.device"
        is_direct = function.path(test) == f"{tensor}.is_cuda" or isinstance(op, ir.Compare)
        return Device(f"{tensor}.device") if is_followed and is_direct else None
    if given is None:
        compared = choices.compared_with_cuda(function, test) or ""
        code = compared.removesuffix(".type")
        return Device(code, "", code == compared) if code else None
    value, code = move.value(given), choices.code_of(function, given)
    is_automatic = choices.is_automatic(value) or isinstance(function.op(given), ir.Call)
    is_machine = is_automatic and gates.asks_for_cuda(case, function, test)
    is_same = code and (is_machine or choices.is_decided_by(function, test, value, code))
    may_be_mps = doubles.may_be_mps(case, value)
    return Device(code, "", not value.exact) if is_same and may_be_mps else None


def _is_under(point: Point, function: Function, test: int) -> bool:
    parts = function.subtree(test)
    return point.function is function and any(each in parts for each, _ in gates.gpu_tests(point))
