"""Finds the calls that need CUDA without naming a device."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from devlint import ir
from devlint.facts import CudaCall, Topic
from devlint.flow.values import Tag
from devlint.knowledge import factories, porting
from devlint.project import bindings
from devlint.project.symbols import Class, Function
from devlint.verdicts.tracing import Point, Trace, cached, guards

_DIVISIONS = ("Div", "FloorDiv", "Mod")


class CudaUse(NamedTuple):
    function: Function
    at: int
    point: Point
    call: CudaCall


@cached()
def found_in(trace: Trace) -> list[CudaUse]:
    """Guarded or not. Of a package of kernels, a function's first call stands for the rest."""
    found, seen = [], set()
    for point in trace.points(trace.module.functions()):
        name = guards.library_call(point.function, point.at)
        package = name.partition(".")[0]
        call = _of_torch(trace, point, name) if package == "torch" else None
        if package in porting.KERNEL_PACKAGES and (point.function, package) not in seen:
            seen.add((point.function, package))
            call = CudaCall(trace.span(point), topic="kernel")
        elif not call and (topic := _other_topic(trace, point)):
            call = CudaCall(trace.span(point), topic=topic)
        if call:
            found.append(CudaUse(point.function, point.at, point, call))
    return found


def named(trace: Trace, names: Iterable[str]) -> Iterator[CudaUse]:
    """Those of torch in the functions that use one of these names, without a survey of the file."""
    for point in trace.points(trace.module.mentioning(*names)):
        name = guards.library_call(point.function, point.at)
        if name.startswith("torch.cuda.") and (call := _of_torch(trace, point, name)):
            yield CudaUse(point.function, point.at, point, call)


def _other_topic(trace: Trace, point: Point) -> Topic | None:
    """For `"nccl"`, a division by the number of GPUs, and `torch.cuda` kept in a variable."""
    function, op, constant = point.function, point.op, point.function.constants.get
    if isinstance(op, ir.Call) and porting.COLLECTIVE_BACKEND in map(constant, op.given):
        return "backend"
    index = constant(op.argument(None, "device") or 0) if isinstance(op, ir.Call) else None
    if type(index) is int and index >= 0:  # To torch itself it is a site.
        callee = function.module.resolve(function.spelling(point.at))
        return "number" if isinstance(callee, Function | Class) else None
    if isinstance(op, (ir.Bind, ir.Store)) and constant(op.value) == porting.COLLECTIVE_BACKEND:
        path = function.path(op.slot)
        return None if path and bindings.in_function(function, path)[1:] else "backend"
    if isinstance(op, (ir.Operate, ir.Augment)) and op.operator in _DIVISIONS:
        return "count" if guards.is_count(trace, function, op.right) else None
    if isinstance(op, ir.Attribute) and op.name == "cuda":
        # As in `types = torch.cuda if use_cuda else torch`.
        if isinstance(function.consumer(point.at), (ir.Choose, ir.Bind, ir.Store)):
            return "package" if bindings.qualified(function, point.at) == "torch.cuda" else None
    return None


def _of_torch(trace: Trace, point: Point, name: str) -> CudaCall | None:
    function, keywords = point.function, dict(point.call.keywords)
    short = name.removeprefix("torch.cuda.")
    if name in porting.CUDA_AUTOCASTS | porting.AUTOCASTS:
        return _autocast(trace, point, name in porting.AUTOCASTS)
    if name in porting.KERNEL_BUILDERS:
        return CudaCall(trace.span(point), topic="kernel")
    lists_gpus = isinstance(function.op(keywords.get("device_ids")), ir.Sequence)
    if name.endswith(porting.REPLICATING) and lists_gpus:
        return CudaCall(trace.span(point), topic="replicas")
    is_capturable = function.constants.get(keywords.get("capturable", 0)) is True
    if name.startswith("torch.optim.") and is_capturable:
        return CudaCall(trace.span(point), topic="capture", is_portable=True)
    if short == name or short in porting.HARMLESS or short in factories.LEGACY:
        return None
    if short in porting.TOPICS or short not in porting.RAISING or point.at in function.users:
        return CudaCall(trace.span(point), topic=porting.TOPICS.get(short, "query"))
    return CudaCall(trace.span(point), topic="command", is_portable=True)


def _autocast(trace: Trace, point: Point, has_kind: bool) -> CudaCall | None:
    """Code for bfloat16 may keep tensors of that dtype, and so need autocast on every device.

    float16 stays CUDA's: elsewhere it needs a scaler that older versions of PyTorch lack.
    """
    function, op = point.function, point.call
    if has_kind and function.op(op.argument(0, "device_type")) != ir.Device("cuda"):
        return None
    is_bfloat = function.spelling(op.argument(1, "dtype")).endswith(".bfloat16")
    if function.constants.get(op.argument(2 * has_kind, "enabled") or 0) is False:
        is_bfloat = bool(trace.project.files_holding(trace.module, ["autocast bfloat16"]))
        if not is_bfloat:  # There is nothing for it to turn off on other devices.
            return None
    is_plain = not (op.starred or "" in dict(op.keywords) or (op.arguments and not has_kind))
    at, is_portable = trace.span(point), is_bfloat and is_plain
    return CudaCall(at, topic="precision", is_portable=is_portable, has_device_type=has_kind)


def enclosing_test(point: Point) -> Point | None:
    """The `if` around it whose test includes `torch.cuda.is_available()` or the like."""
    function = point.function
    heads = [point.to(block.head) for block in function.order.blocks(point.at)]
    for test, _ in guards.gpu_tests(point):
        value = point.value(test)
        is_machine = value.kind == "flag" and value.items and value.items[0].data is Tag.HARDWARE
        for head in heads if is_machine and test not in function.validations else ():
            if isinstance(head.op, ir.If) and test in function.subtree(head.op.test):
                return head
    return None
