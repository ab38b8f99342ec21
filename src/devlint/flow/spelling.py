"""Finds an expression for a device that is bound, a tensor's, and harmless at a given point."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from devlint.flow.facts import Conflict, Operand, Site
from devlint.flow.frame import Phase
from devlint.flow.functions import Function
from devlint.flow.values import PARAMETER, UNKNOWN, Anchor, Basis, Evidence, Kind, Layer, Value
from devlint.knowledge import layers
from devlint.source.tree import code_of, dotted, walk


class Spelling(NamedTuple):
    code: str
    doubt: str = ""  # Why it may be the wrong device. Empty if it is sure to be the right one.


def for_conflict(site: Site, conflict: Conflict, avoid: str | None = None) -> Spelling | None:
    """The device of what the value meets, as it can be written at `site`."""
    targets = lineage([operand.value for operand in conflict.others])
    has_fixed_target = any(operand.value.origins for operand in conflict.others)
    others = [part for operand in conflict.others for part in _with_sources(conflict, operand)]
    met = {dotted(operand.node) for operand in others}
    proven: list[Spelling] = []
    presumed: list[Spelling] = []
    for name, value in _variables(site, conflict):
        is_usable = name != avoid and not value.doubtful and not value.on_cpu
        if not is_usable or value.cpu_origins or (value.origins and not has_fixed_target):
            continue
        if targets.isdisjoint(lineage([value])):
            continue
        if value.kind is Kind.DEVICE:
            return Spelling(name)
        if _is_tensor(site, value, name in met):
            is_presumed = value.ref is not None and value.ref.presumed
            (presumed if is_presumed else proven).append(Spelling(f"{name}.device"))
    if proven:
        return proven[0]
    if any(a.basis is Basis.OWNER or a.model_input for a in targets) and (own := live(site)):
        return own
    spelled = (_of_operand(site, conflict, operand) for operand in others)
    return min(
        [*presumed, *filter(None, spelled)], key=lambda found: bool(found.doubt), default=None
    )


def live(site: Site) -> Spelling | None:
    """`self.device`, where the class has one that follows it."""
    function, name = site.frame.function, _self_name(site)
    if not (name and function and function.owner) or function.phase is Phase.BUILDING:
        return None
    is_live = function.owner.has_live_device and function.name != "device"
    return Spelling(f"{name}.device") if is_live else None


def guess(site: Site, avoid: str | None = None) -> Spelling | None:
    """A likely device, for a value that wasn't seen to meet anything."""
    if own := live(site):
        return own
    frame = site.frame
    for name, value in _variables(site):
        is_input = any(anchor.parameters for anchor in value.anchors) and not value.origins
        # One that is sent to CUDA further on may start out anywhere.
        is_input &= not any(
            later and later.origins for _, later in frame.scope.history.get(name, ())
        )
        if name in frame.parameters and name != avoid and is_input and not value.doubtful:
            if value.kind is Kind.DEVICE:
                return Spelling(name, f"`{name}` is a guess at the device")
            if _is_tensor(site, value, is_operand=False):
                return Spelling(f"{name}.device", f"`{name}` is a guess at the tensor to follow")
    for path, value in _built_attributes(site):
        is_module = frame.function and frame.function.owner and frame.function.owner.is_module
        if is_module and not value.origins and (witness := _witness(value)) is not None:
            return Spelling(f"{path}{witness}.device", f"`{path}` is a guess at what to follow")
    return None


def chosen(site: Site) -> Spelling | None:
    """A variable that holds the device on which a script has decided to run."""
    for name, value in _variables(site):
        if value.kind is Kind.DEVICE and not (value.doubtful or value.origins or value.on_cpu):
            if value.anchors and all(anchor.basis is Basis.CHOSEN for anchor in value.anchors):
                is_same = all(anchor.automatic for anchor in value.anchors)
                return Spelling(name, "" if is_same else f"`{name}` may not be the current GPU")
    return None


def is_bound(site: Site, code: str) -> bool:
    """Whether a spelling from one evaluation of a function also holds in another."""
    name = code.partition(".")[0]
    if name not in site.frame.scope.history:
        return True
    value = site.frame.scope.at(name, site.tick)
    wrong = (Kind.NONE, Kind.PLAIN, Kind.ARRAY, Kind.SEQUENCE, Kind.MAPPING)
    return value is not None and not value.doubtful and value.kind not in wrong


def always_reaches(site: Site, later: Site) -> bool:
    """Whether no test stands between the two."""
    return {guard[:2] for guard in later.guards} <= {guard[:2] for guard in site.guards}


def lineage(values: Sequence[Value]) -> set[Anchor]:
    anchors = (anchor for value in values for anchor in value.anchors)
    real = (a for a in anchors if a.basis is not Basis.INPUT or a.shown > 0 or not a.parameters)
    return {peer for anchor in real for peer in anchor.lineage()}


def _with_sources(conflict: Conflict, operand: Operand) -> Iterator[Operand]:
    """The operand, then what it is made from on the same device: `x[0].abs()`, `x[0]` and `x`."""
    yield operand
    node, values, targets = operand.node, conflict.site.frame.values, lineage([operand.value])
    parts: list[cst.BaseExpression] = []
    if isinstance(node, cst.Subscript):
        parts = [node.value]
    elif isinstance(node, cst.BinaryOperation):
        parts = [node.left, node.right]
    elif isinstance(node, cst.Call):
        parts = [getattr(node.func, "value", node.func), *(each.value for each in node.args[:1])]
    for part in parts:
        value = values.get(part, UNKNOWN) if isinstance(part, cst.CSTNode) else UNKNOWN
        is_array = value.evidence >= Evidence.ARRAY_LIKE and value.kind is not Kind.MODULE
        is_placed = value.follows_device and not value.origins and value.has_dimensions
        if is_array and is_placed and not targets.isdisjoint(lineage([value])):
            yield from _with_sources(conflict, Operand(part, value))


def _is_tensor(site: Site, value: Value, is_operand: bool) -> bool:
    if not value.has_dimensions and not is_operand:
        return False  # A 0-dim tensor may sit on the CPU among others that don't.
    if value.evidence is Evidence.ARRAY_LIKE:
        return is_operand or site.frame.in_model
    return value.evidence is Evidence.TENSOR and value.kind in (Kind.TENSOR, Kind.UNKNOWN)


def _variables(site: Site, conflict: Conflict | None = None) -> Iterator[tuple[str, Value]]:
    """What is bound at the site, starting with the names that a reader would expect."""
    frame, scope = site.frame, site.frame.scope
    nodes = [o.node for o in conflict.others if o.node] if conflict else []
    if isinstance(site.node, cst.BaseExpression):
        nodes.append(site.node)
    near = [part.value for node in nodes for part in walk(node) if isinstance(part, cst.Name)]
    for name in dict.fromkeys([*near, *scope.history]):
        if (value := scope.at(name, site.tick)) is not None:
            yield name, value
    hidden = set(scope.history)
    outer = frame.enclosing
    if outer and frame.caller and frame.caller.frame is outer:
        for name, value in _variables(frame.caller):
            if name.partition(".")[0] not in hidden:
                yield name, value
    if outer or frame.function is None:
        return
    yield from (each for each in _built_attributes(site, "device") if each[1].kind is Kind.DEVICE)
    for name, units in frame.module.device_variables.items():
        # One that is bound under `if __name__ == ...` doesn't exist for importers.
        if name not in hidden and all(unit.text.startswith(name) for unit in units):
            yield name, frame.analysis.global_value(frame.module, name)


def _built_attributes(site: Site, word: str = "") -> Iterator[tuple[str, Value]]:
    """The attributes with this word in their name that the object's constructor sets once."""
    function, own, analysis = site.frame.function, _self_name(site), site.frame.analysis
    if not (own and function and function.owner) or function.builds:
        return
    for name, writers in function.owner.writers.items():
        for writer in writers if word in name.lower() else ():
            if (
                writer.name == "__init__"
                and _always_sets(writer, name)
                and analysis.summary(writer)
            ):
                if len(values := analysis.stores.get((writer, name), [])) == 1:
                    yield f"{own}.{name}", values[0]


def _always_sets(constructor: Function, name: str) -> bool:
    lines = [
        line for line in constructor.text.split("\n") if re.match(r"\s+(?:self|super)\b", line)
    ]
    indent = min((len(line) - len(line.lstrip()) for line in lines), default=0)
    return any(re.match(rf"self\.{name}\b", line[indent:]) for line in lines)


def _self_name(site: Site) -> str | None:
    function = site.frame.function
    if function is None or not function.takes_self:
        return None
    name, frame = function.definition.parameters[0], site.frame
    while frame.enclosing and name not in frame.scope.history:
        frame = frame.enclosing
    return name if frame.receiver is not None and frame.scope.at(name, site.tick) else None


def _of_operand(site: Site, conflict: Conflict, operand: Operand) -> Spelling | None:
    """The operand's own expression, if evaluating it at `site` gives the same and does no harm."""
    node, value = operand
    if node is None or not _is_pure(node) or value.doubtful:
        return None
    if not always_reaches(site, conflict.site):
        return None
    there = conflict.site.frame
    for name in _free_names(node):
        if name == _self_name(site) and there.receiver is site.frame.receiver:
            continue
        here = site.frame.scope.at(name, site.tick)
        is_global = name not in site.frame.scope.history and name not in there.scope.history
        is_same = here is not None and here is there.scope.at(name, conflict.site.tick)
        if not (
            is_same or (is_global and there.module is site.frame.module and not there.enclosing)
        ):
            return None
    code = code_of(node)
    if any(tick > site.tick for tick, _ in site.frame.scope.history.get(code, ())) and "." in code:
        return None
    if value.kind is Kind.MODULE or conflict.opaque:
        if (witness := _witness(value)) is not None and not _may_be_replaced(site, code):
            return Spelling(f"{code}{witness}.device")
        doubt = "`parameters()` is empty in `DataParallel` replicas and in modules without weights"
        return Spelling(f"next({code}.parameters()).device", doubt)
    is_tensor = value.kind in (Kind.TENSOR, Kind.UNKNOWN) and value.evidence >= Evidence.LIKELY
    doubt = f"`{code}` may not be a tensor" * (
        value.evidence is Evidence.LIKELY and not _is_moved(value)
    )
    return Spelling(f"{code}.device", doubt) if is_tensor else None


def _is_moved(value: Value) -> bool:
    return any(anchor.basis is not Basis.INPUT for anchor in value.anchors)


def _may_be_replaced(site: Site, layer: str) -> bool:
    """Whether the file sets the attribute twice, or has `spectral_norm` or its kin rework it."""
    text, name = site.frame.module.outline.text, re.escape(layer.rpartition(".")[2])
    is_reworked = re.search(rf"(?:_norm|prune\.\w+)\(\s*{re.escape(layer)}\b", text)
    return bool(is_reworked) or len(re.findall(rf"\.{name}\s*=(?!=)", text)) > 1


def _witness(value: Value) -> str | None:
    """The path from a module or parameter to a tensor that it is sure to have."""
    if value.data is PARAMETER:
        return ""
    if not isinstance(value.data, Layer):
        return None
    if value.data.name in layers.DEVICE_WITNESS:
        return "." + layers.DEVICE_WITNESS[value.data.name]
    for index, item in enumerate(value.items if value.exact else ()):
        if path := _witness(item):
            return f"[{index}]{path}"
    return None


def _is_pure(node: cst.CSTNode) -> bool:
    if isinstance(node, cst.Subscript):
        keys = [getattr(item.slice, "value", None) for item in node.slice]
        is_constant = all(isinstance(key, cst.Integer | cst.SimpleString) for key in keys)
        return is_constant and _is_pure(node.value)
    return _is_pure(node.value) if isinstance(node, cst.Attribute) else isinstance(node, cst.Name)


def _free_names(node: cst.CSTNode) -> list[str]:
    while isinstance(node, cst.Attribute | cst.Subscript):
        node = node.value
    return [node.value] if isinstance(node, cst.Name) else []
