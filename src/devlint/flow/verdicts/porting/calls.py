"""Finds the calls that need CUDA without naming a device."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from devlint.facts import CudaCall
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.porting import bindings, gates, sites
from devlint.flow.verdicts.scenes import Point
from devlint.knowledge import factories, operations, porting

_CUDA = "torch.cuda."
_DIVISIONS = {
    (kind, sign) for kind in ("operate", "augment") for sign in ("Div", "FloorDiv", "Mod")
}


def found_in(case: Case) -> Iterator[tuple[Point, CudaCall]]:
    """Guarded or not. Of a package of kernels, a function's first call stands for the rest."""
    seen = set()
    for point in sites.points(case, case.module.functions()):
        name = bindings.qualified(point.function, point.at) if point.op[0] == "call" else ""
        package = name.partition(".")[0]
        if package in porting.KERNEL_PACKAGES and (point.function, package) not in seen:
            seen.add((point.function, package))
            yield point, CudaCall(case.span(point), "kernel")
        elif package == "torch" and (found := _of_torch(case, point, name)):
            yield point, found
        elif point.op[0] in ("call", "bind", "store") and _names_backend(point):
            yield point, CudaCall(case.span(point), "backend")
        elif point.op[:2] in _DIVISIONS and gates.is_count(case, point.function, point.op[3]):
            yield point, CudaCall(case.span(point), "count")
        elif point.op[0] == "attribute" and _is_kept_package(point):
            yield point, CudaCall(case.span(point), "package")


def _is_kept_package(point: Point) -> bool:
    """For the `torch.cuda` of `types = torch.cuda if use_cuda else torch`."""
    function = point.function
    is_kept = function.op(function.user(point.at))[0] in ("choose", "bind", "store")
    return (
        is_kept and point.op[2] == "cuda" and bindings.qualified(function, point.at) == _CUDA[:-1]
    )


def _of_torch(case: Case, point: Point, name: str) -> CudaCall | None:
    function, op, keywords = point.function, point.op, dict(point.op[4])
    short, is_spelled_out = name.removeprefix(_CUDA), not (op[5] or "" in keywords)
    if name in porting.CUDA_AMP:
        return CudaCall(case.span(point), "precision", porting.CUDA_AMP[name] * is_spelled_out)
    if name in porting.NEUTRAL_AMP:
        kind = next(iter(op[3]), keywords.get("device_type", keywords.get("device")))
        neutral = porting.NEUTRAL_AMP[name] * is_spelled_out
        is_cuda = function.op(kind) == ("device", "cuda")
        return CudaCall(case.span(point), "precision", neutral, None, True) if is_cuda else None
    if name in porting.KERNEL_BUILDERS:
        return CudaCall(case.span(point), "kernel")
    if (
        name.endswith(porting.REPLICATING)
        and function.op(keywords.get("device_ids"))[0] == "sequence"
    ):
        return CudaCall(case.span(point), "replicas")
    if short == name or short in porting.HARMLESS or short in factories.LEGACY:
        return None
    if short in porting.COMMANDS:
        return _command(case, point, short)
    return CudaCall(case.span(point), porting.TOPICS.get(short, "query"))


def _command(case: Case, point: Point, name: str) -> CudaCall:
    is_statement = point.at not in point.function.users and not point.op[5]
    found = CudaCall(case.span(point), "command", porting.COMMANDS[name] * is_statement)
    head = _enclosing_test(point)
    if head is None:
        return found
    is_only_question = gates.asks_for_cuda(case, point.function, head.op[1])
    return replace(
        found, is_guarded=True, test=gates.test_span(case, head) if is_only_question else None
    )


def _names_backend(point: Point) -> bool:
    function, op = point.function, point.op
    given = (*op[3], *dict(op[4]).values()) if op[0] == "call" else op[-1:]
    if porting.COLLECTIVE_BACKEND not in map(function.constants.get, given):
        return False
    path = "" if op[0] == "call" else bindings.Binding(function, point.at).path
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
    if head is None or call.test is None:
        return gate == "hardware" and call.topic not in ("command", "precision")
    # Among CUDA's other settings it is at home, unless the test has to go for the sake of a move.
    block = function.code.ops[head.at + 1 : head.op[2]]
    is_alone = (head.at + 1, *head.op[2:]) == (
        function.first_operation(point.at),
        *[point.at + 1] * 2,
    )
    return not (is_alone or any(op[0] == "call" and op[2] in operations.SENDING for op in block))


def _enclosing_test(point: Point) -> Point | None:
    """The `if` around it that has found CUDA on the machine."""
    function = point.function
    heads = [Point(point.scene, block.head) for block in function.order.blocks(point.at)]
    for test, _ in gates.gpu_tests(point):
        value = point.value(test)
        is_machine = value.kind == "flag" and value.items and value.items[0].data == "hardware"
        for head in heads if is_machine and test not in function.validations else ():
            if head.op[0] == "if" and test in function.subtree(head.op[1]):
                return head
    return None
