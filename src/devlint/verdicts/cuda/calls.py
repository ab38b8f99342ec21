"""Finds the calls that need CUDA without naming a device."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from devlint import ir
from devlint.facts import CudaCall
from devlint.flow.values import Tag
from devlint.knowledge import factories, porting
from devlint.project import bindings
from devlint.project.symbols import Function
from devlint.verdicts.tracing import Point, Trace, cached, guards

_CUDA = "torch.cuda."
_DIVISIONS = ("Div", "FloorDiv", "Mod")


class CudaUse(NamedTuple):
    function: Function
    at: int
    point: Point
    call: CudaCall


@cached()
def found_in(trace: Trace) -> list[CudaUse]:
    return [CudaUse(point.function, point.at, point, call) for point, call in _calls(trace)]


def _calls(trace: Trace) -> Iterator[tuple[Point, CudaCall]]:
    """Guarded or not. Of a package of kernels, a function's first call stands for the rest."""
    seen = set()
    for point in trace.points(trace.module.functions()):
        name = bindings.qualified(point.function, point.at) if isinstance(point.op, ir.Call) else ""
        package = name.partition(".")[0]
        if package in porting.KERNEL_PACKAGES and (point.function, package) not in seen:
            seen.add((point.function, package))
            yield point, CudaCall(trace.span(point), topic="kernel")
        elif package == "torch" and (found := _of_torch(trace, point, name)):
            yield point, found
        elif isinstance(point.op, (ir.Call, ir.Bind, ir.Store)) and _names_backend(point):
            yield point, CudaCall(trace.span(point), topic="backend")
        elif _divides_by_count(trace, point):
            yield point, CudaCall(trace.span(point), topic="count")
        elif isinstance(point.op, ir.Attribute) and _is_kept_package(point):
            yield point, CudaCall(trace.span(point), topic="package")


def _divides_by_count(trace: Trace, point: Point) -> bool:
    match point.op:
        case ir.Operate(operator, _, divisor) | ir.Augment(operator, _, divisor):
            return operator in _DIVISIONS and guards.is_count(trace, point.function, divisor)
    return False


def _is_kept_package(point: Point) -> bool:
    """For the `torch.cuda` of `types = torch.cuda if use_cuda else torch`."""
    function = point.function
    is_kept = isinstance(function.consumer(point.at), (ir.Choose, ir.Bind, ir.Store))
    return (
        is_kept
        and ir.member(point.op) == "cuda"
        and bindings.qualified(function, point.at) == _CUDA[:-1]
    )


def _of_torch(trace: Trace, point: Point, name: str) -> CudaCall | None:
    function, op, keywords = point.function, point.call, dict(point.call.keywords)
    short, is_spelled_out = name.removeprefix(_CUDA), not (op.starred or "" in keywords)
    if name in porting.CUDA_AMP:
        return CudaCall(
            trace.span(point), topic="precision", neutral=porting.CUDA_AMP[name] * is_spelled_out
        )
    if name in porting.NEUTRAL_AMP:
        kind = next(iter(op.arguments), keywords.get("device_type", keywords.get("device")))
        neutral = porting.NEUTRAL_AMP[name] * is_spelled_out
        is_cuda = function.op(kind) == ir.Device("cuda")
        return (
            CudaCall(trace.span(point), topic="precision", neutral=neutral, has_device_type=True)
            if is_cuda
            else None
        )
    if name in porting.KERNEL_BUILDERS:
        return CudaCall(trace.span(point), topic="kernel")
    if name.endswith(porting.REPLICATING) and isinstance(
        function.op(keywords.get("device_ids")), ir.Sequence
    ):
        return CudaCall(trace.span(point), topic="replicas")
    if short == name or short in porting.HARMLESS or short in factories.LEGACY:
        return None
    if short in porting.COMMANDS:
        return _command(trace, point, short)
    return CudaCall(trace.span(point), topic=porting.TOPICS.get(short, "query"))


def _command(trace: Trace, point: Point, name: str) -> CudaCall:
    is_statement = point.at not in point.function.users and not point.call.starred
    found = CudaCall(
        trace.span(point), topic="command", neutral=porting.COMMANDS[name] * is_statement
    )
    head = enclosing_test(point)
    if head is None:
        return found
    is_only_question = guards.asks_for_cuda(trace, point.function, point.function.test(head.at))
    return replace(
        found, is_guarded=True, test=guards.test_span(trace, head) if is_only_question else None
    )


def _names_backend(point: Point) -> bool:
    function, op = point.function, point.op
    given = op.given if isinstance(op, ir.Call) else [bindings.Binding(function, point.at).value]
    if porting.COLLECTIVE_BACKEND not in map(function.constants.get, given):
        return False
    path = "" if isinstance(op, ir.Call) else bindings.Binding(function, point.at).path
    return not (path and bindings.in_function(function, path)[1:])


def enclosing_test(point: Point) -> Point | None:
    """The `if` around it that has found CUDA on the machine."""
    function = point.function
    heads = [point.to(block.head) for block in function.order.blocks(point.at)]
    for test, _ in guards.gpu_tests(point):
        value = point.value(test)
        is_machine = value.kind == "flag" and value.items and value.items[0].data is Tag.HARDWARE
        for head in heads if is_machine and test not in function.validations else ():
            if isinstance(head.op, ir.If) and test in function.subtree(head.op.test):
                return head
    return None
