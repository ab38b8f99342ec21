"""Python's built-in functions, and the methods of lists and dicts."""

from __future__ import annotations

from devlint.flow import assignments, indexing, meetings
from devlint.flow.conditions import constant
from devlint.flow.facts import Operand
from devlint.flow.frame import Call, Frame
from devlint.flow.values import (
    NONE,
    NUMBER,
    PLAIN,
    UNKNOWN,
    Evidence,
    Kind,
    Value,
    element,
    join_all,
    leaves,
    mapping,
    mixture,
    sequence,
)
from devlint.knowledge import words

_NUMBERS = words("len int float bool round isinstance hasattr callable any all")
_SAME_ELEMENTS = words("list tuple reversed sorted iter set")


def function(frame: Frame, call: Call, name: str) -> Value | None:
    first = call.value(0)
    if name == "isinstance" and call.value(1).data == "torch.Tensor":
        needed = Evidence.ARRAY_LIKE if frame.call and first.follows_device else Evidence.TENSOR
        is_given = frame.call is not None or first.ref is None
        is_tensor = first.evidence >= needed and first.kind is not Kind.MODULE
        if is_given and is_tensor and not (first.doubtful and frame.call is None):
            return constant(True)
    if name in _NUMBERS:
        return NUMBER
    if name in ("print", "repr", "type", "id", "format"):
        return UNKNOWN
    if name == "str":
        return first if first.kind is Kind.DEVICE else PLAIN
    if name == "range":
        for operand in call.positional:
            operand.value.observe(Evidence.REFUTED)
        return sequence([NUMBER], exact=False)
    if name in _SAME_ELEMENTS:
        if not call.operands:
            return sequence([])
        if first.kind is Kind.PLAIN or (first.kind is Kind.SEQUENCE and name in ("list", "tuple")):
            return first
        return sequence([_element(frame, call, call.operands[0])], exact=False)
    if name == "next" and call.positional:
        return indexing.iterate(frame, call.node, call.positional[0]).value
    if name in ("enumerate", "zip") and call.positional and not call.starred:
        parts = [_element(frame, call, operand) for operand in call.positional]
        return sequence([sequence([NUMBER, parts[0]] if name == "enumerate" else parts)], False)
    if name == "dict" and not call.positional and not call.starred and not call.double_starred:
        return mapping([operand.value for operand in call.keywords.values()], [*call.keywords])
    if name in ("sum", "abs", "min", "max") and call.positional:
        parts = [leaf for operand in call.positional for leaf in leaves(operand.value)]
        if all(part.kind is Kind.PLAIN for part in parts):
            return NUMBER
        is_same = name == "abs" or (name == "sum" and first.kind is Kind.SEQUENCE)
        found = join_all(parts[:1])
        return found._replace(ref=None, marks=()) if is_same else UNKNOWN
    if name == "getattr" and first.kind is Kind.LIBRARY and type(call.value(1).data) is str:
        return first._replace(data=f"{first.data}.{call.value(1).data}")
    if name == "setattr":
        meetings.settle(
            origin for leaf in leaves(call.value(2)) for origin in (*leaf.origins, *leaf.moved)
        )
    return None


def _element(frame: Frame, call: Call, operand: Operand) -> Value:
    return indexing.lazy_element(frame, call.node, operand)


def container_method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value:
    container = receiver.value
    if name in ("append", "insert", "add", "extend", "update", "setdefault") and call.operands:
        given = call.operands[-1]
        added = given.value
        if name == "extend":
            added = _element(frame, call, given)
        elif name == "update" and not call.keywords:
            added = element(added) if added.is_container else UNKNOWN
        items, kind = [*container.items, added], container.kind
        grown = mixture(items) if kind is Kind.SEQUENCE else sequence(items, False, kind)
        assignments.update(frame, receiver.node, grown)
        return UNKNOWN if name == "setdefault" else NONE
    if name == "values":
        return sequence(container.items, exact=False)
    if name == "items":
        return sequence([sequence([UNKNOWN, element(container)])], exact=False)
    if name in ("pop", "get"):
        key = indexing.key_of(call.value(0))
        found = indexing.item_of(container, key)
        if name == "pop" and container.exact:
            assignments.update(
                frame, receiver.node, sequence(container.items, False, container.kind)
            )
        return found._replace(doubtful=True) if name == "get" else found
    return container if name == "copy" else UNKNOWN
