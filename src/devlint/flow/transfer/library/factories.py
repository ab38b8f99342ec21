"""Calls that create tensors."""

from __future__ import annotations

from typing import Literal

from devlint import ir
from devlint.flow import values
from devlint.flow.joins import join_all
from devlint.flow.summary import Call
from devlint.flow.transfer import devices, meetings
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model
from devlint.flow.values import (
    ARRAY_LIKE,
    CERTAIN,
    LIKELY,
    MANY,
    REFUTED,
    UNKNOWN,
    UNSHOWN,
    Operand,
    Value,
)
from devlint.knowledge import factories, libraries


def model(name: str) -> Model | None:
    short = name.removeprefix("torch.") if name.startswith("torch.") else ""
    if short.startswith("cuda.") and short[5:] in factories.LEGACY:
        return _cuda_type
    if short == libraries.ANY:
        return _computed
    return _like if short in factories.LIKE else _create if short in factories.ALL else None


def _computed(frame: Frame, call: Call, name: str) -> Value | None:
    """`getattr(torch, name)(3, 3)` makes a CPU tensor, as none of its arguments is a tensor."""
    has_tensor = any(each.evidence > UNSHOWN or each.origins for each in call.leaves)
    if not frame.builds or has_tensor or call.options or "device" in call.keywords:
        return None
    return _placement(frame, call, "", UNKNOWN).placed_like()


def _cuda_type(frame: Frame, call: Call, name: str) -> Value:
    # An alias is chosen once, and most often by a test for the GPU.
    is_spelled_here = "cuda" in frame.function.callee(frame.call).split(".")
    is_fixed = is_spelled_here and "device" not in call.keywords and not call.options
    place = devices.current_gpu(frame, "constructor") if is_fixed else UNKNOWN
    return place.placed_like(dtype=factories.LEGACY[name[11:]])


def _like(frame: Frame, call: Call, name: str) -> Value:
    given = call.value(0, "input")
    given.observe(CERTAIN)
    if given.origins and name[6:].removesuffix("_like") in factories.RANDOM:
        frame.note("needs cpu", given)  # A seed gives other numbers on a GPU.
    return like(frame, call, given, given.rank)


def like(frame: Frame, call: Call, given: Value, rank: int | None) -> Value:
    """A tensor that takes its device from another, unless it is given one."""
    device = call.keywords.get("device")
    if device and device.value.kind != "none":
        given = devices.placement(frame, device)
    return (UNKNOWN if call.options else given).placed_like(rank=rank)


def _create(frame: Frame, call: Call, qualified: str) -> Value:
    name, first = qualified[6:], call.value(0, "data", "mean", "obj")
    if name == "normal" and not (call.get(2, "size") and first.kind == "plain"):
        given = call.operands[:2]  # Each is a number, or a tensor that can't be a CPU scalar.
        tensors = [each for each in given if each.value.is_tensor]
        met = meetings.meet(frame, tensors, [each for each in given if each not in tensors])
        return met.placed_like(rank=MANY if call.get(2, "size") else met.rank)
    if name in factories.SIZED and not call.everything:
        return UNKNOWN  # It raises on any device.
    if name in factories.SIZED or name in ("arange", "eye", "randperm", "from_numpy"):
        for value in call.values:
            value.observe(REFUTED)
    if name == "from_numpy" and any(origin.cause == "batch" for origin in first.origins):
        frame.settle([first])  # The loader gives arrays.
    if name == "sparse_coo_tensor" and not (call.options or "device" in call.keywords):
        parts = filter(None, [call.get(0, "indices"), call.get(1, "values")])
        meetings.meet(frame, [each for each in parts if each.value.is_tensor])
    place = _placement(frame, call, name, first)
    if name in factories.FROM_DATA and first.alias and place.anchors and "device" in call.keywords:
        frame.note("moved", first, place)
    made = place.placed_like("tensor", _rank(call, name, first), _dtype(call, name, first))
    if name in factories.LEGACY and _is_shown_placed(first):
        copy_of(frame, call, Operand(None, made))
    return made


def _is_shown_placed(value: Value) -> bool:
    """An argument that goes to a legacy constructor is most likely meant to be on the CPU."""
    return any(each.basis in ("chosen", "owner") or each.model_input for each in value.roots)


def copy_of(frame: Frame, call: Call, like: Operand) -> None:
    """`torch.LongTensor(x)` and `y.new(x)` refuse a tensor from another device."""
    given = call.value(0)
    if len(call.everything) == 1 and given.is_tensor and given.rank:
        meetings.meet(frame, [like, *call.positional])


def _placement(frame: Frame, call: Call, name: str, first: Value) -> Value:
    device = call.get(factories.DEVICE_AT.get(name), "device")
    if device and device.value.kind != "none":
        return devices.placement(frame, device, is_new=True)
    if name in factories.DEVICE_AT and (call.starred or call.values[1:]):
        return UNKNOWN  # A fix would give it a second device.
    if "out" in call.keywords or call.options:
        out = call.value(None, "out")
        return out if any(origin.cause == "cuda" for origin in out.origins) else UNKNOWN
    if name in factories.FROM_DATA or name in factories.SPARSE or name == "Tensor":
        if first.evidence > LIKELY and first.kind != "packed":
            return UNKNOWN if first.kind == "unknown" and first.evidence == ARRAY_LIKE else first
        may_inherit = name not in ("tensor", "Tensor") or first.evidence == LIKELY
        is_sparse = name in factories.SPARSE and not first.is_container
        if is_sparse or (first.kind == "unknown" and may_inherit):
            return UNKNOWN
    may_matter = not (frame.context.no_gpu or frame.phase == "data")
    if not (frame.makes_cpu_tensors or (may_matter and _ignores_default(frame, name))):
        return Value(on_cpu=frame.phase == "data")
    return Value(origins=(frame.origin("factory", name, _role(frame, call, name, first)),))


def _ignores_default(frame: Frame, name: str) -> bool:
    if name in factories.FOLLOWING_DEFAULT_TYPE:
        return not frame.module.mentioning(factories.DEFAULT_TYPE_SETTER)
    return name in factories.ALWAYS_ON_CPU


def _role(frame: Frame, call: Call, name: str, first: Value) -> values.FactoryRole | Literal[""]:
    """What the arguments say about the tensor's purpose."""
    parameters = range(-len(frame.summary.parameters), 0)
    is_given = first.ref or any(each in parameters for each in call.registers)
    if "pin_memory" in call.keywords:
        return "pinned"
    is_tensor = first.follows_device and (first.evidence > UNSHOWN or first.dtype == "bool")
    if name in factories.LEGACY and is_tensor:
        return "refusing"  # It raises for a tensor on a GPU, before any move could help.
    if name == "randperm" or (name == "from_numpy" and is_given):
        return "suits cpu"  # An order to index by, or the caller's array.
    sizes = [leaf.data for value in call.values for leaf in values.leaves(value)]
    if name in factories.SIZED or (name in factories.LEGACY and first.rank == 0):
        return "empty" if 0 in sizes else "single" if {*sizes} == {1} else ""
    if name not in factories.WRAPPING:
        return ""
    if not call.everything or (first.exact and not first.items):
        return "empty"
    if literals(frame, call) is not None:
        return "single" if len(sizes) == 1 else ""
    return "" if call.values[1:] else "host data"


def literals(frame: Frame, call: Call) -> list[object] | None:
    """The constants in a first argument such as `[[1, -2.5]]`, or None if any part is computed."""
    function, data = frame.function, next(iter(call.registers), None)
    parts, constants = [] if data is None else function.subtree(data), function.constants
    if all(n in constants or isinstance(function.op(n), (ir.Sequence, ir.Unary)) for n in parts):
        return [constants[n] for n in parts if n in constants]
    return None


def _rank(call: Call, name: str, first: Value) -> int | None:
    if name in factories.FIXED_RANK:
        return factories.FIXED_RANK[name]
    if name in factories.FROM_DATA or (name in factories.LEGACY and first.kind == "sequence"):
        return _rank_of_data(first)
    if name in factories.SHAPE_AT or name in factories.SIZED:
        shape = call.get(None, "size") or call.get(factories.SHAPE_AT.get(name))
        sizes = [shape.value] if shape else call.values if name in factories.SIZED else []
        if call.starred or not sizes:
            return MANY
        if len(sizes) > 1 or (sizes[0].kind == "plain" and sizes[0].rank == 0):
            return len(sizes)
        return len(sizes[0].items) if sizes[0].kind == "sequence" and sizes[0].exact else MANY
    if name in factories.LEGACY and len(call.values) > 1 and not call.starred:
        return len(call.values)
    return first.rank if first.kind == "tensor" else MANY


def _rank_of_data(data: Value) -> int | None:
    if data.kind != "sequence":
        return data.rank if data.kind in ("plain", "array", "tensor") else None
    inner = _rank_of_data(join_all(data.items)) if data.items else 0
    return MANY if inner is None or inner < 0 else inner + 1


def _dtype(call: Call, name: str, first: Value) -> str | None:
    if given := call.keywords.get("dtype"):
        return given.value.dtype
    if first.dtype == "double" and (name in factories.FROM_DATA or name == "from_numpy"):
        return None if call.options or call.values[1:] else "double"
    if name in factories.FROM_DATA:
        kinds = {type(leaf.data) for leaf in values.leaves(first)}
        return "bool" if kinds == {bool} else "int" if kinds == {int} else None
    if name == "arange":
        return "int" if len(call.everything) == 1 else None
    if name in factories.INTEGER:
        return "int"
    return factories.LEGACY.get(name, "float" if name in factories.SIZED else None)
