"""Takes an unknown value for a loader or a batch, where the way that it is handled suggests one."""

from __future__ import annotations

from devlint import ir
from devlint.flow import paths
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import UNSHOWN, Anchor, BatchRole, Tag, Value
from devlint.knowledge import names, operations
from devlint.project import roles
from devlint.project.symbols import Function


def moves_by_hand(frame: Frame) -> bool:
    """Whether this function moves things itself, so that its loaders likely give CPU batches."""
    if frame.phase != "other" or frame.enclosing:
        return False
    function = frame.function
    is_sending = any(_is_send(function, op) for op in function.calls(operations.SENDING))
    return is_sending or _passes_device_on(function)


def _passes_device_on(function: Function) -> bool:
    parameters = enumerate(function.code.parameters)
    slots = (~at for at, each in parameters if names.is_device(each.name))
    calls = function.calls_by_operand
    return any(slot in op.arguments for slot in slots for op in calls.get(slot, ()))


def _is_send(function: Function, call: ir.Call) -> bool:
    given = [*call.arguments[:1], *(register for _, register in call.keywords)]
    spelled = (function.path(each).rpartition(".")[2] for each in given)
    return call.method == "cuda" or any(map(names.is_device, spelled))


def loader(frame: Frame, name: str, value: Value) -> Value | None:
    """An attribute or variable that is named like a loader, in a function that runs a model."""
    is_untagged = value.data is None or value.data is Tag.FOREIGN
    is_blank = is_untagged and not (value.origins or value.has_basis("chosen"))
    if not (is_blank and names.is_loader(name) and roles.runs_model(frame.function)):
        return None
    is_late = name in frame.summary.late_reads  # What other methods store will tell.
    return Value("loader", data=Tag.NAMED_LOADER) if moves_by_hand(frame) and not is_late else None


def batch(frame: Frame, value: Value) -> Value:
    """In `for x, y in data: x = x.to(device)`, the move of `x` shows that `y` is on the CPU too."""
    is_blank = value.kind == "unknown" and not (value.origins or value.has_basis("chosen", "owner"))
    if not (is_blank and value.evidence <= UNSHOWN and frame.at in frame.function.split_batches):
        return value
    if not (roles.runs_model(frame.function) and moves_by_hand(frame)):
        return value
    return new_batch(frame, value, "assumed", value.alias and value.alias.parent)


def new_batch(frame: Frame, value: Value, role: BatchRole, source: Anchor | None) -> Value:
    """A batch whose origin is this operation. It names its loader, if that is a parameter."""
    is_parameter = source and source.function is frame.function and not source.depth
    register = ~source.parameter if source and is_parameter else None
    return paths.batch(value, frame.origin("batch", "", role, None, register))
