"""What stands between an operation and a machine without CUDA."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Literal

from devlint import ir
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
                if isinstance(op, ir.Call) and function.callee_name(op) == "set_device":
                    is_rank = function.constants.keys().isdisjoint(op.arguments)
                    if is_rank and bindings.qualified(function, at) == porting.SELECTING:
                        found.append(at)
            for event in summary.events if summary and self._may_select else ():
                if isinstance(event, Calls) and event.given is not None:
                    callee = event.callee.function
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
    if not isinstance(op, ir.Compare):
        return False
    name = function.path(op.operands[0]).rpartition(".")[2]
    is_gpu = _INDEX_TESTS.get((op.operator, function.constants.get(op.operands[1])))
    return is_gpu == holds and (names.is_device(name) or names.is_gpu_index(name))


def _is_switched_off(point: Point) -> bool:
    """Whether a constant keeps its branch from running."""
    for block in point.function.order.blocks(point.at):
        head = Point(point.scene, block.head)
        if isinstance(head.op, (ir.If, ir.Choose)):
            known = decide(head.value(head.op.test), "true", None)
            if known is not None and known != (block.start == head.at + 1):
                return True
    return False


def _has_fallback(point: Point) -> bool:
    """Whether it is in a `try` whose handler goes on with the CPU, or gives another answer."""
    function, ops, constants = point.function, point.function.code.ops, point.function.constants
    for block in function.order.blocks(point.at):
        attempt = ops[block.head]
        if isinstance(attempt, ir.Catch) and _CAUGHT.intersection(attempt.errors):
            if all(_only_probes(function, at) for at in range(block.start, block.end)):
                return True
            bound = {op.slot for op in ops[point.at : block.end] if isinstance(op, ir.Bind)}
            for op in ops[block.end : function.order.end_of(block.head - 1)]:
                match op:
                    case ir.Device("cpu") | ir.Call(method="cpu"):
                        return True
                    case ir.Bind(_, value) | ir.Return(value) if constants.get(value) is False:
                        return True
                    case ir.Bind(slot, value) if slot in bound and value not in constants:
                        return True
    return False


def _only_probes(function: Function, at: int) -> bool:
    """Whether it has no effect but to raise where the device is missing."""
    op = function.op(at)
    if isinstance(op, ir.Call):
        return bindings.qualified(function, at).startswith("torch.") or op.method == "cuda"
    return isinstance(op, (ir.Global, ir.Attribute, ir.Device, ir.Gpu, ir.Sequence, ir.Discard))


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
        if not (isinstance(op, ir.Call) and op.method in porting.MOVING_METHODS):
            said.update(
                names.split(op.text if isinstance(op, ir.Device) else function.spelling(part))
            )
        said.update(names.split(text) if type(text) is str else ())
    return not said.isdisjoint(kinds | {"accelerator", porting.COLLECTIVE_BACKEND})


def is_tested_for(point: Point, kind: str) -> bool:
    """Whether a guard speaks of another accelerator, such as MPS."""
    return any(_speaks_of(point, test, frozenset({kind})) for test, _ in point.own_guards())


def compares_devices(point: Point) -> bool:
    """Whether a guard has found a device or a tensor to be on CUDA, and so is right anywhere."""
    function = point.function
    parts = (function.op(n) for test, _ in gpu_tests(point) for n in function.subtree(test))
    return "input" in point.context.gpu or any(isinstance(op, ir.Device) for op in parts)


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
    forms = {part, *(at for at in function.users.get(part, ()) if function.negated(at) is not None)}
    users = (at for each in forms for at in function.users.get(each, ()) if at < before)
    heads = (
        at for at in users if isinstance(ops[at], (ir.If, ir.Choose)) and function.test(at) in forms
    )
    return max(heads, default=None)


def test_span(case: Case, head: Point) -> Span | None:
    return case.operand_span(head, head.function.test(head.at))


def asks_for_cuda(case: Case, function: Function, register: int) -> bool:
    """Whether a test is true on every machine with CUDA, and on no other."""
    function, register = bindings.expression(case.evidence.project, function, register)
    op, constants = function.op(register), function.constants
    if isinstance(op, ir.Choose) and (
        constants.get(op.results[0]),
        constants.get(op.results[1]),
    ) == (True, False):
        return asks_for_cuda(case, function, op.test)
    if isinstance(op, ir.Compare) and (op.operator, constants.get(op.operands[1])) in (
        ("Gt", 0),
        ("GtE", 1),
    ):
        return is_count(case, function, op.operands[0])
    return (
        isinstance(op, ir.Call) and bindings.qualified(function, register) in training.AVAILABILITY
    )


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
    elif isinstance(op, ir.Attribute) and _may_be_tensor(
        case, Point(case.tracer.root(home), register)
    ):
        path, ending = home.path(register), ".is_cuda"
    else:
        return ""
    return path.removesuffix(ending) if path.endswith(ending) and home is function else ""


def _may_be_tensor(case: Case, read: Point) -> bool:
    """Models, settings and packed sequences may have an `is_cuda` too, but no `device`."""
    assert isinstance(read.op, ir.Attribute)
    holder, name = read.value(read.op.holder), read.function.path(read.op.holder).rpartition(".")[2]
    given = case.evidence.given(holder.path) if holder.path else ()
    is_other = any(each.kind not in ("tensor", "unknown", "none") for each in (holder, *given))
    return not (is_other or names.is_settings(name) or names.is_model(name))
