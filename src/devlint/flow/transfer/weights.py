"""Where a module's weights are when it is built, and who may move them afterwards."""

from __future__ import annotations

from collections.abc import Iterable

from devlint import ir
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import Anchor, Origin, Value, map_leaves
from devlint.project import roles


def note(frame: Frame, weights: Value) -> None:
    """Record where this function puts some weights that it builds."""
    frame.traits.add("weights")
    if has_optional_device(frame, weights):
        frame.traits.add("optional device")
    elif weights.has_basis("chosen"):
        frame.traits.add("placed weights")
    elif _is_on_cpu(weights):
        frame.traits.add("cpu weights")


def has_optional_device(frame: Frame, place: Value) -> bool:
    """Whether its device is a parameter like that of `def __init__(self, device=None)`."""

    def is_argument(anchor: Anchor) -> bool:
        given = anchor.parent if anchor.step == ("new",) else anchor
        return bool(given and frame.is_optional(given))

    return place.has_basis("chosen") and all(map(is_argument, place.roots))


def are_moved_by_owner(frame: Frame, profile: roles.Profile) -> bool:
    """Whether a module sends itself, or one of its layers, to a device."""
    constructors = filter(None, (each.method("__init__") for each in profile.known.ancestors))
    stores = (
        frame.solver.summary(each).stores for each in constructors if profile.moved_attributes
    )
    moved = (each.get(name) for each in stores for name in profile.moved_attributes)
    is_layer = (each is not None and each.kind in ("module", "unknown") for each in moved)
    return profile.moves_itself or "" in profile.moved_attributes or any(is_layer)


def kept(frame: Frame, name: str, value: Value, owner: roles.Profile) -> Value:
    """What a plain object's attribute holds. A model stays on the CPU if no method moves it."""
    is_open = "unknown" in owner.traits or owner.moves_itself or owner.moves_by_computed_name

    def change(leaf: Value) -> Value:
        if leaf.kind != "module" or not leaf.origins:
            return leaf
        if is_open or name in owner.moved_attributes or not _is_on_cpu(leaf):
            frame.settle([leaf._replace(alias=None)] if leaf.cpu_origins else [])
            return leaf._replace(origins=())
        origins = [each._replace(role="kept", source=each.identity) for each in leaf.cpu_origins]
        frame.summary.origins.update(dict.fromkeys(origins, ()))
        return leaf._replace(origins=tuple(origins))

    return map_leaves(value, change)


def _is_on_cpu(module: Value) -> bool:
    return any(origin.role != "anywhere" for origin in module.cpu_origins)


def unmoved_parts(frame: Frame, values: Iterable[Value]) -> list[Origin]:
    """The origins of the models that this function has built on the CPU, and nothing has moved."""
    modules = (each for each in values if each.kind == "module" and not each.anchors)
    own = (o for each in modules for o in each.origins if o.function is frame.function)
    built = (each for each in own if each.cause == "layer" and not each.role)
    return [each for each in built if each.identity not in frame.summary.settled]


def made_of(frame: Frame, whole: Value, parts: list[Origin]) -> Value:
    """After `net = nn.Sequential(a, b)`, note that `a.to(device)` may be how `net` gets moved."""
    for part in parts:
        frame.parent_models[part] = (*frame.parent_models.get(part, ()), *whole.origins)
    return whole


def moved_model_around(frame: Frame, register: int) -> int | None:
    """The moved model that this expression is, or is inside, as `model.heads[0]` is."""
    found = None
    while True:
        value, op = frame.registers[register], frame.function.op(register)
        if frame.is_self(value):
            return found
        if value.kind == "module" and value.has_basis("chosen") and not value.on_cpu:
            found = register if frame.function.path(register) else found
        if not isinstance(op, (ir.Attribute, ir.Item)):
            return found
        register = op.holder


def settle_whole(frame: Frame, part: int | None) -> None:
    """A model of unknown class may be moved part by part."""
    while isinstance(op := frame.function.op(part), (ir.Attribute, ir.Item)):
        part = op.holder
        if frame.registers[part].kind == "module" and frame.registers[part].cpu_origins:
            frame.settle([frame.registers[part]])
