"""Reads and writes attributes, above all those of `self`."""

from __future__ import annotations

import re

import libcst as cst

from devlint.flow import classes, conditions, meetings, project_calls, symbols
from devlint.flow.classes import Class
from devlint.flow.facts import Cause, Escape, Origin
from devlint.flow.frame import Frame, Phase
from devlint.flow.functions import Function
from devlint.flow.library import moves
from devlint.flow.parameters import is_device_name
from devlint.flow.project import member
from devlint.flow.values import (
    MANY,
    NUMBER,
    PARAMETER,
    SHAPE,
    UNKNOWN,
    Anchor,
    Basis,
    Evidence,
    Kind,
    Value,
    join_all,
    leaves,
    map_leaves,
    part_of,
    union,
    variable,
)
from devlint.knowledge import ecosystem, layers, operations
from devlint.source.tree import dotted

_MAY_PLACE = re.compile(r"device|cuda|cpu|\.to\(|nn\.")
_PLAIN_VALUE = re.compile(r"\s*=\s*(?!.*(?:[(\[{]|device|cuda|cpu))(?:\w+\..*|\W.*|\d.*|(\w+)\s*)")


def evaluate(frame: Frame, node: cst.Attribute) -> Value:
    return load(frame, node, frame.evaluate(node.value))


def load(frame: Frame, node: cst.Attribute, holder: Value) -> Value:
    name = node.attr.value
    if holder.kind in (Kind.LIBRARY, Kind.NAMESPACE, Kind.CLASS):
        value = symbols.value_of(frame, node, member(holder.data, name))
    elif (frame.paths or frame.enclosing) and (known := frame.lookup(dotted(node) or "")):
        return known
    elif holder.kind in (Kind.MODULE, Kind.OBJECT):
        value = _of_object(frame, node, holder, name)
    elif holder.kind is Kind.DEVICE:
        value = moves.device_type(frame, node, holder) if name == "type" else UNKNOWN
    elif holder.kind is Kind.ARRAY:
        value = SHAPE if name == "shape" else holder if name == "T" else UNKNOWN
    else:
        value = _of_tensor(frame, node, holder, name)
    return moves.as_device_if_named(frame, node, value) if value.kind is Kind.UNKNOWN else value


def observe_member(value: Value, name: str) -> None:
    """Note what having this attribute shows about an unknown value."""
    if name in operations.ONLY_TENSORS:
        value.observe(Evidence.TENSOR)
    elif name in operations.ARRAYS_OR_TENSORS:
        value.observe(Evidence.ARRAY_LIKE)
    elif name in operations.ONLY_ARRAYS:
        value.observe(Evidence.REFUTED)


def _of_tensor(frame: Frame, node: cst.Attribute, holder: Value, name: str) -> Value:
    observe_member(holder, name)
    if name == "device" and holder.kind is Kind.UNKNOWN and _is_named_as_settings(node.value):
        return UNKNOWN  # Its name makes it a chosen device.
    if name in ("device", "dtype"):
        holder.observe(Evidence.LIKELY)  # Some models have these too.
    if name == "device":
        return moves.device_of(frame, holder)
    if name in ("is_cuda", "is_cpu"):
        return conditions.flag(name == "is_cuda", holder)
    if name == "dtype":
        return Value(Kind.DTYPE, dtype=holder.dtype)
    if name in operations.PLAIN_ATTRIBUTES:
        return SHAPE if name == "shape" else NUMBER
    if name in operations.TENSOR_ATTRIBUTES and holder.evidence > Evidence.NONE:
        return holder._replace(data=None)
    if holder.kind is Kind.TENSOR:
        return holder.placed_like(rank=holder.rank) if name in ("values", "indices") else UNKNOWN
    if holder.kind is Kind.SEQUENCE and holder.exact and name in ("values", "indices"):
        return holder.items[0].placed_like() if holder.items else UNKNOWN
    if holder.kind is not Kind.UNKNOWN:
        return UNKNOWN
    if name in layers.WEIGHT_NAMES and (owner := _owning_module(frame, node)):
        return owner.placed_like()
    # Outside a model, an object's tensors are as likely to be settings as data.
    is_data = frame.in_model or all(a.moved_whole for a in holder.anchors)
    if holder.origins or (holder.anchors and is_data):
        return part_of(holder, "." + name, is_element=False)._replace(marks=())
    return UNKNOWN


def _is_named_as_settings(node: cst.BaseExpression) -> bool:
    return (dotted(node) or "").rpartition(".")[2].lower() in ecosystem.SETTINGS_NAMES


def _owning_module(frame: Frame, node: cst.Attribute) -> Value | None:
    """The module at the start of a chain such as `self.backbone.head.weight`."""
    base: cst.BaseExpression = node
    while isinstance(base, cst.Attribute | cst.Subscript):
        base = base.value
    value = frame.values.get(base, UNKNOWN)
    return value if value.kind is Kind.MODULE and frame.phase is not Phase.BUILDING else None


def _of_object(frame: Frame, node: cst.Attribute, holder: Value, name: str) -> Value:
    known = holder.data if isinstance(holder.data, Class) else None
    if name == "device" and (device := _device_attribute(frame, node, holder, known)):
        return device
    if known is None:
        is_weight = name.startswith(tuple(layers.WEIGHT_NAMES))
        return _placed_with(frame, holder, Value(Kind.TENSOR, rank=MANY)) if is_weight else UNKNOWN
    if method := known.method(name):
        if method.is_property:
            return project_calls.read_property(frame, node, method, holder)
        return Value(Kind.FUNCTION, items=(holder,) if method.takes_self else (), data=method)
    if name in known.registered or (name in layers.WEIGHT_NAMES and name not in known.writers):
        is_tensor = known.is_module
        return _placed_with(frame, holder, Value(Kind.TENSOR, rank=MANY)) if is_tensor else UNKNOWN
    value = symbols.imported(frame, node, _stored(frame, known, name))
    owner = frame.analysis.owner
    return map_leaves(value, lambda v: _placed_with(frame, holder, v) if owner in v.anchors else v)


def _placed_with(frame: Frame, module: Value, part: Value) -> Value:
    """A parameter, buffer or submodule is wherever its module is."""
    if frame.phase is Phase.BUILDING:
        return part._replace(anchors=(), origins=())
    origins = tuple(origin for origin in module.origins if not origin.cause.is_cpu)
    return part._replace(anchors=module.anchors, origins=origins)


def _device_attribute(
    frame: Frame, node: cst.Attribute, holder: Value, known: Class | None
) -> Value | None:
    if known is None:
        return moves.device_of(frame, holder._replace(origins=()))
    if "lightning" in known.traits and frame.function and frame.function.name == "__init__":
        return moves.fixed_device(frame, Cause.EARLY_DEVICE, node)
    if known.has_live_device and known.is_module:
        return UNKNOWN if frame.phase is Phase.BUILDING else moves.device_of(frame, holder)
    if known.method("device") or known.has_live_device:
        return UNKNOWN  # Its name makes it a chosen device.
    is_self = isinstance(node.value, cst.Name) and frame.function and frame.function.owner is known
    if (
        is_self
        and holder is frame.root.receiver
        and known.lacks_device
        and not frame.catches_errors
    ):
        return moves.fixed_device(frame, Cause.MISSING_DEVICE, node)
    return moves.device_of(frame, holder) if known.lacks_device and not is_self else None


def _stored(frame: Frame, known: Class, name: str) -> Value:
    """Everything that the class's methods put into the attribute."""
    analysis, current = frame.analysis, frame.root.function
    writers = known.writers.get(name, [])
    # A subclass's constructor runs last, so its value replaces the one from its base.
    built: list[Value] = []
    later: list[Value] = []
    builder: Class | None = None
    for writer in sorted(writers, key=lambda each: not each.builds):
        is_tracked = any(leaf.origins for value in built for leaf in leaves(value))
        if writer is not current:
            # Reading only these keeps the value the same, whichever others have been run.
            if not (is_tracked or _is_worth_reading(frame, writer, name)):
                continue
            analysis.summary(writer)
        values = analysis.stores.get((writer, name), [])
        if not writer.builds:
            later += values if writer not in (current, frame.function) else []
        elif values and builder in (None, writer.owner):
            built += values
            builder = writer.owner
    value = variable(join_all([*built, *later])) if built or later else UNKNOWN
    if not any(leaf.origins for leaf in leaves(value)):
        return value
    replaced = any(
        leaf.kind is not Kind.NONE and not leaf.origins for other in later for leaf in leaves(other)
    )
    if replaced or known.moves_itself or _set_from_outside(frame, known, name):
        return map_leaves(value, lambda leaf: leaf._replace(origins=()))
    return value


def _is_worth_reading(frame: Frame, writer: Function, name: str) -> bool:
    if frame.analysis.matters(writer) and writer.module is frame.analysis.facts.module:
        return True
    if writer.builds and "device" not in name and _only_copies_setting(writer, name):
        return False
    if not writer.builds and writer.phase is not Phase.MODEL:
        if not _MAY_PLACE.search(writer.text) and not frame.analysis.leads_somewhere(writer):
            return False
    if writer.module is frame.analysis.facts.module:
        return True
    # What a base class stores is worked out once, for all the files that derive from it.
    summary = frame.analysis.imported_summary(writer)
    return summary is None or name in summary.known_stores


def _only_copies_setting(writer: Function, name: str) -> bool:
    """Whether the attribute gets nothing but a constant, a parameter or a part of one."""
    given = (None, "None", "True", "False", *writer.definition.parameters)
    for rest in classes.changes(writer.text, name):
        plain = _PLAIN_VALUE.fullmatch(rest)
        if not plain or plain[1] not in given:
            return False
    return True


def _set_from_outside(frame: Frame, known: Class, name: str) -> bool:
    pattern = rf"\.(?<!\bself\.)(?<!torch\.){name}\s*(?:=(?!=)|\.(?:to|cuda)\(.*\)\s*$)"
    texts = {known.module.outline.text, frame.analysis.facts.module.outline.text}
    return any(re.search(pattern, text, re.MULTILINE) for text in texts)


def store(
    frame: Frame, node: cst.Attribute, holder: Value, value: Value, rebinds: bool = True
) -> None:
    name, path = node.attr.value, dotted(node)
    meetings.settle(origin for leaf in leaves(value) for origin in leaf.moved)
    if value.kind is Kind.UNKNOWN:  # It may be a module, which the assignment registers.
        meetings.settle(origin for origin in value.origins if origin.cause is Cause.LAYER)
    root = frame.root
    is_own = holder is root.receiver and root.function is not None and root.function.owner
    if holder.kind is Kind.MODULE and (value.kind is Kind.MODULE or value.data is PARAMETER):
        if not frame.in_model or value.kind is not Kind.MODULE:
            meetings.settle(value.origins)
            meetings.write_in_place(frame, holder)
            value = value._replace(anchors=holder.anchors, origins=())
    elif name == "data":
        meetings.settle(holder.origins)
        meetings.escape(frame, node, value, Escape.STORED)
        return
    elif is_own and root.function and root.function.builds and frame.call is None:
        if rebinds or name not in frame.assignments:
            frame.assignments[name] = frame.statement or node
        for leaf in leaves(value):
            meetings.escape(frame, node, Value(marks=leaf.marks), Escape.STORED)
        value = _as_built(frame, frame.assignments[name], name, value, holder.data)
    else:
        meetings.escape(frame, node, value, Escape.STORED)
        if not is_own or not frame.in_model:
            meetings.settle(
                o for leaf in leaves(value) if leaf.kind is Kind.MODULE for o in leaf.origins
            )
    for mark in value.marks:
        if mark.cause is Cause.MOVED_PARAMETER and is_own and holder.kind is Kind.MODULE:
            mark.uses.append((frame.site(node), name))
    if is_own and root.function and frame.call is None:
        _record(frame, root.function, name, value, rebinds)
    if path:
        is_building = frame.phase is Phase.BUILDING and frame.analysis.owner in value.anchors
        frame.remember(path, value._replace(anchors=()) if is_building else value)


def _record(frame: Frame, function: Function, name: str, value: Value, rebinds: bool) -> None:
    stores = frame.analysis.stores.setdefault((function, name), [])
    frame.root.stored.add(name)
    if not rebinds and value.kind is Kind.MODULE and not value.anchors and frame.receiver:
        value = value._replace(anchors=frame.receiver.anchors)
    if (not frame.guards or not rebinds) and function.builds:
        stores.clear()  # An unconditional assignment replaces what came before.
    stores.append(map_leaves(value, lambda leaf: leaf._replace(ref=None, moved=())))


def _as_built(frame: Frame, node: cst.CSTNode, name: str, value: Value, known: Class) -> Value:
    """What a constructor stores stays as it is, wherever the object is moved afterwards."""
    is_module = known.is_module
    if name in known.registered and is_module:
        meetings.settle(value.origins)
        return Value(Kind.TENSOR, (frame.analysis.owner,), rank=value.rank)
    if value.kind is Kind.DEVICE or (is_device_name(name) and value.kind is not Kind.NONE):
        if not is_module:
            return value if value.kind is Kind.DEVICE else moves.chosen_device()
        meetings.settle(value.origins)  # One finding is enough for a stored early device.
        return moves.fixed_device(frame, Cause.CAPTURED_DEVICE, node, name)

    def wrap(cause: Cause, leaf: Value, parts: list[Origin]) -> Value:
        origin = frame.origin(cause, node, name)
        origin.source = origin.source or (parts[0] if parts else None)
        origin.parts = list(union(tuple(origin.parts), [p for p in parts if p is not origin]))
        origin.detail = known
        return leaf._replace(origins=(origin,), data=None if leaf.data is PARAMETER else leaf.data)

    def change(leaf: Value) -> Value:
        unsettled = [origin for origin in leaf.cpu_origins if not origin.settled]
        if leaf.kind is Kind.MODULE:
            if unsettled and is_module:
                return wrap(Cause.LAYER_CONTAINER, leaf, unsettled)
            return leaf._replace(origins=())
        if leaf.kind is Kind.LOADER or leaf.kind not in (
            Kind.TENSOR,
            Kind.UNKNOWN,
            Kind.DISTRIBUTION,
        ):
            return leaf
        if unsettled and "" not in known.registered:
            return wrap(Cause.ATTRIBUTE, leaf._replace(anchors=()), unsettled)
        chosen = tuple(anchor for anchor in leaf.anchors if anchor.basis is Basis.CHOSEN)
        if chosen and is_module and leaf.kind is Kind.TENSOR and not leaf.origins:
            return wrap(Cause.PLACED_ATTRIBUTE, leaf._replace(anchors=(Anchor(Basis.CHOSEN),)), [])
        return leaf._replace(anchors=chosen, origins=(), ref=None)

    return map_leaves(value, change)
