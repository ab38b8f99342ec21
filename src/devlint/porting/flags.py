"""Verdicts on the variables that keep the answer to `torch.cuda.is_available()`."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.facts import CudaTest
from devlint.knowledge import names, training
from devlint.project import bindings, loading
from devlint.project.bindings import Binding
from devlint.project.symbols import Function, Module
from devlint.verdicts.cuda import sites, survey
from devlint.verdicts.tracing import Point, Trace, guards


def unused(trace: Trace) -> Iterator[CudaTest]:
    for point, _, binding in _questions(trace):
        if binding and _is_unused(trace, binding):
            yield CudaTest(trace.span(point), role="unused", is_portable=True)


def deciding(trace: Trace) -> Iterator[tuple[Point, bool]]:
    """The questions behind settings that move tensors, and whether any accelerator may pass."""
    for point, name, binding in _questions(trace):
        if not names.means_gpu(name) or (binding and _is_unused(trace, binding)):
            continue
        family = [*loading.near(trace.project, trace.module, name)]
        if any(_decides_move(trace, each, name) for each in family):
            naming = (
                each for each in family if each is not trace.module and "cuda" in each.mentions
            )
            traces = (trace, *map(trace.of, naming))
            yield point, not any(_is_under_setting(p) for each in traces for p in survey.tied(each))


def _questions(trace: Trace) -> Iterator[tuple[Point, str, Binding | None]]:
    """Those whose answer goes into a variable, an attribute or a keyword, with its name."""
    for point in trace.points(trace.module.mentioning("is_available")):
        function = point.function
        if (
            isinstance(point.op, ir.Call)
            and bindings.qualified(function, point.at) in training.AVAILABILITY
        ):
            whole = _outermost(function, point.at)
            op = function.op(user := function.user(whole))
            if user is not None and isinstance(op, (ir.Bind, ir.Store)):
                yield point, Binding(function, user).name, Binding(function, user)
            elif isinstance(op, ir.Call):
                yield from ((point, name, None) for name in _parameters(point, user or 0, whole))


def _parameters(point: Point, call: int, register: int) -> Iterator[str]:
    """The name under which a call takes an argument."""
    op = point.to(call).call
    yield from (key for key, given in op.keywords if given == register)
    yield from (sites.filled_by(point.to(call), register) if register in op.arguments else ())


def _outermost(function: Function, register: int) -> int:
    """The truth value that a question is part of."""
    while (user := function.user(register)) is not None:
        op, constants = function.op(user), function.constants
        is_truth = isinstance(op, ir.Choose) and all(
            type(constants.get(n)) is bool for n in op.results
        )
        if not (is_truth or isinstance(op, (ir.And, ir.Or))):
            break
        register = user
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
        moves = (
            at
            for at, op in enumerate(function.code.ops)
            if isinstance(op, ir.Call) and op.method == "to"
        )
        heads = (function.op(block.head) for at in moves for block in function.order.blocks(at))
        parts = (
            n
            for op in heads
            if isinstance(op, (ir.If, ir.Choose))
            for n in function.subtree(op.test)
        )
        for part in (each for each in parts if _is_setting(function, each)):
            path = function.path(part)
            is_passed = not bindings.of(function, part) or function.outermost.own_attributes([path])
            if is_passed or path.rpartition(".")[2] == name:
                if not guards.asks_for_cuda(
                    trace, function, part
                ):  # Those are mended at their `if`.
                    return True
    return False


def _is_under_setting(point: Point) -> bool:
    parts = (part for test, _ in guards.gpu_tests(point) for part in point.function.subtree(test))
    return any(_is_setting(point.function, each) for each in parts)


def _is_setting(function: Function, register: int) -> bool:
    name = function.path(register)
    *_, holder, last = f".{name}".split(".")
    is_of_tensor = last == "is_cuda" and holder.lower() not in names.SETTINGS | {"", "self"}
    is_named = names.means_gpu(name) and not is_of_tensor
    return bool(is_named) and not bindings.qualified(function, register)
