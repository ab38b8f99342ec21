"""Verdicts on tests for CUDA that keep other accelerators out, once what they guard is ported."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from devlint import ir
from devlint.facts import CudaTest, Device
from devlint.knowledge import names, porting, training
from devlint.porting import choices
from devlint.project import bindings, loading, roles
from devlint.project.bindings import Binding
from devlint.project.symbols import Function, Module
from devlint.verdicts.checks.dev019_float64_on_mps import may_be_mps
from devlint.verdicts.cuda import sites, survey
from devlint.verdicts.repairs import spelling
from devlint.verdicts.tracing import Point, Trace, guards

CudaOnly = Mapping[Point, bool]  # What still needs CUDA, and whether its own finding has a fix.


def requirements(trace: Trace, cuda_only: CudaOnly) -> Iterator[CudaTest]:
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
        is_needed = any(p.function is function and not has_fix for p, has_fix in cuda_only.items())
        is_needed = is_needed or any(function.calls(porting.PROCESS_GROUPS))
        if stops and (span := guards.test_span(trace, point)):
            yield CudaTest(span, role="required", is_portable=is_plain and not is_needed)


def around_moves(trace: Trace, cuda_only: CudaOnly) -> Iterator[CudaTest]:
    """The tests that keep other accelerators from a move, as `if use_cuda: x = x.to(device)`."""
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
        parts = {*point.function.subtree(point.function.test(point.at))}
        here = (each for each in cuda_only if each.function is point.function)
        under = [cuda_only[p] for p in here if any(n in parts for n, _ in guards.gpu_tests(p))]
        if not any(under) and (span := guards.test_span(trace, point)):  # Those go first.
            spans = tuple(trace.span(move) for move, _ in moves)
            device = next(filter(None, (each for _, each in moves)), None)
            is_known = all(known or move.call.method == "cpu" for move, known in moves)
            is_portable = is_known and not under
            yield CudaTest(span, role="moves", is_portable=is_portable, device=device, moves=spans)


def _moves(trace: Trace) -> Iterator[tuple[Point, int | None]]:
    """The calls behind a test for CUDA that take a device, with its register, or go to the CPU."""
    for point in trace.points(trace.module.functions()):
        op = point.op
        if isinstance(op, ir.Call) and point.context.gpu:
            first = op.argument(0) if op.method in ("to", "set_default_device") else None
            given = dict(op.keywords).get("device", first)
            if op.method == "cpu":
                yield point, None
            elif given is not None and point.value(given).kind == "device":
                yield point, given


def _excludes_without_device(trace: Trace, move: Point, given: int | None, test: int) -> bool:
    """For `if torch.cuda.is_available(): x.cpu()`, and `if self.is_cuda: x.to(device)`."""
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


def unused(trace: Trace) -> Iterator[CudaTest]:
    """The variables that keep `torch.cuda.is_available()` and are never read."""
    for point, _, binding in _kept_answers(trace):
        if binding and _is_unused(trace, binding):
            yield CudaTest(trace.span(point), role="unused", is_portable=True)


def flags(trace: Trace) -> Iterator[tuple[Point, bool]]:
    """Each `use_cuda = torch.cuda.is_available()` that decides a move, and if it is portable."""
    for point, name, binding in _kept_answers(trace):
        if not names.means_gpu(name) or (binding and _is_unused(trace, binding)):
            continue
        family = [*loading.near(trace.project, trace.module, name)]
        if any(_decides_move(trace, each, name) for each in family):
            others = (m for m in family if m is not trace.module and "cuda" in m.mentions)
            traces = (trace, *map(trace.of, others))
            points = (each for traced in traces for each in survey.needing_cuda(traced))
            tests = ((p.function, test) for p in points for test, _ in guards.gpu_tests(p))
            yield point, not any(_is_setting(f, n) for f, test in tests for n in f.subtree(test))


def _kept_answers(trace: Trace) -> Iterator[tuple[Point, str, Binding | None]]:
    """Each `torch.cuda.is_available()` that is assigned or passed on, with the name it gets."""
    for point in trace.points(trace.module.mentioning("is_available")):
        function = point.function
        if guards.library_call(function, point.at) not in training.AVAILABILITY:
            continue
        whole = _whole_condition(function, point.at)
        op, user = function.consumer(whole), function.user(whole) or 0
        if isinstance(op, (ir.Bind, ir.Store)):
            yield point, Binding(function, user).name, Binding(function, user)
        elif isinstance(op, ir.Call):
            parameters = [key for key, given in op.keywords if given == whole]
            parameters += sites.filled_by(point.to(user), whole) if whole in op.arguments else ()
            yield from ((point, name, None) for name in parameters)


def _whole_condition(function: Function, register: int) -> int:
    """The `a and b`, `a or b` or `True if a else False` that a test is part of, or the test."""
    while isinstance(op := function.consumer(register), (ir.And, ir.Or, ir.Choose)):
        results = op.results if isinstance(op, ir.Choose) else ()
        if any(type(function.constants.get(n)) is not bool for n in results):
            break
        register = function.users[register][0]
    return register


def _is_unused(trace: Trace, binding: Binding) -> bool:
    function = binding.function
    is_own = isinstance(binding.op, ir.Bind) or function.own_attributes([binding.path])
    calls = (n for n in function.subtree(binding.value) if isinstance(function.op(n), ir.Call))
    is_pure = all(bindings.qualified(function, n) in training.AVAILABILITY for n in calls)
    if not (is_own and is_pure) or any(bindings.readers(binding)):
        return False
    return not bindings.is_exported(trace.project, binding)


def _decides_move(trace: Trace, module: Module, name: str) -> bool:
    """Whether a setting that may have come from this one guards a move to a device."""
    for function in module.mentioning("to"):
        moves = (at for at, op in function.ops(ir.Call) if op.method == "to")
        tests = (test for at in moves for _, test in guards.branches(function, at))
        parts = (part for test in tests for part in function.subtree(test))
        for part in (each for each in parts if _is_setting(function, each)):
            path = function.path(part)
            is_passed = not bindings.of(function, part) or function.outermost.own_attributes([path])
            if is_passed or path.rpartition(".")[2] == name:
                if not guards.asks_for_cuda(trace, function, part):  # That is fixed at its `if`.
                    return True
    return False


def _is_setting(function: Function, register: int) -> bool:
    """Whether it is a flag such as `args.cuda` or `use_gpu`, and not a tensor's `is_cuda`."""
    name = function.path(register)
    *_, holder, last = f".{name}".split(".")
    is_of_tensor = last == "is_cuda" and holder.lower() not in names.SETTINGS | {"", "self"}
    is_named = names.means_gpu(name) and not is_of_tensor
    return bool(is_named) and not bindings.qualified(function, register)
