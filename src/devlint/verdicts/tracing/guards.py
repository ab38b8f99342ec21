"""The one reader of the guards that keep code from running without a GPU."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal

from devlint import ir
from devlint.facts import Span
from devlint.flow.substitution import decide
from devlint.flow.summary import Calls
from devlint.ir.order import Block
from devlint.knowledge import names, porting, training
from devlint.project import bindings
from devlint.project.symbols import Function, Module, Variable
from devlint.verdicts.tracing.frames import Point
from devlint.verdicts.tracing.trace import Trace, cached

# hardware: `if torch.cuda.is_available()`. flag: `if args.cuda`. input: `if x.is_cuda`.
# required: `assert torch.cuda.is_available()`. selected: after `torch.cuda.set_device(rank)`.
# skipped: a test with `@skipIf(not HAS_GPU)`. fallback: a `try` whose handler uses the CPU.
# override: the body of a method such as `def cuda(self)`.
Guard = Literal[
    "", "hardware", "flag", "input", "required", "selected", "skipped", "fallback", "override"
]
_INDEX_TESTS: dict[tuple[str, object], bool] = {
    **dict.fromkeys([("GtE", 0), ("Gt", -1), ("NotEq", -1)], True),
    **dict.fromkeys([("Lt", 0), ("Eq", -1)], False),
}
_AT_LEAST_ONE = (("Gt", 0), ("GtE", 1))
_CAUGHT = frozenset({"assertionerror", "runtimeerror", "exception", "baseexception"})


def own(trace: Trace, point: Point) -> Guard:
    """The guard that protects an operation within its own function."""
    function, context = point.function, point.context
    if _is_skipped(function.outermost):
        return "skipped"
    if function.outermost.name in porting.MOVING_METHODS:
        return "override"
    if _has_fallback(point):
        return "fallback"
    if "input" in context.gpu:
        return "input"
    if context.gpu:
        tests = [test for test, _ in gpu_tests(point)]
        if tests and function.validations.issuperset(tests):
            return "required"
        return "hardware" if "hardware" in context.gpu else "flag"
    if _is_switched_off(point) or any(_has_index(function, *each) for each in point.own_guards()):
        return "flag"
    for test, _ in point.own_guards():  # For tests that the flow analysis couldn't interpret.
        if point.value(test).kind != "flag" and names.means_gpu(function.spelling(test)) is None:
            if _mentions(
                function, test, porting.ACCELERATORS | {porting.COLLECTIVE_BACKEND, "gpu"}
            ):
                return "flag"
    if _is_imported_under_test(point):
        return "hardware"
    return "selected" if _is_for_own_gpu(trace, point) else ""


def _is_imported_under_test(point: Point) -> bool:
    """After `if torch.cuda.is_available(): from torch.cuda import LongTensor`."""
    module = point.function.module
    entry = module.code.names.get(point.function.spelling(point.at))
    is_from_cuda = isinstance(entry, ir.Import) and entry.module == "torch.cuda"
    is_asked = "is_available" in module.function(0).code.mentions
    return is_from_cuda and is_asked and entry not in module.code.sure_imports


def _is_for_own_gpu(trace: Trace, point: Point) -> bool:
    """Whether it comes after `set_device(rank)`, names the device for that, or needs a group."""
    function = point.function
    for at in _selections(trace, function):
        given = (function.sole_bindings.get(n) or n for n in function.subtree(at))
        if function.order.precedes(at, point.at) or point.at in given:
            return True
    tests = (function.spelling(test) for test, holds in point.own_guards() if holds)
    return any(each.endswith("is_initialized") for each in tests) and trace.project_uses(
        "selecting"
    )


def of(trace: Trace, point: Point) -> Guard:
    """The guard in its own function, or else one that every caller has passed."""
    guard = own(trace, point)
    if guard or not point.function.index:
        return guard
    guard = _of_callers(trace, point.function)
    return "flag" if guard == "input" else "" if guard == "required" else guard


@cached(recursive="")
def _of_callers(trace: Trace, function: Function) -> Guard:
    calls = ((summary, event.at) for summary, event in trace.callers.calls(function))
    built = trace.callers.constructions(function) if function.name == "__init__" else ()
    places = chain(calls, (each[:2] for each in built))
    others = (trace.point(s.function, at) for s, at in places if s.function is not function)
    found = (of(trace, each) for each in others)
    first: Guard = next(found, "")
    return first if first and all(found) else ""


@cached(recursive=())
def _selections(trace: Trace, function: Function) -> Sequence[int]:
    """The calls that are sure to run `torch.cuda.set_device(rank)`. A constant isn't a rank."""
    found, summary = [], trace.solver.finished(function)
    for at, op in function.ops(ir.Call):
        if function.callee_name(op) == "set_device":
            is_rank = function.constants.keys().isdisjoint(op.given)
            found += [at] * (is_rank and bindings.qualified(function, at) == porting.SELECTING)
    for event in summary.events if summary and trace.project_uses("selecting") else ():
        if isinstance(event, Calls) and event.given is not None:
            callee = event.callee.function
            if any(callee.order.follows(-1, at, raises=False) for at in _selections(trace, callee)):
                found.append(event.at)
    return found


def _is_skipped(function: Function) -> bool:
    """By `@skipIf(not HAS_GPU)`, a decorator of the project that does so, or `pytestmark`."""
    around = function.owner.code.decorators if function.owner else ()
    for decorator in (*function.code.decorators, *around, "pytestmark"):
        said = (
            decorator if decorator.startswith("skip ") else _definition(function.module, decorator)
        )
        if "skip" in said.lower() and names.means_gpu(said):
            return True
    return False


def _definition(module: Module, name: str) -> str:
    """The names in a function with those nested in it, or in a global's value."""
    symbol = module.resolve(name)
    if isinstance(symbol, Variable):
        found = bindings.in_function(symbol.module.function(0), symbol.name)
        return " ".join(b.function.spelling(n) for b in found for n in b.function.subtree(b.value))
    if not isinstance(symbol, Function):
        return ""
    inner = (each for each in symbol.module.functions() if each.outermost is symbol)
    return " ".join(slot for each in inner for slot in (*each.code.slots, *each.code.mentions))


def _has_index(function: Function, test: int, holds: bool) -> bool:
    """For `device >= 0` and the like, where -1 stands for the CPU."""
    op = function.op(test)
    if not isinstance(op, ir.Compare) or finds_index(function, test) != holds:
        return False
    name = function.path(op.operands[0]).rpartition(".")[2]
    return names.is_device(name) or names.is_gpu_index(name)


def finds_index(function: Function, test: int) -> bool | None:
    """Whether a test such as `index >= 0` holds for a GPU, or fails. None for any other test."""
    if not isinstance(op := function.op(test), ir.Compare):
        return None
    return _INDEX_TESTS.get((op.operator, function.constants.get(op.operands[1])))


def _is_switched_off(point: Point) -> bool:
    """Whether a constant keeps its branch from running."""
    for block, test in branches(point.function, point.at):
        known = decide(point.to(block.head).value(test), "true", None)
        if known is not None and known != (block.start == block.head + 1):
            return True
    return False


def branches(function: Function, at: int) -> Iterator[tuple[Block, int]]:
    """The `if` and `else` branches around an operation, innermost first, each with its test."""
    for block in function.order.blocks(at):
        if isinstance(op := function.op(block.head), (ir.If, ir.Choose)):
            yield block, op.test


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


def _mentions(function: Function, test: int, kinds: frozenset[str]) -> bool:
    """Whether a test names one of these, as `name.startswith("cuda")` does."""
    said = set[str]()
    for part in function.subtree(test):
        op, text = function.op(part), function.constants.get(part)
        if ir.method(op) not in porting.MOVING_METHODS:
            spelled = op.text if isinstance(op, ir.Device) else function.spelling(part)
            said.update(names.split(spelled))
        said.update(names.split(text) if type(text) is str else ())
    return not said.isdisjoint(kinds | {"accelerator"})


def open_test(point: Point) -> Point | None:
    """A test in a callee that the arguments of the calls on the way leave undecided.

    The outermost function's own tests are up to its callers, and validation is taken to pass.
    """
    for call in point.stack():
        binding, context = call.frame.binding, call.context
        while call.frame.is_called and binding and context.parent:
            if context.guard and context.guard[0] not in call.function.validations:
                added = context.tests[len(context.parent.tests) :]
                if not added or binding.truth(added[0]) is None:
                    return call.to(context.guard[0]) if context.guard[0] >= 0 else call
            context = context.parent
    return None


def is_tested_for(point: Point, kind: str) -> bool:
    """Whether a guard names another accelerator, as `if torch.backends.mps.is_available()` does."""
    return any(_mentions(point.function, test, frozenset({kind})) for test, _ in point.own_guards())


def compares_devices(point: Point) -> bool:
    """Whether it is under `if x.is_cuda` or `if device.type == "cuda"`, and so right anywhere."""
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
    """The latest `if` or conditional expression whose whole test is `part` or `not part`."""
    forms = {part, *(at for at in function.users.get(part, ()) if function.negated(at) is not None)}
    users = (at for each in forms for at in function.users.get(each, ()) if at < before)
    heads = (at for at in users if isinstance(function.op(at), (ir.If, ir.Choose)))
    return max((at for at in heads if function.test(at) in forms), default=None)


def test_span(trace: Trace, head: Point) -> Span | None:
    return trace.operand_span(head, head.function.test(head.at))


def asks_for_cuda(trace: Trace, function: Function, register: int) -> bool:
    """Whether a test is true on every machine with CUDA, and on no other."""
    function, register = bindings.expression(trace.project, function, register)
    constant = function.constants.get
    match function.op(register):
        case ir.Choose(test, results=results) if [*map(constant, results)] == [True, False]:
            return asks_for_cuda(trace, function, test)
        case ir.Compare(sign, (left, right, *_)) if (sign, constant(right)) in _AT_LEAST_ONE:
            return is_count(trace, function, left)
    return library_call(function, register) in training.AVAILABILITY


def library_call(function: Function, register: int) -> str:
    """The `torch.device` of `torch.device(...)`. It is empty for all but a call of a library."""
    is_call = isinstance(function.op(register), ir.Call)
    return bindings.qualified(function, register) if is_call else ""


def is_count(trace: Trace, function: Function, register: int) -> bool:
    """Whether it is the number of CUDA devices."""
    found = bindings.expression(trace.project, function, register)
    return bindings.qualified(*found) == porting.COUNTING


def compared_with_cuda(function: Function, test: int) -> str | None:
    """The path on the left of `... == "cuda"`, which is empty if it has none."""
    match function.op(test):
        case ir.Compare("Eq", (left, right, *_)) if function.op(right) == ir.Device("cuda"):
            return function.path(left)
    return None


def asked_tensor(trace: Trace, function: Function, register: int) -> str:
    """The `x` of `x.is_cuda`, or of `x.device.type == "cuda"`, through a variable too."""
    home, register = bindings.expression(trace.project, function, register)
    op = home.op(register)
    if compared := compared_with_cuda(home, register):
        path, ending = compared, ".device.type"
    elif type(op) is ir.Attribute and _may_be_tensor(trace, trace.point(home, register), op.holder):
        path, ending = home.path(register), ".is_cuda"
    else:
        return ""
    return path.removesuffix(ending) if path.endswith(ending) and home is function else ""


def _may_be_tensor(trace: Trace, read: Point, holder: int) -> bool:
    """Models, settings and packed sequences may have an `is_cuda` too, but no `device`."""
    value, name = read.value(holder), read.function.path(holder).rpartition(".")[2]
    given = trace.callers.given(value.path) if value.path else ()
    is_other = any(each.kind not in ("tensor", "unknown", "none") for each in (value, *given))
    return not (is_other or names.is_settings(name) or names.is_model(name))
