"""Verdicts on tests for CUDA that keep other accelerators out, once what they guard is ported."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from devlint import ir
from devlint.facts import CudaTest, Device
from devlint.knowledge import names, operations, porting, training
from devlint.porting import choices
from devlint.project import bindings, choosers, loading, roles
from devlint.project.bindings import Binding
from devlint.project.symbols import Function, Module
from devlint.verdicts.checks.dev019_float64_on_mps import may_be_mps
from devlint.verdicts.cuda import sites, survey
from devlint.verdicts.repairs import spelling
from devlint.verdicts.tracing import Point, Trace, guards

CudaOnly = Mapping[Point, bool]  # What still needs CUDA, and whether its own finding has a fix.
_WITHOUT_GPUS = {"Gt": False, "GtE": False, "Lt": True}  # `count > n` and so on, for a count of 0.


def requirements(trace: Trace, cuda_only: CudaOnly) -> Iterator[CudaTest]:
    """`assert torch.cuda.is_available()`, and an `if` that stops the program otherwise."""
    asking = (f for f in trace.module.functions() if f.validations)
    for point in trace.points([f for f in asking if not roles.is_test_code(f)]):
        function, op = point.function, point.op
        if not isinstance(op, (ir.Assume, ir.If)) or op.test not in function.validations:
            continue
        passes_if = isinstance(op, ir.Assume) or function.op(op.otherwise - 1) != ir.Raise()
        without, given = (_truth(trace, function, op.test, has_cuda) for has_cuda in (False, True))
        if without in (given, passes_if):
            continue
        parts = map(function.op, function.subtree(op.test))
        if guards.compares_devices(point) or any(isinstance(each, ir.Device) for each in parts):
            continue  # It stops only a user who has asked for CUDA by name.
        is_plain = given == passes_if and (isinstance(op, ir.Assume) or op.otherwise == op.end)
        is_needed = any(p.function is function and not has_fix for p, has_fix in cuda_only.items())
        is_needed = is_needed or any(function.calls(porting.PROCESS_GROUPS))
        if span := guards.test_span(trace, point):
            yield CudaTest(span, role="required", is_portable=is_plain and not is_needed)


def _truth(trace: Trace, function: Function, test: int, has_cuda: bool) -> bool | None:
    """That of a test on a machine with or without CUDA, or None if something else decides."""
    if guards.asks_for_cuda(trace, function, test):
        return has_cuda
    match op := function.op(test):
        case ir.Unary("Not", operand):
            found = _truth(trace, function, operand, has_cuda)
            return None if found is None else not found
        case ir.And(left, right) | ir.Or(left, right):
            sides = {_truth(trace, function, each, has_cuda) for each in (left, right)}
            deciding = isinstance(op, ir.Or)
            return deciding if deciding in sides else sides.pop() if len(sides) == 1 else None
        case ir.Compare(sign, (left, right)) if guards.is_count(trace, function, left):
            if (sign, function.constants.get(right)) in (("Eq", 0), ("Lt", 1), ("LtE", 0)):
                return not has_cuda
            return None if has_cuda else _WITHOUT_GPUS.get(sign)
        case ir.Compare("Lt" | "LtE", (_, right)) if guards.is_count(trace, function, right):
            return None if has_cuda else False
    return None


def fallbacks(trace: Trace) -> Iterator[Point]:
    """The `"cpu"` of `args.device if torch.cuda.is_available() else "cpu"`."""
    for point in trace.points(trace.module.mentioning("is_available")):
        function = point.function
        if point.op != ir.Device("cpu") or not point.context.no_gpu:
            continue
        test, holds = next(point.own_guards(), (0, True))
        if holds or not guards.asks_for_cuda(trace, function, test):
            continue
        others = sites.alternatives(sites.Site(point, "choice"))
        is_chosen = (names.is_device(function.path(n).rpartition(".")[2]) for n in others)
        if others and all(is_chosen) and not roles.is_test_code(function):
            yield point


def around_moves(trace: Trace, cuda_only: CudaOnly) -> Iterator[CudaTest]:
    """The tests that keep other accelerators from a move, as `if use_cuda: x = x.to(device)`."""
    guarded: dict[tuple[Point, int], list[tuple[Point, Device | None]]] = {}
    for point, given in _moves(trace):
        function = point.function
        for test, _ in guards.gpu_tests(point):
            device = _tested_device(trace, point, given, test)
            is_excluding = device or _excludes_without_device(trace, point, given, test)
            if is_excluding and test not in function.validations:
                if asked := _as_written(trace, point, test):
                    guarded.setdefault(asked, []).append((point, device))
    for (point, test), moves in guarded.items():
        parts = {*point.function.subtree(test)}
        here = (each for each in cuda_only if each.function is point.function)
        under = [cuda_only[each] for each in here if parts.intersection(_keeping_tests(each))]
        if not any(under) and (span := trace.operand_span(point, test)):  # Those go first.
            spans = tuple(trace.span(move) for move, _ in moves)
            device = next(filter(None, (each for _, each in moves)), None)
            is_known = all(known or move.call.method == "cpu" for move, known in moves)
            is_portable = is_known and not under
            yield CudaTest(span, role="moves", is_portable=is_portable, device=device, moves=spans)


def _as_written(trace: Trace, move: Point, test: int) -> tuple[Point, int] | None:
    """The `if` with its whole test, or else the `and` with its part that asks for CUDA."""
    function = move.function
    if (head := guards.whole_test(function, test, move.at)) is not None:
        return move.to(head), function.test(head)
    users = (at for at in function.users.get(test, ()) if isinstance(function.op(at), ir.And))
    user = max((at for at in users if at < move.at), default=None)
    is_part = user is not None and guards.asks_for_cuda(trace, function, test)
    return (move.to(user or 0), test) if is_part else None


def _moves(trace: Trace) -> Iterator[tuple[Point, int | None]]:
    """The calls behind a test for CUDA that take a device, with its register, or go to the CPU."""
    for point in trace.points([f for f in trace.module.functions() if not roles.is_test_code(f)]):
        op = point.op
        if isinstance(op, ir.Call) and point.context.gpu:
            first = op.argument(0) if op.method in ("to", "set_default_device") else None
            given = dict(op.keywords).get("device", first)
            if op.method == "cpu":
                yield point, None
            elif given is not None and point.value(given).kind == "device":
                yield point, given


def _excludes_without_device(trace: Trace, move: Point, given: int | None, test: int) -> bool:
    """For `x.cpu()` or `x.to(args.device)` if there is CUDA, and a move `if self.is_cuda`."""
    if given is None:
        return guards.asks_for_cuda(trace, move.function, test)
    if guards.asks_for_cuda(trace, move.function, test):
        holder, _, name = move.function.path(given).rpartition(".")
        return names.is_settings(holder) and name == "device"  # The user may ask for MPS.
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
        if not (names.means_gpu(name) or names.is_device(name)) or (
            binding and _is_unused(trace, binding)
        ):
            continue
        family = [*loading.near(trace.project, trace.module, name)]
        if any(_decides_move(trace, each, name) for each in family):
            others = (m for m in family if m is not trace.module and "cuda" in m.mentions)
            traces = (trace, *map(trace.of, others))
            points = (each for traced in traces for each in survey.needing_cuda(traced))
            tests = ((p.function, test) for p in points for test in _keeping_tests(p))
            yield point, not any(_is_setting(f, n) for f, test in tests for n in f.subtree(test))


def _keeping_tests(point: Point) -> Iterator[int]:
    """The tests that keep it to CUDA, as far out as the first that asks for CUDA itself."""
    for test, _ in guards.gpu_tests(point):
        yield test
        if guards.library_call(point.function, test) in training.AVAILABILITY:
            return


def _kept_answers(trace: Trace) -> Iterator[tuple[Point, str, Binding | None]]:
    """Each `torch.cuda.is_available()` that is assigned or passed on, with the name it gets."""
    for point in trace.points(trace.module.mentioning("is_available")):
        function = point.function
        is_asking = guards.library_call(function, point.at) in training.AVAILABILITY
        if not is_asking or roles.is_test_code(function):
            continue
        whole = _whole_condition(function, point.at)
        op, user = function.consumer(whole), function.user(whole) or 0
        if isinstance(op, (ir.Bind, ir.Store)):
            yield point, Binding(function, user).name, Binding(function, user)
        elif isinstance(op, ir.Call):
            parameters = [key for key, given in op.keywords if given == whole]
            parameters += sites.filled_by(point.to(user), whole) if whole in op.arguments else ()
            yield from ((point, name, None) for name in parameters)
        elif isinstance(op, ir.Return):
            yield point, function.name, None
        elif defaults := [each.name for each in function.code.parameters if each.default == whole]:
            yield point, defaults[0], None
        elif name := _flag_set_under(function, whole):
            yield point, name, None


def _flag_set_under(function: Function, test: int) -> str:
    """The `cuda` of `if not torch.cuda.is_available(): args.cuda = False`."""
    head = guards.whole_test(function, test, len(function.code.ops))
    op = function.op(head)
    block = range(head + 1, op.end) if head is not None and isinstance(op, ir.If) else range(0)
    stores = [Binding(function, at) for at in function.assignments if at in block]
    is_constant = all(type(function.constants.get(each.value)) in (bool, int) for each in stores)
    calls = (function.spelling(at) for at in block if isinstance(function.op(at), ir.Call))
    is_alone = len({each.path for each in stores}) == 1 and all(each == "print" for each in calls)
    return stores[0].name if is_constant and is_alone else ""


def _whole_condition(function: Function, register: int) -> int:
    """The `a and b`, `True if a else False` or `0 if a else -1` that a test is in, or the test."""
    while isinstance(op := function.consumer(register), (ir.And, ir.Or, ir.Choose)):
        results = [*map(function.constants.get, op.results)] if isinstance(op, ir.Choose) else []
        if results[1:] != [-1] and any(type(each) is not bool for each in results):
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
    for function in module.mentioning("to", *porting.GETTERS):
        calls = function.ops(ir.Call)
        moves = (at for at, op in calls if op.method == "to" or choosers.called_at(function, at))
        tests = (test for at in moves for _, test in guards.branches(function, at))
        parts = (part for test in tests for part in function.subtree(test))
        for part in (each for each in parts if _is_setting(function, each)):
            path = function.spelling(part)
            is_passed = not bindings.of(function, part) or function.outermost.own_attributes([path])
            if is_passed or path.rpartition(".")[2] == name:
                if not guards.asks_for_cuda(trace, function, part):  # That is fixed at its `if`.
                    return True
    return False


def _is_setting(function: Function, register: int) -> bool:
    """Whether it is a flag such as `args.cuda` or `use_gpu`, and not a tensor's `is_cuda`."""
    op = function.op(register)
    is_question = isinstance(op, ir.Call) and not op.given and op.method not in operations.SENDING
    name = function.spelling(register) if is_question else function.path(register)
    *_, holder, last = f".{name}".split(".")
    is_of_tensor = last == "is_cuda" and holder.lower() not in names.SETTINGS | {"", "self"}
    is_index = names.is_device(last) and guards.finds_index(function, function.user(register) or 0)
    is_named = is_index or (names.means_gpu(name) and not is_of_tensor)
    return bool(is_named) and not bindings.qualified(function, register)
