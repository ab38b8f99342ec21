"""Reads and writes attributes."""

from __future__ import annotations

from devlint import ir
from devlint.flow import values
from devlint.flow.joins import join
from devlint.flow.transfer import devices, guesses, symbols, weights
from devlint.flow.transfer.frame import Frame, settling
from devlint.flow.values import PARAMETER, UNKNOWN, Anchor, Origin, Value, leaves, map_leaves, union
from devlint.knowledge import ecosystem, layers, names, operations
from devlint.project import constructions, roles
from devlint.project.symbols import Class, Module, member

# What having an attribute shows about an unknown value.
EVIDENCE = {
    **dict.fromkeys(("device", "dtype"), values.LIKELY),  # Some models have these too.
    **dict.fromkeys(operations.ONLY_ARRAYS, values.REFUTED),
    **dict.fromkeys(operations.ARRAYS_OR_TENSORS, values.ARRAY_LIKE),
    **dict.fromkeys(operations.ONLY_TENSORS, values.CERTAIN),
}


def evaluate(frame: Frame, op: ir.Attribute) -> Value:
    return load(frame, op.holder, op.name, op.slot)


def load(frame: Frame, register: int, name: str, slot: int) -> Value:
    holder = frame.registers[register]
    kind = holder.kind
    if kind == "library":
        return symbols.library(f"{holder.data}.{name}")
    if slot and frame.registers[slot] is not values.UNBOUND:
        return frame.registers[slot]
    if slot and frame.enclosing and (outer := symbols.enclosing(frame, frame.slots[~slot])):
        return outer.registers[outer.slot_of[frame.slots[~slot]]]
    if kind == "module" or kind == "object":
        value = _of_object(frame, holder, name, slot)
    elif kind == "namespace" or kind == "class":
        symbol = member(holder.data, name) if isinstance(holder.data, (Class, Module)) else None
        value = symbols.value_of(frame, symbol)
    elif kind == "device":
        value = devices.type_of(frame, holder) if name == "type" else UNKNOWN
    elif kind == "array":
        value = values.SHAPE if name == "shape" else holder if name == "T" else UNKNOWN
    else:
        value = _of_tensor(frame, register, holder, name)
    if value.kind != "unknown":
        return value
    return guesses.loader(frame, name, value) or devices.if_named(frame, name, slot, value)


def _of_tensor(frame: Frame, register: int, holder: Value, name: str) -> Value:
    if name in ("device", "is_cuda") and holder.kind == "unknown":
        if names.is_settings(frame.function.path(register)):
            return frame.objects.held(holder, name)  # Its name makes it a chosen device, or a flag.
    if name in EVIDENCE and name in operations.DESCRIBING:  # Anything may have a `size` or `dim`.
        holder.observe(EVIDENCE[name])
    if name in operations.PLAIN_ATTRIBUTES:
        return values.SHAPE if name == "shape" else values.NUMBER
    if name in operations.CPU_ATTRIBUTES:
        return Value(holder.kind if holder.kind == "unknown" else "tensor", rank=1, on_cpu=True)
    if name == "device":
        return devices.of(frame, holder)
    if name == "dtype":
        return Value("dtype", dtype=holder.dtype)
    if name == "is_cuda" or name == "is_cpu":
        return devices.flag(name == "is_cuda", holder)
    if name in ("values", "indices") and holder.kind in ("tensor", "sequence"):
        source = holder.items[0] if holder.exact and holder.items else holder
        return source.placed_like(rank=source.rank) if source.kind != "sequence" else UNKNOWN
    if name in layers.WEIGHT_NAMES and holder.kind == "unknown" and frame.phase != "building":
        while isinstance(op := frame.function.op(register), (ir.Attribute, ir.Item)):
            register = op.holder  # To the start of `self.backbone.head.weight`.
        if frame.registers[register].kind == "module":
            return frame.registers[register].placed_like()
    return frame.objects.attribute(holder, name)


def _of_object(frame: Frame, holder: Value, name: str, slot: int) -> Value:
    if name == "device" and (device := _device_attribute(frame, holder)):
        return device
    is_self = frame.is_self(holder)
    value = is_self and (frame.inherited.get(name) or frame.last_read.get(slot))
    if not value or value.origins or value.items:
        value = frame.inherited.get(name) if is_self else None
        value = symbols.localized(frame, value or frame.objects.attribute(holder, name))
        if is_self and slot:
            frame.last_read[slot] = value
    return value


def _device_attribute(frame: Frame, holder: Value) -> Value | None:
    if type(holder.data) is not Class:
        return devices.of(frame, holder._replace(origins=()))
    profile = roles.profile(holder.data, frame.solver.extensions)
    is_self = frame.is_self(holder)
    if "lightning" in profile.traits and is_self and frame.function.outermost.name == "__init__":
        return devices.fixed(frame, "early")
    if profile.has_live_device and profile.is_module:
        return UNKNOWN if frame.phase == "building" else devices.of(frame, holder)
    if profile.notes_device and profile.is_module and is_self:
        return None
    if holder.data.method("device") or profile.has_live_device:
        return UNKNOWN  # Its name makes it a chosen device.
    if not (profile.is_module and "module" in profile.traits and profile.lacks_device):
        return None
    if is_self:
        return None if frame.context.catches_errors else devices.fixed(frame, "missing")
    return devices.of(frame, holder)


def assign(frame: Frame, op: ir.Store) -> Value:
    value = frame.registers[op.value]
    if not add_layer(frame, op.holder, value):
        store(frame, frame.registers[op.holder], op.name, op.slot, value, rebinds=True)
    return UNKNOWN


def add_layer(frame: Frame, holder: int, layer: Value) -> bool:
    """A CPU layer that is put into a moved model stays there, until the model is moved again."""
    is_on_cpu = layer.kind == "module" and layer.cpu_origins and frame.phase == "other"
    register = weights.moved_model_around(frame, holder) if is_on_cpu else None
    if register is None:
        return False
    frame.note("added", layer)
    model = frame.registers[register]._replace(origins=layer.origins)
    frame.remember(frame.slot_behind(register), model)
    return True


def store(frame: Frame, holder: Value, name: str, slot: int, value: Value, rebinds: bool) -> None:
    is_own, extensions = frame.is_self(holder), frame.solver.extensions
    if value.moved or value.items:
        frame.settle_moved(value)
    if value.origins and value.kind == "unknown":  # It may be a module, which this registers.
        frame.settle_origins(origin.identity for origin in value.origins if origin.cause == "layer")
    if is_own and frame.phase == "building" and value.kind in ("module", "unknown"):
        if value.has_basis("chosen") and not value.cpu_origins:
            weights.note(frame, value)
    if is_own and frame.builds and (rebinds or name not in frame.assigned):
        frame.assigned[name] = (slot, frame.at)
    if value.marks and is_own and holder.kind == "module":
        frame.note("assigned", value, name)
    if is_own and value.data is PARAMETER and not holder.known_class.method("__init__"):
        frame.settle_origins(settling(value.origins))  # The class is a mixin for modules.
    if holder.kind == "module" and (value.kind == "module" or value.data is PARAMETER):
        if frame.phase != "model" or value.kind != "module":
            frame.settle_origins(settling(value.origins))
            if not is_own:
                frame.note("written", holder)
            value = value._replace(anchors=holder.anchors, origins=(), ref=None, alias=None)
    elif name == "data":
        frame.settle([holder])
        frame.note("stored", value)
        return
    elif is_own and frame.builds:
        if value.marks or value.items:
            frame.note("stored", map_leaves(value, lambda leaf: Value(marks=leaf.marks)))
        value = _stored_at_init(frame, name, value, roles.profile(holder.known_class, extensions))
    else:
        frame.note("stored", value)
        if is_own and holder.kind == "object":
            value = weights.kept(frame, name, value, roles.profile(holder.known_class, extensions))
        elif not is_own or (frame.phase != "model" and not value.is_container):
            frame.settle(leaf for leaf in leaves(value) if leaf.kind == "module")
    if is_own and not frame.builds:
        stores, kept = frame.summary.stores, map_leaves(value, lambda v: v._replace(moved=()))
        earlier = _not_overwritten(frame, stores[name]) if name in stores else kept
        stores[name] = join(earlier, kept)
    elif not is_own and value.kind != "none":
        frame.note("assigned", holder._replace(items=(value,)), name)
    if slot:
        frame.remember(slot, value)


def _not_overwritten(frame: Frame, stored: Value) -> Value:
    """An attribute's earlier value, without the new tensors that this store is sure to replace."""
    function, order = frame.function, frame.function.order
    own = (each for each in stored.origins if each.is_creation and each.function is function)
    gone = [each for each in own if order.follows(each.at, frame.at, True, raises=False)]
    return stored._replace(origins=tuple([each for each in stored.origins if each not in gone]))


def _is_given_tensor(frame: Frame, name: str, value: Value, owner: roles.Profile) -> bool:
    """Whether it is a tensor that is wherever the constructor's caller has it."""
    function, roots = frame.function, value.roots
    is_given = all(r.function is function and r.basis != "chosen" and r.parameter for r in roots)
    if value.origins or function.name != "__init__" or not (roots and is_given):
        return False
    if not owner.is_module:
        is_tensor = value.kind == "tensor" and bool(value.path)
        return is_tensor and _is_left_behind(frame, name, value, owner)
    if any(root.basis != "held" for root in roots):
        return False
    is_tensor = value.kind == "tensor" or (value.kind == "unknown" and name in owner.used_as_tensor)
    if value.kind == "unknown" and value.path and not (is_tensor or value.path.depth):
        is_tensor = constructions.is_given_tensor(function, value.path.parameter)
    return is_tensor and "" not in owner.registered


def _is_left_behind(frame: Frame, name: str, kept: Value, owner: roles.Profile) -> bool:
    """Whether a plain object moves another tensor that it is given, and not this one."""
    moved, parameters = owner.moved_attributes, frame.function.code.parameters
    pairs = zip(parameters, frame.arguments, strict=True)
    others = (each for each, value in pairs if value.kind == "tensor" and value.path != kept.path)
    is_moving = any(each.name in moved for each in others)
    return is_moving and name not in moved and not owner.moves_by_computed_name


def _stored_at_init(frame: Frame, name: str, value: Value, owner: roles.Profile) -> Value:
    """The value of `self.name = value` in a constructor. A later `model.to()` doesn't move it."""
    summary, is_module = frame.summary, owner.is_module
    hooks = ecosystem.LIGHTNING_PLACED_HOOKS
    may_move = is_module and not roles.runs_only_in(frame.function, hooks, frame.solver.extensions)

    def origin(cause: values.Cause, role: values.Role = "") -> Origin:
        made = Origin(cause, frame.function, frame.assigned[name][1], name, role)
        summary.origins[made] = ()
        return made

    if is_module and frame.receiver and name in owner.registered:
        frame.settle([value])
        return Value("tensor", (frame.receiver,), rank=value.rank)
    is_named = names.is_device(name) or (value.path and name in owner.used_as_device)
    if value.kind == "device" or (is_named and value.kind != "none"):
        if not may_move:
            return value if value.kind == "device" else devices.chosen(frame)
        frame.settle([value._replace(alias=None)])  # One finding is enough for an early device.
        return devices.chosen(frame)._replace(origins=(origin("captured", "device"),))
    if _is_given_tensor(frame, name, value, owner):
        given = origin("attribute", "given")
        summary.arguments_kept[given] = value
        rank = values.GIVEN if value.path else None
        return Value("tensor", (), (given,), rank, value.dtype, doubtful=value.doubtful)
    if not (value.origins or value.items) and (value.path or not value.may_be_placed):
        return value

    def wrap(cause: values.Cause, leaf: Value, parts: list[Origin]) -> Value:
        made = origin(cause)
        summary.parts[made] = union(summary.parts.get(made, ()), [p for p in parts if p != made])
        return leaf._replace(origins=(made,), data=None if leaf.data is PARAMETER else leaf.data)

    def change(leaf: Value) -> Value:
        loose = [each for each in leaf.cpu_origins if each.identity not in summary.settled]
        if leaf.kind == "module":
            if not is_module:
                return weights.kept(frame, name, leaf, owner)
            return wrap("listed layers", leaf, loose) if loose else leaf._replace(origins=())
        if leaf.kind not in ("tensor", "unknown", "distribution") or (leaf.path and not loose):
            return leaf
        if loose:
            return wrap("attribute", leaf._replace(anchors=(), ref=None, alias=None), loose)
        anchors = tuple([anchor for anchor in leaf.anchors if anchor.basis == "chosen"])
        if anchors and may_move and leaf.kind == "tensor" and not leaf.origins:
            return wrap("placed attribute", leaf._replace(anchors=(Anchor("chosen"),)), [])
        return leaf._replace(anchors=anchors, origins=(), moved=(), ref=None, alias=None)

    return map_leaves(value, change)
