"""Facts about weights that are loaded onto the device that they were saved from."""

from __future__ import annotations

from typing import Any

from devlint import facts, ir
from devlint.flow.values import Origin
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts
from devlint.flow.verdicts.scenes import Point
from devlint.knowledge import names, words
from devlint.project.symbols import Function


def loads(case: Case, group: list[Origin]) -> Facts:
    origin, point = group[0], case.point(group[0])
    if _has_its_device(point):
        return
    moves = [each for each in case.seen(origin, "moved") if each.other and each.other.may_be_placed]
    is_weights = point.call.arguments and _is_named_as_weights(point, point.call.arguments[0])
    # Cached data is moved too, but is most often saved from the CPU.
    moves = [each for each in moves if is_weights or _moves_model(each.point)]
    uses = [*case.seen(origin, "loaded"), *moves]
    if not uses and is_weights:
        uses = case.seen(origin, "returned", "stored")
    if uses:
        places: Any = tuple((each.effect, case.span(each.point)) for each in uses)
        yield facts.UnmappedLoad(case.span(origin), places)


def _moves_model(move: Point) -> bool:
    """Whether what is moved, or what the result is assigned to, is named like a model."""
    function, after = (
        move.function,
        move.function.op(min(move.at + 1, len(move.function.code.ops) - 1)),
    )
    paths = [
        function.path(move.call.callee),
        function.path(after.slot) if isinstance(after, ir.Bind) else "",
    ]
    return any(map(names.is_model, paths))


def _has_its_device(load: Point) -> bool:
    """Whether a guard or a fallback is there, or this very run has written the file."""
    function = load.function
    if load.context.gpu or "runtimeerror" in function.order.caught(load.at):
        return True
    earlier = (op for op in function.code.ops[: load.at] if isinstance(op, ir.Call))
    if any(op.method == "backward" or _is_save(function, op) for op in earlier):
        return True
    path = function.path(load.call.arguments[0]) if load.call.arguments else ""
    methods = function.owner.methods if function.owner and function.own_attributes([path]) else ()
    saves = ((each, op) for each in methods for op in each.calls(words("save")))
    return any(
        _is_save(each, op) and path in map(each.path, op.arguments[1:]) for each, op in saves
    )


def _is_save(function: Function, call: ir.Call) -> bool:
    return function.module.resolve(function.callee(call)) == "torch.save"


def _is_named_as_weights(point: Point, register: int) -> bool:
    function = point.function
    for each in function.subtree(register):
        op = function.op(each)
        constant = point.value(each).data if each < 0 and not function.path(each) else None
        texts = (
            part for part in (ir.member(op), function.path(each), constant) if type(part) is str
        )
        if any(map(names.is_weights, texts)):
            return True
    return False
