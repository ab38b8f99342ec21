"""Calls that create tensors."""

from __future__ import annotations

from devlint.flow import meetings
from devlint.flow.facts import Cause, Operand
from devlint.flow.frame import Call, Frame, Phase
from devlint.flow.library import moves
from devlint.flow.values import MANY, UNKNOWN, Evidence, Kind, Value, element, leaves
from devlint.knowledge import factories


def create(frame: Frame, call: Call, name: str) -> Value | None:
    """The result of `torch.<name>`, if that is a factory."""
    if name in factories.LIKE:
        model = call.value(0, "input")
        model.observe(Evidence.TENSOR)
        return like(frame, call, model, model.rank)
    if name.startswith("cuda.") and name[5:] in factories.LEGACY:
        is_spelled_here = call.node.func in frame.values and _spelled(call)
        place = moves.pinned(frame, call.node, name) if is_spelled_here else UNKNOWN
        return place.placed_like()._replace(dtype=factories.LEGACY[name[5:]])
    if name not in factories.ALL:
        return None
    first = call.value(0, "data", "mean", "obj")
    if name == "normal" and not (call.get(2, "size") and first.kind is Kind.PLAIN):
        met = meetings.meet(frame, call.node, lenient=call.operands[:2])
        return met.placed_like(rank=MANY if call.get(2, "size") else met.rank)
    if name == "from_numpy":
        first.observe(Evidence.REFUTED)
    elif name in factories.SIZED or name in ("arange", "eye", "randperm"):
        for operand in call.positional:
            operand.value.observe(Evidence.REFUTED)
    place = _placement(frame, call, name, first)
    return place.placed_like(rank=_rank(call, name, first))._replace(
        dtype=_dtype(call, name, first)
    )


def like(frame: Frame, call: Call, model: Value, rank: int | None) -> Value:
    """A tensor that takes its device from another, unless it is given one."""
    device = call.get(None, "device")
    if call.double_starred:
        return UNKNOWN.placed_like(rank=rank)
    place = (
        moves.placement(frame, device) if device and device.value.kind is not Kind.NONE else model
    )
    return place.placed_like(rank=rank)


def _spelled(call: Call) -> bool:
    """Whether `cuda` is written at the call, and not chosen once through an alias."""
    base = getattr(call.node.func, "value", None)
    return getattr(getattr(base, "attr", base), "value", None) == "cuda"


def _placement(frame: Frame, call: Call, name: str, first: Value) -> Value:
    device = call.get(None, "device")
    if device and device.value.kind is not Kind.NONE:
        return moves.placement(frame, device)
    if any(argument.star == "**" for argument in call.node.args) or "out" in call.keywords:
        return UNKNOWN
    if name in factories.FROM_DATA or name in factories.SPARSE or name == "Tensor":
        if first.evidence > Evidence.LIKELY and first.kind is not Kind.PACKED:
            is_array = first.kind is Kind.UNKNOWN and first.evidence is Evidence.ARRAY_LIKE
            return UNKNOWN if is_array else first
        may_inherit = name != "tensor" and name != "Tensor" and first.kind is Kind.UNKNOWN
        if may_inherit or (name in factories.SPARSE and not first.is_container):
            return UNKNOWN
    if frame.without_gpu or frame.phase is Phase.DATA:
        return Value(on_cpu=frame.phase is Phase.DATA)
    if frame.default_device and name != "from_numpy":
        return UNKNOWN
    if device and device.value.origins:
        return Value(origins=device.value.origins)
    origin = frame.origin(Cause.FACTORY, call.node, name)
    origin.detail = call
    return Value(origins=(origin,))


def _rank(call: Call, name: str, first: Value) -> int | None:
    if name in factories.FIXED_RANK:
        return factories.FIXED_RANK[name]
    if name in factories.FROM_DATA:
        return _rank_of_data(first)
    if name in factories.SHAPE_AT:
        shape = call.get(None, "size") or call.get(factories.SHAPE_AT[name])
        return _rank_of_shape([shape] if shape else [], call)
    if name in factories.SIZED:
        return _rank_of_shape(call.positional or [*filter(None, [call.get(None, "size")])], call)
    if name in factories.LEGACY and first.kind is Kind.SEQUENCE:
        return _rank_of_data(first)
    if name in factories.LEGACY and len(call.positional) > 1 and not call.starred:
        return len(call.positional)
    return first.rank if first.kind is Kind.TENSOR else MANY


def _rank_of_shape(sizes: list[Operand], call: Call) -> int | None:
    if call.starred or not sizes:
        return MANY
    only = sizes[0].value
    if len(sizes) > 1 or (only.kind is Kind.PLAIN and only.rank == 0):
        return len(sizes)
    return len(only.items) if only.kind is Kind.SEQUENCE and only.exact else MANY


def _rank_of_data(data: Value) -> int | None:
    if data.kind is not Kind.SEQUENCE:
        return data.rank if data.kind in (Kind.PLAIN, Kind.ARRAY, Kind.TENSOR) else None
    inner = _rank_of_data(element(data)) if data.items else 0
    return MANY if inner in (None, MANY) else (inner or 0) + 1


def _dtype(call: Call, name: str, first: Value) -> str | None:
    if given := call.get(None, "dtype"):
        return given.value.dtype
    if name in factories.FROM_DATA:
        kinds = {type(leaf.data) for leaf in leaves(first)}
        return "bool" if kinds == {bool} else "int" if kinds == {int} else None
    if name == "arange":
        return "int" if len(call.operands) == 1 else None
    if name in factories.INTEGER:
        return "int"
    return factories.LEGACY.get(name, "float" if name in factories.SIZED else None)
