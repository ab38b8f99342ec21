"""Python's built-in functions, and the methods of lists and dicts."""

from __future__ import annotations

from devlint import ir
from devlint.flow import paths, values
from devlint.flow.joins import join_all, mapping, mixture, sequence
from devlint.flow.substitution import decide
from devlint.flow.summary import Call
from devlint.flow.transfer import conditions, elements, symbols, updates
from devlint.flow.transfer.frame import Frame, constant
from devlint.flow.transfer.library import Model
from devlint.flow.values import NONE, NUMBER, PLAIN, UNKNOWN, Operand, Value, doubted, leaves
from devlint.knowledge import libraries, operations, words

_RANGE, _EMPTY = sequence([NUMBER], exact=False), mapping([])
_RESULTS = {
    **dict.fromkeys(words("len int float bool round hasattr callable any all"), NUMBER),
    **dict.fromkeys(words("print repr type id format"), UNKNOWN),
    "super": symbols.library("builtins.super"),
}


def model(name: str) -> Model | None:
    package, _, short = name.partition(".")
    if name in ("builtins.isinstance", "torch.is_tensor"):
        return _type_test
    if package == "builtins" and short in _RESULTS:
        return lambda frame, call, name: _RESULTS[short]
    if name in ("collections.OrderedDict", "collections.defaultdict"):
        return _special_dict
    return _function if package == "builtins" else None


def _special_dict(frame: Frame, call: Call, qualified: str) -> Value:
    first = call.value(0)
    if first.kind == "sequence":
        pairs = (each.items for each in first.items if each.kind == "sequence" and each.exact)
        return mapping([pair[-1] for pair in pairs if pair])
    if call.keywords and not (call.values or call.options):
        return mapping(call.everything, [*call.keywords])
    return first if first.kind == "mapping" else _EMPTY


def _type_test(frame: Frame, call: Call, qualified: str) -> Value:
    first = call.value(0)
    is_tensor = first.kind == "tensor" and not first.alias
    types = conditions.tested_types(frame, frame.call) if is_tensor else None
    known = decide(first, "type", types) if types else None
    return NUMBER if known is None else constant(known)


def _function(frame: Frame, call: Call, qualified: str) -> Value | None:
    name, first = qualified[9:], call.value(0)
    if name == "range":
        for value in call.values:
            value.observe(values.REFUTED)
        return _RANGE
    if name == "str":
        return first._replace(exact=False) if first.kind == "device" else PLAIN
    if name == "slice":
        return constant(())
    if name in ("list", "tuple", "reversed", "sorted", "iter", "set"):
        if first.kind == "plain":
            return first
        if first.kind == "sequence" and name in ("list", "tuple"):
            return first._replace(data=name)
        parts = [elements.element(frame, value) for value in call.everything[:1]]
        return sequence(parts, exact=not parts)
    if name == "next" and call.values:
        return elements.next_of(frame, first)
    if name in ("enumerate", "zip") and call.values and not call.starred:
        parts = [elements.element(frame, value) for value in call.values]
        return sequence([sequence([NUMBER, parts[0]] if name == "enumerate" else parts)], False)
    if name == "dict" and not (call.values or call.starred or call.options):
        return mapping(call.everything, [*call.keywords])
    if name in ("sum", "abs", "min", "max") and call.values:
        parts = [leaf for value in call.values for leaf in leaves(value)]
        if all(part.kind == "plain" for part in parts):
            return NUMBER
        is_same = name == "abs" or (name == "sum" and first.kind == "sequence")
        return parts[0]._replace(ref=None, alias=None, marks=()) if is_same else UNKNOWN
    if name == "getattr" and first.kind == "library" and len(call.values) == 2:
        key = call.values[1].data
        return symbols.library(f"{first.data}.{key if type(key) is str else libraries.ANY}")
    if name == "setattr":
        frame.settle([call.value(2)])
        frame.settle_moved(call.value(2))
        frame.note("assigned", first._replace(items=(call.value(2),)), call.value(1).data)
    return None


def container_method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value:
    register, container = receiver
    kind = container.kind
    if name == "update" and (merged := _merged(container, call)):
        updates.update(frame, register, merged)
        return NONE
    if name in operations.FILLING and call.everything:
        added = call.everything[-1]
        if name == "extend":
            added = elements.element(frame, added)
        elif name == "update" and not call.keywords:
            added = join_all(added.items) if added.is_container else UNKNOWN
        items = [*container.items, added]
        filled = mixture(items) if kind == "sequence" else sequence(items, False, kind)
        updates.update(frame, register, filled)
        return UNKNOWN if name == "setdefault" else NONE
    if name == "values":
        return sequence(container.items, exact=False)
    if name == "items":
        return sequence([sequence([UNKNOWN, join_all(container.items)])], exact=False)
    if name in ("pop", "get"):
        found = paths.item_of(container, elements.key_of(call.value(0)))
        if name == "pop" and container.exact:
            updates.update(frame, register, sequence(container.items, False, kind))
        return doubted(found) if name == "get" else found
    return container if name == "copy" else UNKNOWN


def _merged(container: Value, call: Call) -> Value | None:
    """A dict after `update`, if all the keys are known."""
    sides = [container, *call.values]
    if call.starred or call.options or not all(s.kind == "mapping" and s.exact for s in sides):
        return None
    entries = {key: item for side in sides for key, item in zip(side.keys, side.items, strict=True)}
    entries |= {key: each.value for key, each in call.keywords.items()}
    return mapping([*entries.values()], [*entries])


def unknown_method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value | None:
    """A method of an unknown object, where its name says enough."""
    value = receiver.value
    if name in operations.CHAINING and not call.everything:
        return value
    if name in ("values", "items") and not call.everything:
        item = paths.part_of(frame.paths, value, ("item", None))
        return sequence([item if name == "values" else sequence([UNKNOWN, item])], exact=False)
    if name == "update":
        _update_attributes(frame, call, receiver.register)
        for given in call.everything:
            frame.settle_moved(given)
            frame.settle([value] if any(leaf.anchors for leaf in leaves(given)) else [])
    if name in ("get", "pop") and call.values:
        item = paths.part_of(frame.paths, value, ("item", elements.key_of(call.values[0])))
        return doubted(item) if name == "get" else item
    return None


def _update_attributes(frame: Frame, call: Call, register: int | None) -> None:
    """`vars(holder).update(...)` and its kin assign attributes by computed names."""
    match op := frame.function.op(register):
        case ir.Attribute(name="__dict__"):
            holder = frame.registers[op.holder]
        case ir.Call() if op.arguments and frame.function.callee(op) == "vars":
            holder = frame.registers[op.arguments[0]]
        case _:
            return
    frame.note("assigned", holder._replace(items=(join_all(call.leaves),)))
