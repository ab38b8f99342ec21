"""Devices, and the calls that send tensors and modules to them."""

from __future__ import annotations

import re

import libcst as cst

from devlint.flow import conditions, meetings
from devlint.flow.facts import Cause, Operand, Origin
from devlint.flow.frame import Call, Frame
from devlint.flow.parameters import is_device_name
from devlint.flow.values import (
    MANY,
    PARAMETER,
    UNKNOWN,
    Anchor,
    Basis,
    Evidence,
    Kind,
    Value,
    derive,
    union,
)
from devlint.knowledge import factories
from devlint.source.tree import dotted

MOVES = ("to", "cuda", "cpu", "type", "type_as")
TO_CPU = r"""(?:\.\w+\(\))*\.(?:cpu\(|to\(["']cpu)"""  # A pattern, to follow a name.
MAY_PLACE = re.compile(r"\.(?:to|cuda)\(|device")
_CPU = Value(on_cpu=True)
_AVAILABILITY = ("cuda.is_available", "cuda.device_count")


def chosen_device() -> Value:
    return Value(Kind.DEVICE, (Anchor(Basis.CHOSEN),))


def fixed_device(frame: Frame, cause: Cause, node: cst.CSTNode, name: str = "") -> Value:
    origin = frame.origin(cause, node, name)
    origin.names_device = True
    return chosen_device()._replace(origins=(origin,))


def device_literal(frame: Frame, node: cst.CSTNode, text: str) -> Value:
    if text.startswith("cpu"):
        return Value(Kind.DEVICE, on_cpu=True, data=text)
    guards = [guard for guard in frame.guards if guard.gpu]
    if not text.startswith("cuda") or (guards and not any(g.subject.anchors for g in guards)):
        by_hardware = len(frame.guards) == len(guards) == 1 and guards[0].subject.data == "hardware"
        is_automatic = by_hardware and text in ("cuda", "cuda:0")
        # One anchor for the literal, as a global's statement is interpreted more than once.
        anchor = Anchor(Basis.CHOSEN, automatic=is_automatic)
        anchor = frame.analysis.named_devices.setdefault((node, text), anchor)
        return Value(Kind.DEVICE, (anchor,), data=text)
    return fixed_device(frame, Cause.CUDA, node, text)._replace(data=text)


def device_of(frame: Frame, value: Value) -> Value:
    if value.anchors or value.origins or value.on_cpu:
        return Value(Kind.DEVICE, value.anchors, value.origins, on_cpu=value.on_cpu)
    # Within a call, the unknown value may well be a CPU tensor that we lost track of.
    return Value(Kind.DEVICE, () if frame.call else (Anchor(Basis.INPUT),))


def device_type(frame: Frame, node: cst.Attribute, device: Value) -> Value:
    """`device.type`, which has lost the index of its GPU."""
    if not device.follows_device or device.origins:
        return Value(Kind.DEVICE, on_cpu=device.on_cpu)
    made = fixed_device(frame, Cause.DEVICE_TYPE, node)
    made.origins[0].detail = device
    return made


def subject(value: Value) -> Value:
    """The tensor or device that a comparison with a device name asks about."""
    for origin in value.origins:
        if origin.cause is Cause.DEVICE_TYPE:
            value = origin.detail
    follows_input = any(anchor.basis is not Basis.CHOSEN for anchor in value.anchors)
    return value if follows_input else UNKNOWN


def as_device_if_named(frame: Frame, node: cst.Name | cst.Attribute, value: Value) -> Value:
    """An unknown value with a name such as `args.device` is a device that the user chose."""
    name = node.value if isinstance(node, cst.Name) else node.attr.value
    if not name.endswith(("device", "DEVICE")) or not is_device_name(name) or "cpu" in name.lower():
        return value
    path = dotted(node) or ""
    anchor = frame.analysis.named_devices.setdefault((frame.module, path), Anchor(Basis.CHOSEN))
    made = Value(Kind.DEVICE, (anchor,), doubtful=value.doubtful)
    if "." in path:
        frame.remember(path, made)
    return made


def function(frame: Frame, call: Call, name: str) -> Value | None:
    if name in _AVAILABILITY:
        return conditions.flag(True, Value(data="hardware"))
    if name == "cuda.current_device":
        return chosen_device()
    if name != "device":
        return None
    given = call.value(0, "type", "device")
    if len(call.operands) > 1 or given.kind is not Kind.DEVICE:
        return given if given.on_cpu else chosen_device()
    return given


def placement(frame: Frame, device: Operand) -> Value:
    """Where a tensor goes when it is given this device."""
    value = device.value
    if value.kind is Kind.DEVICE or (value.kind is Kind.UNKNOWN and value.origins):
        origins = tuple(
            frame.placement(device.node or origin.site.node, origin)
            if origin.names_device
            else origin
            for origin in value.origins
        )
        return Value(anchors=value.anchors, origins=origins, on_cpu=value.on_cpu)
    if value.evidence > Evidence.LIKELY:
        return value.placed_like(Kind.UNKNOWN)
    return UNKNOWN


def pinned(frame: Frame, node: cst.CSTNode, name: str) -> Value:
    """The placement of a tensor that `node` sends to the current GPU."""
    return Value(anchors=(Anchor(Basis.CHOSEN),), origins=(frame.origin(Cause.CUDA, node, name),))


def destination(frame: Frame, call: Call, name: str, receiver: Value) -> Value | None:
    """Where one of `MOVES` sends its receiver, or None if it only changes the dtype."""
    if name == "cpu":
        return _CPU
    if name == "cuda":
        return _cuda_destination(frame, call)
    given = call.get(0, "device", "other", "tensor") if name != "type" else call.get(0, "dtype")
    if given is None:
        return UNKNOWN if call.starred or call.double_starred else None
    value = given.value
    is_dtype = value.kind is Kind.UNKNOWN and name == "to" and _is_dtype_by_name(given.node)
    if is_dtype or value.kind in (Kind.DTYPE, Kind.NONE):
        return None
    if name == "type_as":
        value.observe(Evidence.TENSOR)
        return _cast_destination(frame, call, receiver, value)
    if name == "type":
        return _type_destination(frame, call, receiver, given)
    if value.kind is Kind.LIBRARY and value.data.startswith("builtins."):
        return None
    if value.kind is Kind.UNKNOWN and value.anchors and not value.origins:
        return Value(anchors=value.anchors) if value.evidence > Evidence.NONE else UNKNOWN
    return placement(frame, given)


def _is_dtype_by_name(node: cst.BaseExpression | None) -> bool:
    return (dotted(node) or "").lower().endswith("dtype")


def _cuda_destination(frame: Frame, call: Call) -> Value:
    given = call.get(0, "device")
    if call.starred or call.double_starred:
        return Value(anchors=(Anchor(Basis.CHOSEN),))
    if given is None or given.value.kind is Kind.NONE or isinstance(given.node, cst.Integer):
        return pinned(frame, call.node, "cuda")
    value = given.value
    if value.kind is Kind.DEVICE and subject(value).anchors and not value.origins:
        if not any(guard.gpu for guard in frame.guards):
            frame.origin(Cause.CUDA, call.node, "cuda").detail = given
        return Value(anchors=value.anchors)
    return placement(frame, given) if value.origins else Value(anchors=(Anchor(Basis.CHOSEN),))


def _type_destination(frame: Frame, call: Call, receiver: Value, given: Operand) -> Value | None:
    value = given.value
    name = value.data if type(value.data) is str else ""
    if value.kind is Kind.TENSOR_TYPE:
        return _cast_destination(frame, call, receiver, value)
    if name.startswith("torch.cuda.") and name[11:] in factories.LEGACY:
        is_spelled_here = "cuda" in (dotted(given.node) or name)
        return pinned(frame, call.node, "type") if is_spelled_here else UNKNOWN
    if name.startswith("torch.") and name[6:] in factories.LEGACY:
        if not receiver.follows_device or frame.without_gpu or frame.default_device:
            return None if receiver.cpu_origins else UNKNOWN
        return Value(origins=(frame.origin(Cause.FACTORY, call.node, "type"),))
    is_dtype = name.startswith("builtins.") or (
        isinstance(given.node, cst.Attribute) and given.node.attr.value == "dtype"
    )
    return None if is_dtype else UNKNOWN


def _cast_destination(frame: Frame, call: Call, receiver: Value, target: Value) -> Value:
    """`type_as` and its older spelling take the device along with the dtype."""
    marks: tuple[Origin, ...] = ()
    moves = receiver.cpu_origins and not receiver.anchors and target.follows_device
    if "device" in call.keywords or (moves and not frame.without_gpu):
        name = "device" * ("device" in call.keywords)
        mark = frame.origin(Cause.TYPE_AS, call.node, name, next(iter(receiver.origins), None))
        mark.detail = (receiver, target)
        marks = (mark,)
    return target.placed_like(Kind.UNKNOWN)._replace(marks=marks, moved=())


def move(frame: Frame, call: Call, receiver: Value, name: str) -> Value:
    """The result of one of `MOVES` on a tensor, or on something that may be one."""
    if name == "type" and not call.operands:
        return receiver.placed_like(Kind.TENSOR_TYPE) if receiver.anchors else UNKNOWN
    dtypes = [operand.value for operand in call.operands if operand.value.kind is Kind.DTYPE]
    keeps_dtype = name in ("cuda", "cpu") or call.value(0, "device").kind is Kind.DEVICE
    dtype = dtypes[0].dtype if dtypes else receiver.dtype if keeps_dtype else None
    to = destination(frame, call, name, receiver)
    if to is None:
        receiver.observe(Evidence.LIKELY)
        return receiver._replace(dtype=dtype, ref=None, data=None, marks=())
    marks = to.marks
    for mark in receiver.marks:
        if mark.cause is Cause.LOAD and not to.on_cpu and to.anchors:
            mark.uses.append((frame.site(call.node), "moved here"))
        elif mark.cause is Cause.TYPE_AS and name == "to" and mark.name != "device":
            mark.settled = True  # This is the move, so the other was a cast.
        elif mark.cause is Cause.VIEW and not receiver.cpu_origins:
            marks += (mark,)
    is_fresh = isinstance(getattr(call.node.func, "value", None), cst.Call)
    if receiver.data is PARAMETER and is_fresh and name in ("to", "cuda") and to.anchors:
        marks += (frame.origin(Cause.MOVED_PARAMETER, call.node),)
    left = [origin for origin in receiver.origins if origin not in to.origins]
    for origin in left:
        origin.was_moved = True
    moved = union(receiver.moved, left)
    is_tensor = receiver.evidence >= Evidence.ARRAY_LIKE or name in ("type", "type_as")
    kind = (
        Kind.PACKED if receiver.kind is Kind.PACKED else Kind.TENSOR if is_tensor else Kind.UNKNOWN
    )
    rank = receiver.rank if receiver.anchors or is_tensor else MANY
    made = Value(kind, to.anchors, to.origins, marks, moved, rank, dtype, to.on_cpu)
    if kind is Kind.UNKNOWN and to.anchors:
        anchor = derive(to.anchors, Evidence.LIKELY)
        made = made._replace(anchors=(anchor,), ref=anchor)
    return made


def note_if_discarded(frame: Frame, node: cst.Call) -> None:
    """A move that stands as a statement works in place on a module, and is lost on a tensor."""
    func = node.func
    if not isinstance(func, cst.Attribute) or func.attr.value not in ("to", "cuda"):
        return
    before, after = frame.values.get(func.value, UNKNOWN), frame.values[node]
    if before.kind not in (Kind.TENSOR, Kind.UNKNOWN):
        return
    path = dotted(func.value) or ""
    origin = frame.origin(Cause.DISCARDED_MOVE, node, path)
    origin.detail = (before, after)
    from_loader = any(o.cause is Cause.BATCH and o.detail == "loader" for o in before.origins)
    if before.kind is Kind.TENSOR or (from_loader and not before.doubtful):
        if not (before.cpu_origins and after.follows_device):
            return
        value = before._replace(origins=(origin,), moved=union(before.moved, before.origins))
    else:
        value = after
        meetings.settle(before.origins)
    if "." in path:
        frame.remember(path, value)
    elif path:
        frame.scope.set(path, value)
