"""What stands between an operation and a machine without CUDA."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Literal

from devlint.facts import Span
from devlint.flow.substitution import decide
from devlint.flow.summary import Calls
from devlint.flow.verdicts import constructors
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.porting import bindings, choices
from devlint.flow.verdicts.scenes import Point
from devlint.knowledge import names, porting, training
from devlint.project.symbols import Function

# hardware, flag, input: a test of the machine, of a setting, or of where a tensor is.
# required: the program stops without CUDA. selected: a GPU has been made the current one.
# meant: it is skipped, or tried and caught, or is an override of `cuda`, so it is left alone.
Gate = Literal["", "hardware", "flag", "input", "required", "selected", "meant"]
_INDEX_TESTS: dict[tuple[str, object], bool] = {
    **dict.fromkeys([("GtE", 0), ("Gt", -1), ("NotEq", -1)], True),
    **dict.fromkeys([("Lt", 0), ("Eq", -1)], False),
}
_CAUGHT = frozenset({"assertionerror", "runtimeerror", "exception", "baseexception"})


class Gates:
    def __init__(self, case: Case) -> None:
        self.case = case
        self._entries: dict[Function, Gate] = {}
        self._selections: dict[Function, list[int]] = {}

    def own(self, point: Point) -> Gate:
        """The one in its own function."""
        function, context = point.function, point.context
        if _is_meant(point):
            return "meant"
        if "input" in context.gpu:
            return "input"
        if context.gpu:
            is_required = all(test in function.validations for test, _ in gpu_tests(point))
            if is_required and any(gpu_tests(point)):
                return "required"
            return "hardware" if "hardware" in context.gpu else "flag"
        if _is_switched_off(point):
            return "flag"
        if any(_speaks_of(point, test, porting.ACCELERATORS) for test in _unread_tests(point)):
            return "flag"
        if any(_has_index(function, *guard) for guard in point.own_guards()):
            return "flag"
        selections = self._selections_in(function)
        is_selected = any(function.order.precedes(at, point.at) for at in selections)
        return "selected" if is_selected else ""

    def of(self, point: Point) -> Gate:
        """Its own, or else one that every caller has passed."""
        return self.own(point) or self._on_entry(point.function)

    def _on_entry(self, function: Function) -> Gate:
        if function.index and function not in self._entries:
            self._entries[function] = ""  # It may be recursive.
            found = map(self.of, self._calls(function))  # One caller without a gate decides.
            first: Gate = next(found, "")
            self._entries[function] = first if first and all(found) else ""
        gate = self._entries.get(function, "")
        return "flag" if gate == "input" else "" if gate == "required" else gate

    def _calls(self, function: Function) -> Iterator[Point]:
        evidence = self.case.evidence
        found = ((summary, event.at) for summary, event in evidence.calls(function))
        built = function.owner if function.name == "__init__" else None
        for summary, at in chain(found, constructors.calls(evidence, built)):
            if summary.function is not function:
                yield Point(self.case.tracer.root(summary.function), at)

    def _selections_in(self, function: Function) -> list[int]:
        """The calls that are sure to choose a process's GPU. A constant is no process's rank."""
        if function not in self._selections:
            found = self._selections[function] = []
            summary = self.case.solver.finished(function)
            for at, op in enumerate(function.code.ops):
                if op[0] == "call" and function.callee_name(op) == "set_device":
                    is_rank = function.constants.keys().isdisjoint(op[3])
                    if is_rank and bindings.qualified(function, at) == porting.SELECTING:
                        found.append(at)
            for event in summary.events if summary and self._may_select else ():
                if isinstance(event, Calls) and event.given is not None:
                    callee = event.callee.data
                    inner = self._selections_in(callee)
                    if any(callee.order.follows(-1, at, raises=False) for at in inner):
                        found.append(event.at)
        return self._selections[function]

    @property
    def _may_select(self) -> bool:
        return self.case.uses("selecting")


def _is_meant(point: Point) -> bool:
    function = point.function.outermost
    decorators = function.code.decorators + (
        function.owner.code.decorators if function.owner else ()
    )
    if any(each.startswith("skip ") and names.means_gpu(each) for each in decorators):
        return True
    return function.name in porting.MOVING_METHODS or _has_fallback(point)


def _has_index(function: Function, test: int, holds: bool) -> bool:
    """For `device >= 0` and the like, where -1 stands for the CPU."""
    op = function.op(test)
    if op[0] != "compare":
        return False
    name = function.path(op[2][0]).rpartition(".")[2]
    is_gpu = _INDEX_TESTS.get((op[1], function.constants.get(op[2][1])))
    return is_gpu == holds and (names.is_device(name) or names.is_gpu_index(name))


def _is_switched_off(point: Point) -> bool:
    """Whether a constant keeps its branch from running."""
    for block in point.function.order.blocks(point.at):
        head = Point(point.scene, block.head)
        if head.op[0] in ("if", "choose"):
            known = decide(head.value(head.op[1]), "true", None)
            if known is not None and known != (block.start == head.at + 1):
                return True
    return False


def _has_fallback(point: Point) -> bool:
    """Whether it is in a `try` whose handler goes on with the CPU, or gives another answer."""
    function, ops = point.function, point.function.code.ops
    for block in function.order.blocks(point.at):
        if block.kind == "attempt" and _CAUGHT.intersection(ops[block.head][1]):
            if all(_only_probes(function, at) for at in range(block.start, block.end)):
                return True
            bound = {op[:2] for op in ops[point.at : block.end] if op[0] == "bind"}
            for op in ops[block.end : ops[block.head - 1][2]]:
                is_denial = op[0] in ("bind", "return") and function.constants.get(op[-1]) is False
                is_other = op[:2] in bound and op[2] not in function.constants
                if op == ("device", "cpu") or op[::2][:2] == ("call", "cpu"):
                    return True
                if is_denial or is_other:
                    return True
    return False


def _only_probes(function: Function, at: int) -> bool:
    """Whether it has no effect but to raise where the device is missing."""
    op = function.op(at)
    if op[0] == "call":
        return bindings.qualified(function, at).startswith("torch.") or op[2] == "cuda"
    return op[0] in ("global", "attribute", "device", "gpu", "sequence", "discard")


def _unread_tests(point: Point) -> Iterator[int]:
    """The guards that the flow hasn't taken as showing either that a GPU is in use, or isn't."""
    for test, _ in point.own_guards():
        spelled = point.function.spelling(test)
        if point.value(test).kind != "flag" and names.means_gpu(spelled) is None:
            yield test


def _speaks_of(point: Point, test: int, kinds: frozenset[str]) -> bool:
    """Whether a test names one of these, as `name.startswith("cuda")` does, or their backend."""
    function, said = point.function, set[str]()
    for part in function.subtree(test):
        op, text = function.op(part), function.constants.get(part)
        if not (op[0] == "call" and op[2] in porting.MOVING_METHODS):
            said.update(names.split(op[1] if op[0] == "device" else function.spelling(part)))
        said.update(names.split(text) if type(text) is str else ())
    return not said.isdisjoint(kinds | {"accelerator", porting.COLLECTIVE_BACKEND})


def is_tested_for(point: Point, kind: str) -> bool:
    """Whether a guard speaks of another accelerator, such as MPS."""
    return any(_speaks_of(point, test, frozenset({kind})) for test, _ in point.own_guards())


def compares_devices(point: Point) -> bool:
    """Whether a guard has found a device or a tensor to be on CUDA, and so is right anywhere."""
    function = point.function
    parts = (function.op(n) for test, _ in gpu_tests(point) for n in function.subtree(test))
    return "input" in point.context.gpu or any(op[0] == "device" for op in parts)


def gpu_tests(point: Point) -> Iterator[tuple[int, bool]]:
    """The tests in its function that show a GPU to be in use, innermost first."""
    context = point.context
    while context.parent:
        if context.guard and context.shows_gpu:
            yield context.guard
        context = context.parent


def whole_test(function: Function, part: int, before: int) -> int | None:
    """The latest `if` or conditional expression that has this test as all of its own."""
    ops = function.code.ops
    forms = {part, *(at for at in function.users.get(part, ()) if ops[at][:2] == ("unary", "Not"))}
    users = (at for each in forms for at in function.users.get(each, ()) if at < before)
    heads = (at for at in users if ops[at][0] in ("if", "choose") and ops[at][1] in forms)
    return max(heads, default=None)


def test_span(case: Case, head: Point) -> Span | None:
    return case.operand_span(head, head.op[1])


def asks_for_cuda(case: Case, function: Function, register: int) -> bool:
    """Whether a test is true on every machine with CUDA, and on no other."""
    function, register = bindings.expression(case.evidence.project, function, register)
    op, constants = function.op(register), function.constants
    if op[0] == "choose" and (constants.get(op[4]), constants.get(op[5])) == (True, False):
        return asks_for_cuda(case, function, op[1])
    if op[0] == "compare" and (op[1], constants.get(op[2][1])) in (("Gt", 0), ("GtE", 1)):
        return is_count(case, function, op[2][0])
    return op[0] == "call" and bindings.qualified(function, register) in training.AVAILABILITY


def is_count(case: Case, function: Function, register: int) -> bool:
    """Whether it is the number of CUDA devices."""
    found = bindings.expression(case.evidence.project, function, register)
    return bindings.qualified(*found) == porting.COUNTING


def asked_tensor(case: Case, function: Function, register: int) -> str:
    """The `x` of `x.is_cuda`, or of `x.device.type == "cuda"`, through a variable too."""
    home, register = bindings.expression(case.evidence.project, function, register)
    op = home.op(register)
    if compared := choices.compared_with_cuda(home, register):
        path, ending = compared, ".device.type"
    elif op[0] == "attribute" and _may_be_tensor(case, Point(case.tracer.root(home), register)):
        path, ending = home.path(register), ".is_cuda"
    else:
        return ""
    return path.removesuffix(ending) if path.endswith(ending) and home is function else ""


def _may_be_tensor(case: Case, read: Point) -> bool:
    """Models, settings and packed sequences may have an `is_cuda` too, but no `device`."""
    holder, name = read.value(read.op[1]), read.function.path(read.op[1]).rpartition(".")[2]
    given = case.evidence.given(holder.path) if holder.path else ()
    is_other = any(each.kind not in ("tensor", "unknown", "none") for each in (holder, *given))
    return not (is_other or names.is_settings(name) or names.is_model(name))
