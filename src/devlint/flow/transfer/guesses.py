"""Takes an unknown value for a loader or a batch, where the way that it is handled suggests one."""

from __future__ import annotations

from copy import copy

from devlint import ir
from devlint.flow import paths
from devlint.flow.summary import Call
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import LIKELY, UNKNOWN, UNSHOWN, Anchor, BatchRole, Tag, Value
from devlint.knowledge import names
from devlint.project import roles, training_code
from devlint.project.symbols import Function


def moves_by_hand(frame: Frame) -> bool:
    """Whether this function moves things itself, so that its loaders likely give CPU batches."""
    if frame.phase != "other" or frame.enclosing:
        return False
    function = frame.function
    return training_code.sends(function) or _passes_device_on(function)


def _passes_device_on(function: Function) -> bool:
    parameters = enumerate(function.code.parameters)
    slots = (~at for at, each in parameters if names.is_device(each.name))
    calls = function.calls_by_operand
    return any(slot in op.arguments for slot in slots for op in calls.get(slot, ()))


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


def sibling(frame: Frame, value: Value) -> Value:
    """The same for `data["y"]` and for `x, y = dataset[i]`, wherever the whole comes from."""
    if frame.phase != "other" or frame.function.name == "__init__" or not is_blank(value):
        return value
    if frame.at not in training_code.unmoved_parts(frame.function) or _is_layer_output(frame):
        return value
    return new_batch(frame, value, "sibling", value.alias and value.alias.parent)


def _is_layer_output(frame: Frame) -> bool:
    """As in a module's `mean, spread = self.encoder(x)`."""
    op = frame.function.op(frame.at)
    source = frame.function.op(op.source) if isinstance(op, ir.Unpack) else None
    holder = frame.registers[source.callee] if isinstance(source, ir.Call) else UNKNOWN
    return holder.kind == "module"


def transformed(frame: Frame, call: Call) -> Value | None:
    """`preprocess(image)` gives a CPU tensor, in code that moves things itself."""
    function = frame.function
    if frame.phase != "other" or not names.is_preprocessing(function.callee_name(frame.call)):
        return None
    given = [frame.registers[frame.call.callee], *call.leaves]
    if any(each.has_basis("chosen", "owner") or each.kind == "device" for each in given):
        return None
    image = call.value(0)
    is_raw = image.evidence <= LIKELY and (image.path or not (image.anchors or image.origins))
    spelled = (function.spelling(n) for each in frame.call.given for n in function.subtree(each))
    holder = function.path(frame.call.callee) * bool(frame.call.method)
    if not (is_raw and any(map(names.is_image, spelled))) or training_code.is_model(
        function, holder
    ):
        return None
    is_known = given[0].data is Tag.PLACING_TRANSFORM or given[0].data is Tag.PLACED_LOADER
    if is_known or not (frame.makes_cpu_tensors and training_code.runs_on_device(function)):
        return None
    return new_batch(frame, UNKNOWN, "transformed", None)


def beside_moved_arguments(frame: Frame, call: Call) -> Call:
    """A model's first input is as it was passed in, while another argument is moved first."""
    function, value = frame.function, call.value(0)
    roots = value.roots if frame.phase == "other" and value.evidence > UNSHOWN else []
    if len(roots) != 1 or roots[0].function is not function or roots[0].depth or value.origins:
        return call
    (given,), moved = roots, training_code.moved_parameters(function)
    is_followed = f"{function.path(~given.parameter)}.device" in function.code.slots
    if given.basis != "input" or not moved or given.parameter in moved or is_followed:
        return call
    made = copy(call)
    made.values = [new_batch(frame, value, "sibling", given), *call.values[1:]]
    return made


def is_blank(value: Value) -> bool:
    """Whether nothing is known of it, other than that it may come from an argument."""
    is_placed = value.origins or value.on_cpu or value.has_basis("chosen", "owner")
    return value.kind == "unknown" and not (is_placed or any(r.model_input for r in value.roots))


def new_batch(frame: Frame, value: Value, role: BatchRole, source: Anchor | None) -> Value:
    """A batch whose origin is this operation. It names its loader, if that is a parameter."""
    is_parameter = source and source.function is frame.function and not source.depth
    register = ~source.parameter if source and is_parameter else None
    return paths.batch(value, frame.origin("batch", "", role, None, register))
