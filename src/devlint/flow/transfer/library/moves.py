"""The calls that name devices, and those that send tensors and modules to them."""

from __future__ import annotations

from devlint import ir
from devlint.flow import paths, values
from devlint.flow.placement import is_placed
from devlint.flow.summary import Call
from devlint.flow.transfer import devices, project_calls, updates, weights
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model
from devlint.flow.values import UNKNOWN, Anchor, Kind, Operand, Value, derive, is_parallel, union
from devlint.knowledge import factories, names, operations, training
from devlint.project.symbols import Class

MOVES = operations.MOVES | {"type", "type_as"}
_CPU = Value(on_cpu=True)


def model(name: str) -> Model | None:
    if name in training.HARDWARE_TESTS:
        made = devices.flag(True, devices.HARDWARE)._replace(exact=name in training.AVAILABILITY)
        return lambda frame, call, name: made
    return _device if name in training.DEVICE_MAKERS else None


def _device(frame: Frame, call: Call, name: str) -> Value:
    given = call.value(0, "type", "device")
    is_whole = len(call.everything) == 1 and given.kind == "device"
    if is_whole or given.on_cpu:
        return given._replace(exact=True)
    if (index := call.get(1, "index")) and type(given.data) is str:
        return devices.numbered(frame, index.register, given.data)._replace(exact=True)
    is_any = name == training.ACCELERATOR
    made = devices.chosen(frame, training.ANY_ACCELERATOR * is_any)
    made.anchors[0].has_index = not is_any
    return made._replace(exact=is_any or name == "torch.device")


def destination(frame: Frame, call: Call, name: str, receiver: Value) -> Value | None:
    """Where one of `MOVES` sends its receiver, or None if it only changes the dtype."""
    if name == "cpu":
        return _CPU
    if name in ("cuda", "xpu"):
        return _cuda_destination(frame, call, name)
    given = call.get(0, "device", "other", "tensor") if name != "type" else call.get(0, "dtype")
    if given is None:
        return UNKNOWN if call.starred or call.options else None
    value = given.value
    is_builtin = value.kind == "library" and value.text.startswith("builtins.")
    if is_builtin or value.kind in ("dtype", "none"):
        return None
    if name == "type_as":
        value.observe(values.CERTAIN)
        return _cast_destination(frame, call, receiver, value)
    if name == "type":
        return _type_destination(frame, call, receiver, given)
    if value.kind == "unknown" and names.is_dtype(frame.function.spelling(given.register)):
        return None
    if value.kind == "unknown" and not value.origins and value.evidence > values.UNSHOWN:
        return Value(anchors=value.anchors)
    if _is_taken_for_device(frame, call, receiver, given):
        device = devices.assumed(frame, frame.slot_behind(given.register), value)
        given = Operand(given.register, device)
    placed = devices.placement(frame, given)
    if value.doubtful and receiver.anchors and (path := value.path):  # None leaves it where it is.
        either = paths.extend(frame.paths, path, ("or", receiver.placed_like()))
        return placed._replace(anchors=(either,))
    return placed


def _is_taken_for_device(frame: Frame, call: Call, receiver: Value, given: Operand) -> bool:
    """Whether an unknown argument is passed as `device`, or is where a CPU model is sent."""
    is_model = receiver.kind == "module" and bool(receiver.cpu_origins)
    is_blank = given.value.kind == "unknown" and not given.value.origins
    spelled = frame.function.spelling(given.register)
    is_named = "device" in call.keywords or "device" in names.split(spelled.rpartition(".")[2])
    return is_blank and (is_named or (is_model and not names.is_dtype(spelled)))


def _cuda_destination(frame: Frame, call: Call, name: str) -> Value:
    given = call.get(0, "device")
    frame.traits.add("places")
    if call.starred or call.options or name != "cuda":
        return _some_gpu(frame)
    if given is None or given.value.kind == "none" or given.register in frame.function.constants:
        return devices.current_gpu(frame, "method")
    value = given.value
    if value.kind == "device" and devices.subject(value).anchors and not value.origins:
        if not frame.context.gpu:
            frame.origin("cuda", "", "following")
        return Value(anchors=value.anchors)
    return devices.placement(frame, given) if value.origins else _some_gpu(frame)


def _some_gpu(frame: Frame) -> Value:
    return Value(anchors=(frame.choose(Anchor("chosen")),))


def _type_destination(frame: Frame, call: Call, receiver: Value, given: Operand) -> Value | None:
    value, spelled = given.value, frame.function.path(given.register)
    name = value.data if type(value.data) is str else ""
    if value.kind == "tensor type":
        return _cast_destination(frame, call, receiver, value)
    if name.startswith("torch.cuda.") and name[11:] in factories.LEGACY:
        if frame.context.gpu and receiver.follows_device:
            return None  # A tensor that is on a GPU already stays on that one.
        is_spelled_here = "cuda" in (spelled or name).split(".")
        return devices.current_gpu(frame, "cast") if is_spelled_here else UNKNOWN
    if name.startswith("torch.") and name[6:] in factories.LEGACY:
        if not (receiver.follows_device and receiver.may_be_placed and frame.makes_cpu_tensors):
            frame.note("needs cpu", Value(origins=receiver.origins))  # It would come back here.
            return None if receiver.cpu_origins else UNKNOWN
        return Value(origins=(frame.origin("factory", "type"),))
    return None if spelled.endswith(".dtype") else UNKNOWN


def _cast_destination(frame: Frame, call: Call, receiver: Value, target: Value) -> Value:
    """`x.type_as(y)` and `x.type(y.type())` take the device of `y` along with its dtype."""
    made = target.placed_like("unknown")._replace(moved=())
    has_device = "device" in call.keywords
    is_move = receiver.cpu_origins and not receiver.anchors
    is_by_name = target.kind == "tensor type"  # torch can't parse the name that it has for MPS.
    if has_device or ((is_move or is_by_name) and target.follows_device):
        source = next(iter(receiver.origins), None) if is_move or has_device else None
        mark = frame.origin("cast", "", "keyword" if has_device else "", source)
        made = made._replace(marks=(mark,))
        frame.note("cast", made, (receiver, target))
    if receiver.alias and not (has_device or (is_move and made.marks)):
        frame.note("cast", receiver, (receiver, target))
    return made


def move(frame: Frame, call: Call, operand: Operand, name: str) -> Value:
    """The result of one of `MOVES` on a tensor, or on something that may be one."""
    register, receiver = operand
    if name == "type" and not call.everything:
        return receiver.placed_like("tensor type") if receiver.anchors else UNKNOWN
    dtypes = [value.dtype for value in call.everything if value.kind == "dtype"]
    may_cast = call.get(1, "dtype") or call.options or call.value(0, "device").kind != "device"
    keeps_dtype = name in ("cuda", "cpu") or not may_cast
    dtype = dtypes[0] if dtypes else receiver.dtype if keeps_dtype else None
    to = destination(frame, call, name, receiver)
    if to is None:
        receiver.observe(values.LIKELY)
        return receiver._replace(dtype=dtype, ref=None, alias=None, data=None, marks=())
    marks, moved = to.marks, receiver.moved
    if receiver.origins or receiver.marks or receiver.alias:
        frame.note("moved", receiver, to if name in operations.MOVES else None)
        moved = union(moved, [origin for origin in receiver.origins if origin not in to.origins])
        moved = union(moved, [receiver.alias] if receiver.alias else [])
        marks += tuple(m for m in receiver.marks if m.cause == "view" and not receiver.cpu_origins)
    elif to.has_basis("chosen") and name in operations.SENDING:
        frame.note("moved", receiver, to)
    if receiver.kind == "unknown":
        project_calls.note_move(frame, receiver, to)
        weights.settle_whole(frame, register)
    is_fresh = isinstance(frame.function.op(register), ir.Call)
    if receiver.data is values.PARAMETER and is_fresh and name in operations.SENDING and to.anchors:
        marks += (frame.origin("moved parameter"),)
    is_tensor = receiver.evidence >= values.ARRAY_LIKE or name in ("type", "type_as")
    kind: Kind = "packed" if receiver.kind == "packed" else "tensor" if is_tensor else "unknown"
    rank = receiver.rank if receiver.anchors or is_tensor else values.MANY
    if rank is not None and rank < values.MANY and not to.on_cpu:
        rank = values.ASSUMED  # Its anchors no longer lead to the argument that had the rank.
    made = Value(kind, to.anchors, to.origins, rank, dtype, marks, moved, to.on_cpu)
    if to.on_cpu and not to.origins and is_placed(receiver) and frame.makes_cpu_tensors:
        rank = rank if rank is None or rank >= values.MANY else None  # A scalar works anywhere.
        made = made._replace(origins=(frame.origin("brought back"),), rank=rank)
    if is_parallel(receiver) or (kind == "unknown" and receiver.data is values.Tag.FOREIGN):
        made = made._replace(data=receiver.data)
    if kind == "unknown" and to.anchors:
        ref = derive(to.anchors, values.LIKELY)
        made = made._replace(anchors=(ref,), ref=ref)
    return made


def discard(frame: Frame, op: ir.Discard) -> Value:
    """A move that stands as a statement works in place on a module, and is lost on a tensor."""
    call = frame.ops[op.call]
    assert isinstance(call, ir.Call)
    register = call.callee
    before, after = frame.registers[register], frame.registers[op.call]
    if _returns_copy(frame, before, call.method):
        frame.origin("discarded move", frame.function.path(register), "copy")
        return UNKNOWN
    if before.kind not in ("tensor", "unknown"):
        return UNKNOWN
    origin = frame.origin("discarded move", frame.function.path(register))
    is_loaded = any(o.cause == "batch" and o.role != "tokenizer" for o in before.origins)
    if before.kind == "tensor" or (is_loaded and not before.doubtful):
        if not (before.cpu_origins and after.follows_device):
            return UNKNOWN
        after = before._replace(origins=(origin,), moved=union(before.moved, before.origins))
    else:
        frame.settle([before])
    if origin.name and register >= 0:
        frame.remember(frame.slot_behind(register), after)
    elif origin.name:
        updates.update(frame, register, after)
    return UNKNOWN


def _returns_copy(frame: Frame, holder: Value, name: str) -> bool:
    """Whether the project's own method builds a new object, and changes nothing."""
    known, path = holder.data if holder.kind == "object" else None, holder.path
    if holder.kind == "unknown" and path and path.function and not path.depth:
        known = path.function.annotated_class(path.parameter)
    method = known.method(name) if type(known) is Class else None
    if method is None:
        return False
    summary = frame.solver.summary(method)
    is_new = (v.kind == "object" and not v.alias for _, v in summary.results)
    return bool(summary.results) and all(is_new) and not summary.stores
