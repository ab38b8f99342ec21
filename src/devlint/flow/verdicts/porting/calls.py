"""Finds the calls that need CUDA without naming a device."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from devlint import ir
from devlint.facts import CudaCall
from devlint.flow.values import Tag
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.porting import bindings, gates, sites
from devlint.flow.verdicts.scenes import Point
from devlint.knowledge import factories, operations, porting

_CUDA = "torch.cuda."
_DIVISIONS = ("Div", "FloorDiv", "Mod")


def found_in(case: Case) -> Iterator[tuple[Point, CudaCall]]:
    """Guarded or not. Of a package of kernels, a function's first call stands for the rest."""
    seen = set()
    for point in sites.points(case, case.module.functions()):
        name = bindings.qualified(point.function, point.at) if isinstance(point.op, ir.Call) else ""
        package = name.partition(".")[0]
        if package in porting.KERNEL_PACKAGES and (point.function, package) not in seen:
            seen.add((point.function, package))
            yield point, CudaCall(case.span(point), "kernel")
        elif package == "torch" and (found := _of_torch(case, point, name)):
            yield point, found
        elif isinstance(point.op, (ir.Call, ir.Bind, ir.Store)) and _names_backend(point):
            yield point, CudaCall(case.span(point), "backend")
        elif _divides_by_count(case, point):
            yield point, CudaCall(case.span(point), "count")
        elif isinstance(point.op, ir.Attribute) and _is_kept_package(point):
            yield point, CudaCall(case.span(point), "package")


def _divides_by_count(case: Case, point: Point) -> bool:
    match point.op:
        case ir.Operate(operator, _, divisor) | ir.Augment(operator, _, divisor):
            return operator in _DIVISIONS and gates.is_count(case, point.function, divisor)
    return False


def _is_kept_package(point: Point) -> bool:
    """For the `torch.cuda` of `types = torch.cuda if use_cuda else torch`."""
    function = point.function
    is_kept = isinstance(function.op(function.user(point.at)), (ir.Choose, ir.Bind, ir.Store))
    return (
        is_kept
        and ir.member(point.op) == "cuda"
        and bindings.qualified(function, point.at) == _CUDA[:-1]
    )


def _of_torch(case: Case, point: Point, name: str) -> CudaCall | None:
    function, op, keywords = point.function, point.call, dict(point.call.keywords)
    short, is_spelled_out = name.removeprefix(_CUDA), not (op.starred or "" in keywords)
    if name in porting.CUDA_AMP:
        return CudaCall(case.span(point), "precision", porting.CUDA_AMP[name] * is_spelled_out)
    if name in porting.NEUTRAL_AMP:
        kind = next(iter(op.arguments), keywords.get("device_type", keywords.get("device")))
        neutral = porting.NEUTRAL_AMP[name] * is_spelled_out
        is_cuda = function.op(kind) == ir.Device("cuda")
        return CudaCall(case.span(point), "precision", neutral, None, True) if is_cuda else None
    if name in porting.KERNEL_BUILDERS:
        return CudaCall(case.span(point), "kernel")
    if name.endswith(porting.REPLICATING) and isinstance(
        function.op(keywords.get("device_ids")), ir.Sequence
    ):
        return CudaCall(case.span(point), "replicas")
    if short == name or short in porting.HARMLESS or short in factories.LEGACY:
        return None
    if short in porting.COMMANDS:
        return _command(case, point, short)
    return CudaCall(case.span(point), porting.TOPICS.get(short, "query"))


def _command(case: Case, point: Point, name: str) -> CudaCall:
    is_statement = point.at not in point.function.users and not point.call.starred
    found = CudaCall(case.span(point), "command", porting.COMMANDS[name] * is_statement)
    head = _enclosing_test(point)
    if head is None:
        return found
    is_only_question = gates.asks_for_cuda(case, point.function, point.function.test(head.at))
    return replace(
        found, is_guarded=True, test=gates.test_span(case, head) if is_only_question else None
    )


def _names_backend(point: Point) -> bool:
    function, op = point.function, point.op
    given = (
        (*op.arguments, *dict(op.keywords).values())
        if isinstance(op, ir.Call)
        else [bindings.Binding(function, point.at).value]
    )
    if porting.COLLECTIVE_BACKEND not in map(function.constants.get, given):
        return False
    path = "" if isinstance(op, ir.Call) else bindings.Binding(function, point.at).path
    return not (path and bindings.in_function(function, path)[1:])


def is_right_anywhere(point: Point, call: CudaCall, gate: gates.Gate) -> bool:
    """Whether a test keeps it to CUDA, and other devices lose nothing by that."""
    if gate == "meant" or call.topic == "package":
        return gate == "meant"
    if gates.compares_devices(point):
        return True
    if call.topic == "count":
        return gate in ("hardware", "flag")
    function, head = point.function, _enclosing_test(point)
    if head is None or not isinstance(head.op, ir.If) or call.test is None:
        return gate == "hardware" and call.topic not in ("command", "precision")
    # Among CUDA's other settings it is at home, unless the test has to go for the sake of a move.
    block = function.code.ops[head.at + 1 : head.op.otherwise]
    is_alone = (head.at + 1, head.op.otherwise, head.op.end) == (
        function.first_operation(point.at),
        *[point.at + 1] * 2,
    )
    return not (
        is_alone or any(isinstance(op, ir.Call) and op.method in operations.SENDING for op in block)
    )


def _enclosing_test(point: Point) -> Point | None:
    """The `if` around it that has found CUDA on the machine."""
    function = point.function
    heads = [Point(point.scene, block.head) for block in function.order.blocks(point.at)]
    for test, _ in gates.gpu_tests(point):
        value = point.value(test)
        is_machine = value.kind == "flag" and value.items and value.items[0].data is Tag.HARDWARE
        for head in heads if is_machine and test not in function.validations else ():
            if isinstance(head.op, ir.If) and test in function.subtree(head.op.test):
                return head
    return None
