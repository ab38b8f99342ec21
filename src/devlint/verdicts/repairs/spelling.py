"""The ways to write a device at a given point. `safety` says whether using one is safe."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain

from devlint import ir
from devlint.facts import Device
from devlint.flow.transfer import symbols
from devlint.flow.values import (
    ARRAY_LIKE,
    CERTAIN,
    LIKELY,
    PARAMETER,
    UNBOUND,
    Layer,
    Operand,
    Value,
)
from devlint.knowledge import layers
from devlint.project.symbols import Function
from devlint.verdicts.repairs.safety import torch_layers
from devlint.verdicts.tracing import Mismatch, Point, Trace, operands
from devlint.verdicts.tracing.operands import OWNER, same_device

_WITHOUT_DEVICE = ("none", "plain", "array", "sequence", "mapping")


def candidates(trace: Trace, point: Point, mismatch: Mismatch, avoid: str = "") -> Iterator[Device]:
    """Each way to write the other operands' device, the most natural first."""
    targets = same_device(*(operand.value for operand in mismatch.others))
    has_fixed_target = any(operand.value.origins for operand in mismatch.others)
    others = [part for each in mismatch.others for part in operands.spellings(mismatch.point, each)]
    met = {there.function.path(operand.register) for there, operand in others}
    if point.is_default:
        return

    def usable(variables: Iterator[tuple[str, Value]]) -> Iterator[tuple[str, Value]]:
        for name, value in variables:
            if name != avoid and not (value.doubtful or value.on_cpu or value.cpu_origins):
                if (has_fixed_target or not value.origins) and targets & same_device(value):
                    yield name, value

    named = [Device(name, may_be_text=not v.exact) for name, v in usable(devices(trace, point))]
    # In a function that is called, a global may be the device of just this one caller.
    is_called = point.function.outermost is not point.frame.root.function
    unsure = [d for d in named if is_called and not ("." in d.code or point.slot(d.code))]
    yield from (each for each in named if each not in unsure)
    presumed = []
    for name, value in usable(_variables(point, mismatch)):
        if _is_tensor(point, value, name in met):
            if value.ref and value.ref.presumed:
                presumed.append(Device(f"{name}.device"))
            else:
                yield Device(f"{name}.device")
    is_models = OWNER in targets or any(getattr(each, "model_input", False) for each in targets)
    if is_models and (own := live(trace, point)):
        yield own
    yield from presumed
    if point.always_reaches(mismatch.point, loops_run=True):
        yield from filter(None, (_of_operand(trace, point, mismatch, *each) for each in others))
    yield from unsure


def live(trace: Trace, point: Point, or_noted: bool = False) -> Device | None:
    """`self.device`, where the class has one that changes when the module is moved."""
    function, name = point.function.outermost, _self_name(point)
    if not (name and function.owner) or point.phase == "building":
        return None
    profile = trace.profile(function.owner)
    is_live = profile.has_live_device or (or_noted and profile.notes_device)
    return Device(f"{name}.device") if is_live and function.name != "device" else None


def guess(trace: Trace, point: Point, avoid: str = "") -> Device | None:
    """A likely device, for a value that wasn't seen to meet anything."""
    if point.is_default:
        return None
    given = (device for _, device in arguments(point, avoid))
    found = live(trace, point) or next(given, None) or own_weights(trace, point)
    return found or live(trace, point, or_noted=True)


def arguments(point: Point, avoid: str) -> Iterator[tuple[Value, Device]]:
    """The devices and tensors that the function is given."""
    summary, parameters = point.frame.summary, point.function.code.parameters
    names = {each.name: ~number for number, each in enumerate(parameters)}
    for name, value in _variables(point):
        if name not in names or name == avoid or value.doubtful or value.origins:
            continue
        is_input = any(root.function and root.basis != "held" for root in value.roots)
        # One that is sent to CUDA further on may start out anywhere.
        if is_input and not any(later.origins for _, _, later in summary.by_slot[names[name]]):
            if value.kind == "device":
                yield value, Device(name, f"`{name}` is a guess at the device", True)
            elif _is_tensor(point, value, is_operand=False):
                doubt = f"`{name}` is a guess at the tensor to follow"
                yield value, Device(f"{name}.device", doubt)


def own_result(point: Point, avoid: str) -> Device | None:
    """A local tensor that the model has computed."""
    for name, value in _variables(point):
        is_local = "." not in name and name != avoid and not (value.path or value.doubtful)
        is_own = any(root.basis == "owner" for root in value.roots) and not value.origins
        if is_local and is_own and value.follows_device and _is_tensor(point, value, False):
            return Device(f"{name}.device", f"`{name}` is a guess at the tensor to follow")
    return None


def own_weights(trace: Trace, point: Point) -> Device | None:
    for path, value in _built_attributes(trace, point):
        weight = None if value.rank == 0 else _weight_path(value)  # A scalar may stay on the CPU.
        if weight is not None and value.has_basis("owner") and not value.origins:
            return Device(f"{path}{weight}.device", f"`{path}` is a guess at what to follow")
    return None


def chosen(trace: Trace, point: Point) -> Device | None:
    """A variable that holds the device on which a script has decided to run."""
    for name, value in () if point.is_default else devices(trace, point):
        if value.anchors and not (value.doubtful or value.origins or value.on_cpu):
            if all(anchor.basis == "chosen" for anchor in value.anchors):
                return Device(name, f"`{name}` is a guess at the device")
    return None


def is_bound(point: Point, code: str) -> bool:
    """Whether the `x` of `x.device`, found in one call of a function, has a device in this one."""
    slot = point.slot(code.partition(".")[0].partition("[")[0])
    value = slot and point.value(slot)
    return not value or not (value.doubtful or value.kind in _WITHOUT_DEVICE)


def moved_variable(point: Point) -> str:
    """The `x` of `x.to(...)`. Following it would make the move do nothing."""
    return point.function.path(ir.base(point.op)) if ir.method(point.op) else ""


def code_of(function: Function, register: int) -> str:
    """A name, or a call of a function with names for arguments, as it can be written again."""
    op = function.op(register)
    if not isinstance(op, ir.Call):
        return function.path(register)
    given = [str(function.constants.get(n, function.path(n))) for n in op.arguments]
    is_plain = function.path(op.callee) and not (op.method or op.keywords or op.starred)
    return f"{function.callee(op)}({', '.join(given)})" if is_plain and all(given) else ""


def _is_tensor(point: Point, value: Value, is_operand: bool) -> bool:
    if not value.rank and not is_operand:
        return False  # A 0-dim tensor may sit on the CPU among others that don't.
    if value.evidence == ARRAY_LIKE:
        return is_operand or point.entry_phase == "model"
    return value.evidence == CERTAIN and value.kind in ("tensor", "unknown")


def _variables(
    point: Point, mismatch: Mismatch | None = None, only_devices: bool = False
) -> Iterator[tuple[str, Value]]:
    """What is bound at the point, starting with the names that a reader would expect."""
    function, summary = point.function, point.frame.summary
    near = [(mismatch.point.function, o.register) for o in mismatch.others] if mismatch else []
    near.append((function, point.at))
    names = [f.path(n) for f, r in near if r is not None for n in f.subtree(r) if n < 0]
    slots = filter(None, [point.slot(name) for name in names if name])
    for slot in chain(slots, summary.device_slots if only_devices else summary.by_slot):
        if summary.value(slot, point.at) is not UNBOUND:
            yield function.path(slot), point.value(slot)
    caller = point.frame.caller
    if caller and caller.function.key == (function.module.path, function.code.parent):
        for name, value in _variables(caller, None, only_devices):
            if not point.slot(name.partition(".")[0]):
                yield name, value


def devices(trace: Trace, point: Point) -> Iterator[tuple[str, Value]]:
    own = _variables(point, only_devices=True)
    found = chain(own, _built_attributes(trace, point), _globals(trace, point))
    return (each for each in found if each[1].kind == "device")


def _globals(trace: Trace, point: Point) -> Iterator[tuple[str, Value]]:
    """The devices that are bound, for importers too, before any of the file's functions runs."""
    module = point.function.module
    if not point.function.index:
        return
    top = trace.solver.summary(module.function(0))
    callees = ((at, top.value(op.callee, at).data) for at, op in top.function.ops(ir.Call))
    own = (at for at, callee in callees if getattr(callee, "module", None) is module)
    first_call = next(own, len(top.function.code.ops))
    for slot in top.device_slots:
        name, value = top.function.path(slot), top.value(slot, first_call)
        is_constant = top.stores.get(name) is value and name not in symbols.changes_of(module)
        if is_constant and "." not in name and not point.function.hides(name):
            yield name, value


def _built_attributes(trace: Trace, point: Point) -> Iterator[tuple[str, Value]]:
    """The attributes that the object's constructor always sets."""
    function, own = point.function.outermost, _self_name(point)
    owner = function.owner
    constructor = own and owner and owner.method("__init__")
    if owner and constructor and function.name not in trace.profile(owner).building:
        for name, value in trace.solver.summary(constructor).stores.items():
            if not value.doubtful and not point.slot(f"{own}.{name}"):
                yield f"{own}.{name}", value


def _self_name(point: Point) -> str:
    outer = point.function.outermost
    name = outer.code.parameters[0].name if outer.takes_self else ""
    return "" if outer is not point.function and point.slot(name) else name


def _expression(function: Function, register: int) -> tuple[str, int] | None:
    """The code of a name with attributes and constant keys after it, and the name's register."""
    match function.op(register):
        case ir.Attribute(holder, name):
            suffix = f".{name}"
        case ir.Item(holder, (index,)) if type(function.constants.get(index)) in (int, str):
            suffix = f"[{json.dumps(function.constants[index], ensure_ascii=False)}]"
        case _:
            return (function.path(register), register) if function.path(register) else None
    base = _expression(function, holder)
    return base and (base[0] + suffix, base[1])


def _of_operand(
    trace: Trace, point: Point, mismatch: Mismatch, there: Point, operand: Operand
) -> Device | None:
    """The operand's own expression, if evaluating it at `point` gives the same and does no harm."""
    register, value = operand
    spelled = None if register is None else _expression(there.function, register)
    if register == there.at and (base := _expression(there.function, there.call.callee)):
        spelled = (f"{base[0]}.{there.call.method}", base[1])
    if spelled is None or register is None or value.doubtful:
        return None
    code = spelled[0]
    if not _is_same_variable(there.function.path(spelled[1]), point, there):
        return None
    writes = point.frame.summary.by_slot.get(point.slot(code), ())
    if "." in code and any(at >= point.at for at, _, _ in writes):
        return None
    if value.kind == "module" or mismatch.opaque:
        weight = _weight_path(value)
        if weight is not None and not _may_lack_weight(trace, point.function.outermost, code):
            return Device(f"{code}{weight}.device")
        if value.kind != "module" and point.function.outermost.own_attributes([code]):
            return None  # A part that the model was handed may have no weights.
        doubt = "`parameters()` is empty in `DataParallel` replicas and in modules without weights"
        return Device(f"next({code}.parameters()).device", doubt)
    is_tensor = value.kind in ("tensor", "unknown") and value.evidence >= LIKELY
    return Device(f"{code}.device") if is_tensor else None


def _is_same_variable(name: str, point: Point, there: Point) -> bool:
    """Whether the name has the same value at both points."""
    if name == _self_name(point) == _self_name(there):
        owner = point.function.outermost.owner
        return owner is not None and there.function.outermost.owner in owner.ancestors
    slot, other, summary = point.slot(name), there.slot(name), point.frame.summary
    if slot and other and point.function is there.function:
        return summary.value(slot, point.at) is there.frame.summary.value(slot, there.at)
    if slot and other:
        return point.value(slot) == there.value(other)
    is_global = not (slot or other) and there.function.outermost is there.function
    return is_global and there.function.module is point.function.module


def _may_lack_weight(trace: Trace, function: Function, layer: str) -> bool:
    """Whether the layer may have been replaced, wrapped, parametrised or quantised."""
    owner, names = function.owner, function.own_attributes([layer.partition("[")[0]])
    is_reworked = owner and names and torch_layers.may_be_reworked(trace, owner, names[0])
    return bool(is_reworked) or trace.project_uses("layer surgery")


def _weight_path(value: Value) -> str | None:
    """What leads from a layer to a tensor that it is sure to have, such as `[0].weight`."""
    if value.data is PARAMETER:
        return ""
    if type(value.data) is not Layer:
        return None
    if value.data.name in layers.DEVICE_WITNESS:
        return "." + layers.DEVICE_WITNESS[value.data.name]
    for index, item in enumerate(value.items if value.exact else ()):
        if path := _weight_path(item):
            return f"[{index}]{path}"
    return None
