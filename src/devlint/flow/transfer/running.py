"""What it is to run a model whose code can't be read: its inputs have to be on its device.

That goes for the model itself, a submodule, and a method whose result is used, as in
`model.encode(x)`. Such code may move an argument itself, so these meetings make only warnings.
"""

from __future__ import annotations

from devlint import ir
from devlint.flow.summary import Call, Same
from devlint.flow.transfer import guesses, meetings
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import UNKNOWN, Operand, Tag, Value, is_parallel
from devlint.knowledge import ecosystem, names
from devlint.project import roles, training_code
from devlint.project.symbols import Class


def meet_model(frame: Frame, call: Call, callee: Operand) -> None:
    """Where the model is may show only at a call of this function, so the tracer decides."""
    if (model := _model(frame, callee)) is not None:
        is_placed = model.value.has_basis("chosen", "owner")
        is_assumed = not is_placed and training_code.runs_on_device(frame.function)
        _meet(frame, guesses.beside_moved_arguments(frame, call), model, is_assumed)


def meet_unseen(frame: Frame, call: Call, place: Value) -> None:
    """The same for a loss, whose first argument shows where it runs."""
    _meet(frame, call, Operand(None, place.placed_like("unknown")), False)


def _meet(frame: Frame, call: Call, model: Operand, is_assumed: bool) -> None:
    if inputs := _inputs(frame, call):
        operands = [model, *inputs]
        frame.events.append(Same(frame.at, operands, (), "run on GPU" if is_assumed else "run"))
        if any(each.value.cpu_origins for each in inputs):
            frame.traits.add("origin")


def _inputs(frame: Frame, call: Call) -> list[Operand]:
    """The arguments in any position that may be tensors. Lengths and text may stay behind."""
    given = [("", each) for each in (*call.positional, *call.starred, *call.options)]
    found = []
    for keyword, operand in (*given, *call.keywords.items()):
        name, value = f"{keyword} {frame.function.spelling(operand.register)}", operand.value
        is_tensor = value.kind == "tensor" or any(o.role == "tokenizer" for o in value.origins)
        may_stay = (
            names.is_lengths(name)
            or _is_from_lengths(frame, operand)
            or (names.is_record(name) and not is_tensor)
        )
        if not may_stay or value.has_basis("chosen"):
            parts = meetings.flatten(frame, [operand])
            is_extra = value.is_container and operand not in call.positional[:1]
            found += [each for each in parts if not (is_extra and _is_made_here(each.value))]
    data = (each for each in found if each.value.rank != 0 and each.value.kind != "module")
    return [each for each in data if each.value.anchors or each.value.origins]


def _is_made_here(value: Value) -> bool:
    """A tuple of these is most often indices, or tables that the model moves as it needs them."""
    return any(origin.is_creation for origin in value.origins)


def _is_from_lengths(frame: Frame, operand: Operand) -> bool:
    """As `steps = lengths // 4` is, for a part of a batch."""
    register, value = operand
    if register is None or not any(origin.cause == "batch" for origin in value.origins):
        return False
    function = frame.function
    earlier = (op for at, op in function.ops(ir.Bind) if at < frame.at and op.slot == register)
    parts = function.subtree([register, *(op.value for op in earlier)][-1])
    taken = (each for each in parts if each < 0 and frame.registers[each].origins)
    return any(names.is_lengths(function.path(each)) for each in taken)


def _model(frame: Frame, callee: Operand) -> Operand | None:
    """The nearest model that the callee is reached through, as in `model.heads[0].predict`."""
    function, op = frame.function, frame.call
    is_direct = not op.method or op.method in ecosystem.MODEL_METHODS
    is_used = not isinstance(function.consumer(frame.at), ir.Discard) and frame.at in function.users
    if frame.phase in ("building", "data") or names.is_private(op.method):
        return None
    if not (is_direct or is_used) or names.prepares_input(op.method):
        return None
    chain = [(callee, function.callee(op) if function.path(op.callee) else "")]
    register: int | None = op.callee
    while register is not None and not frame.is_self(frame.registers[register]):
        chain.append((frame.operand(register), function.path(register)))
        register = ir.base(function.op(register))
    if any(value.data is Tag.TAKES_CPU or is_parallel(value) for (_, value), _ in chain):
        return None
    if not (models := [each for each, path in chain if _is_model(frame, each.value, path)]):
        return None
    placed = (m for m in models if m.value.origins or m.value.has_basis("chosen", "owner"))
    model = next(placed, models[-1])
    # Outside model code, a module's own parts may not have been moved yet.
    is_early = model.value.has_basis("owner") and frame.phase != "model" and model != callee
    return None if is_early else model


def _is_model(frame: Frame, value: Value, path: str) -> bool:
    if value.kind != "unknown":
        return value.kind == "module"
    if known := _declared_class(frame, value):
        return roles.profile(known, frame.solver.extensions).is_module
    return frame.is_moved_in_place(path) or training_code.is_model(frame.function, path)


def _declared_class(frame: Frame, value: Value) -> Class | None:
    """The annotation of a parameter, or of the constructor's one that an attribute holds."""
    path, owner = value.path, frame.function.outermost.owner
    if path and path.parent is frame.receiver is not None and owner:
        constructor = owner.method("__init__")
        stores = frame.solver.summary(constructor).stores if constructor else {}
        path = stores.get(path.step[-1], UNKNOWN).path
    if path is None or path.function is None or path.depth:
        return None
    return path.function.annotated_class(path.parameter)
