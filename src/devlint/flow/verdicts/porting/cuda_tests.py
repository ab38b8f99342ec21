"""Facts about tests for CUDA that keep other accelerators out, once what they guard is ported."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from devlint.facts import CudaTest, Device
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.porting import choices, doubles, gates, sites
from devlint.flow.verdicts.scenes import Point
from devlint.knowledge import porting
from devlint.project.symbols import Function

Tied = Mapping[Point, bool]  # What still needs CUDA, and whether its own finding has a fix.
_OTHERS = "other accelerators take this path too"


def requirements(case: Case, tied: Tied) -> Iterator[CudaTest]:
    """`assert torch.cuda.is_available()`, and an `if` that stops the program otherwise."""
    asking = (f for f in case.module.functions() if f.validations)
    for point in sites.points(case, [f for f in asking if not case.evidence.is_test_code(f)]):
        function, op = point.function, point.op
        if op[0] not in ("assume", "if"):
            continue
        is_negated = function.op(op[1])[:2] == ("unary", "Not")
        if not gates.asks_for_cuda(function, function.op(op[1])[2] if is_negated else op[1]):
            continue
        if op[0] == "assume":
            stops = is_plain = not is_negated
        else:
            is_plain = op[2] == op[3]
            is_last = function.op((op[2] if is_negated else op[3]) - 1) == ("raise",)
            stops = is_last and (is_negated or not is_plain)
        is_held = any(p.function is function and not has_fix for p, has_fix in tied.items())
        is_held = is_held or any(function.calls(porting.PROCESS_GROUPS))
        if stops and (span := gates.test_span(case, point)):
            yield CudaTest(span, "required", is_plain and not is_held)


def around_moves(case: Case, tied: Tied) -> Iterator[CudaTest]:
    """The tests that keep a move to any accelerator from running on all but CUDA."""
    guarded: dict[Point, list[tuple[Point, Device]]] = {}
    for point, given in _moves_to_any(case):
        for test, _ in gates.gpu_tests(point):
            head = gates.whole_test(point.function, test, point.at)
            device = _device_of(point, given, test)
            if head is not None and device and test not in point.function.validations:
                guarded.setdefault(Point(point.scene, head), []).append((point, device))
    for point, moves in guarded.items():
        under = [
            has_fix for p, has_fix in tied.items() if _is_under(p, point.function, point.op[1])
        ]
        if not any(under) and (span := gates.test_span(case, point)):  # Those go first.
            spans = tuple(case.span(move) for move, _ in moves)
            yield CudaTest(span, "moves", not under, moves[0][1], spans)


def _moves_to_any(case: Case) -> Iterator[tuple[Point, int]]:
    """The calls behind a test for CUDA that take a device which may be MPS, with its register."""
    for point in sites.points(case, case.module.functions()):
        op = point.op
        if op[0] == "call" and point.context.gpu:
            given = dict(op[4]).get("device", op[3][0] if op[2] == "to" and op[3] else None)
            value = None if given is None else point.value(given)
            if (
                given is not None
                and value
                and value.kind == "device"
                and doubles.may_be_mps(case, value)
            ):
                yield point, given


def _device_of(move: Point, given: int, test: int) -> Device | None:
    """Where it goes, if on a machine with CUDA that is the CPU just when the test fails."""
    function, value = move.function, move.value(given)
    is_automatic = choices.is_automatic(value) or function.op(given)[0] == "call"
    is_machine = is_automatic and gates.asks_for_cuda(function, test)
    code = choices.code_of(function, given)
    is_same = code and (is_machine or choices.is_decided_by(function, test, value))
    return Device(code, _OTHERS, not value.exact) if is_same else None


def _is_under(point: Point, function: Function, test: int) -> bool:
    parts = function.subtree(test)
    return point.function is function and any(each in parts for each, _ in gates.gpu_tests(point))
