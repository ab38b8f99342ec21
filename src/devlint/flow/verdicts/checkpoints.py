"""Facts about weights that are loaded onto the device that they were saved from."""

from __future__ import annotations

from typing import Any

from devlint import facts
from devlint.flow.values import Origin
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts
from devlint.flow.verdicts.scenes import Point
from devlint.ir.code import Op
from devlint.knowledge import names, operations, words
from devlint.project.symbols import Function


def loads(case: Case, group: list[Origin]) -> Facts:
    origin, point = group[0], case.point(group[0])
    if _has_its_device(point):
        return
    moves = [each for each in case.seen(origin, "moved") if each.other and each.other.may_be_placed]
    is_weights = point.op[3] and _is_named_as_weights(point, point.op[3][0])
    # Cached data is moved too, but is most often saved from the CPU.
    moves = [each for each in moves if is_weights or _moves_model(each.point)]
    uses = [*case.seen(origin, "loaded"), *moves]
    if not uses and is_weights:
        uses = case.seen(origin, "returned", "stored")
    if uses:
        is_copied = all(u.effect == "loaded" and _goes_straight_in(origin, u.point) for u in uses)
        is_copied = is_copied and all(_copies_weights(case, use.point) for use in uses)
        places: Any = tuple((each.effect, case.span(each.point)) for each in uses)
        yield facts.UnmappedLoad(case.span(origin), places, is_copied)


def _moves_model(move: Point) -> bool:
    """Whether what is moved, or what the result is assigned to, is named like a model."""
    function, after = (
        move.function,
        move.function.op(min(move.at + 1, len(move.function.code.ops) - 1)),
    )
    paths = [function.path(move.op[1]), function.path(after[1]) if after[0] == "bind" else ""]
    return any(map(names.is_model, paths))


def _has_its_device(load: Point) -> bool:
    """Whether a guard or a fallback is there, or this very run has written the file."""
    function = load.function
    if load.context.gpu or "runtimeerror" in function.order.caught(load.at):
        return True
    earlier = (op for op in function.code.ops[: load.at] if op[0] == "call")
    if any(op[2] == "backward" or _is_save(function, op) for op in earlier):
        return True
    path = function.path(load.op[3][0]) if load.op[3] else ""
    methods = function.owner.methods if function.owner and function.own_attributes([path]) else ()
    saves = ((each, op) for each in methods for op in each.calls(words("save")))
    return any(_is_save(each, op) and path in map(each.path, op[3][1:]) for each, op in saves)


def _is_save(function: Function, call: Op) -> bool:
    return function.module.resolve(function.callee(call)) == "torch.save"


def _is_named_as_weights(point: Point, register: int) -> bool:
    function = point.function
    for each in function.subtree(register):
        op = function.op(each)
        constant = point.value(each).data if each < 0 and not function.path(each) else None
        texts = (part for part in (*op[1:], function.path(each), constant) if type(part) is str)
        if any(map(names.is_weights, texts)):
            return True
    return False


def _goes_straight_in(load: Origin, call: Point) -> bool:
    _, _, name, arguments, keywords, *_ = call.op
    is_loading = name == "load_state_dict" and 0 < len(arguments) < 3
    if call.function is not load.function or not is_loading:
        return False
    given = arguments[0]
    while (op := load.function.op(given))[0] == "item":
        given = op[1]
    return bool(given == load.at) and not {"assign", ""} & dict(keywords).keys()


def _copies_weights(case: Case, call: Point) -> bool:
    """Whether this is torch's own `load_state_dict`. Another may keep the tensors as they are."""
    receiver = call.value(call.op[1])
    if receiver.kind == "unknown":
        function, path = call.function, call.function.path(call.op[1])
        used_as_model = (function.path(op[1]) for op in function.calls(operations.MODULE_ONLY))
        return bool(path) and (path in used_as_model or names.is_model(path.rpartition(".")[2]))
    hooks = ("load_state_dict", "set_extra_state", "_load_from_state_dict")
    is_own = any(case.changes.may_override(case.module, receiver, hook) for hook in hooks)
    return receiver.kind == "module" and not is_own
