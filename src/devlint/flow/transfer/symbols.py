"""Turns names into values, and takes over the origins that come from other files."""

from __future__ import annotations

from functools import cache

from devlint import ir
from devlint.flow import values
from devlint.flow.joins import sequence
from devlint.flow.transfer import devices
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.objects import Summaries, without_settled
from devlint.flow.values import UNBOUND, UNKNOWN, Anchor, Kind, Origin, QualifiedName, Value
from devlint.knowledge import factories, operations
from devlint.project.symbols import Class, Function, Module, Symbol, Variable

# The other causes are reported in their own file, whoever uses them.
_CROSS_FILES = ("factory", "attribute", "batch", "view")
_RETURNED = ("brought back", "generator")  # These cross too, as the result of a call.
_KINDS: dict[type, Kind] = {Function: "function", Class: "class", Module: "namespace"}


@cache
def library(name: str) -> Value:
    if name.startswith("torch.") and name[6:] in factories.DTYPES:
        return Value("dtype", dtype=factories.DTYPES[name[6:]])
    return Value("library", data=QualifiedName(name))


def value_of(frame: Frame, symbol: Symbol) -> Value:
    if isinstance(symbol, str):
        return library(symbol)
    if isinstance(symbol, Variable):
        is_own = symbol.module is frame.module and not frame.function.index
        value = UNKNOWN if is_own else global_value(frame.solver, *symbol)
        if value.kind == "module" and symbol.module is not frame.module:
            return value._replace(origins=())  # Any other importer may move it.
        return localized(frame, value)
    if symbol is None:
        return UNKNOWN
    return Value(_KINDS[type(symbol)], data=symbol)


def load(frame: Frame, op: ir.Global) -> Value:
    name, slot = op.name, op.slot
    value = frame.registers[slot]
    if value is UNBOUND:
        value = frame.last_read.get(slot) or _free(frame, name, slot)
    return devices.if_named(frame, name, slot, value) if value.kind == "unknown" else value


def _free(frame: Frame, name: str, slot: int) -> Value:
    if holder := enclosing(frame, name):
        return holder.registers[holder.slot_of[name]]
    value = value_of(frame, frame.module.resolve(name))
    if not (value.origins or value.items):
        frame.last_read[slot] = value
    return value


def enclosing(frame: Frame, name: str) -> Frame | None:
    """The function around a closure in which a name or path is bound."""
    outer = frame.enclosing
    while outer and (name not in outer.slot_of or outer.registers[outer.slot_of[name]] is UNBOUND):
        outer = outer.enclosing
    return outer


def imported(frame: Frame, op: ir.Import) -> Value:
    return value_of(frame, frame.module.imported(op))


def global_value(solver: Summaries, module: Module, name: str) -> Value:
    """A global variable, as a function that runs at some later time sees it."""
    top = solver.summary(module.function(0))
    value = without_settled(values.variable(top.stores.get(name, UNKNOWN)), top)
    changes = changes_of(module).get(name, ())
    if "=" in changes:
        return UNKNOWN
    if value.is_container:
        is_tracked = any(leaf.origins or leaf.anchors for leaf in values.leaves(value))
        return value if is_tracked and not changes else sequence([UNKNOWN], False, value.kind)
    if value.kind != "module":
        return value._replace(ref=None) if value.ref else value
    is_moved = not value.anchors and not operations.MOVES.isdisjoint(changes)
    anchors = () if "cpu" in changes else (Anchor("chosen"),) if is_moved else value.anchors
    origins = value.origins if anchors is value.anchors and (anchors or not changes) else ()
    return value._replace(anchors=anchors, origins=origins)


def changes_of(module: Module) -> dict[str, list[str]]:
    """How the file's functions change each global."""

    def compute() -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for code in module.code.functions[1:]:
            for path, how in code.changes:
                is_named = path in module.code.names
                is_global = is_named and ir.Global(path, ~code.slots.index(path)) in code.ops
                if is_global or (how == "=" and "." not in path):
                    found.setdefault(path, []).append(how)
        return found

    return module.remember(("changes",), compute)


def localized(frame: Frame, value: Value) -> Value:
    """The value, with each origin in another file replaced by one here, where it is reported."""
    if not (value.origins or value.marks or value.items):
        return value
    is_call = isinstance(frame.ops[frame.at], ir.Call)

    def localize(origins: tuple[Origin, ...]) -> tuple[Origin, ...]:
        kept = []
        for origin in origins:
            if origin.function.module is frame.module:
                if origin.cause != "view":
                    frame.summary.origins.setdefault(origin, ())
                kept.append(origin)
            elif origin.cause == "layer" and origin.role != "kept":
                kept.append(frame.origin("layer", origin.name, origin.role, origin.identity))
            elif origin.cause in _CROSS_FILES or (origin.cause in _RETURNED and is_call):
                name, role = (origin.name, origin.role) if origin.cause == "view" else ("", "")
                first = origin if origin.name or not origin.source else origin.source
                kept.append(frame.origin(origin.cause, name, role, first))
        return values.union((), kept)

    def change(leaf: Value) -> Value:
        if not leaf.origins and not leaf.marks:
            return leaf
        return leaf._replace(origins=localize(leaf.origins), marks=localize(leaf.marks))

    return values.map_leaves(value, change)
