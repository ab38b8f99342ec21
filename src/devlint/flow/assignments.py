"""Binds values to names, attributes and elements, and applies operators."""

from __future__ import annotations

import libcst as cst

from devlint.flow import attributes, indexing, meetings
from devlint.flow.facts import Cause, Escape, Operand, Origin
from devlint.flow.frame import Frame
from devlint.flow.library import moves
from devlint.flow.values import (
    MANY,
    NUMBER,
    PLAIN,
    UNKNOWN,
    Evidence,
    Kind,
    Value,
    element,
    leaves,
    mapping,
    mixture,
    part_of,
    sequence,
    union,
)
from devlint.source.tree import dotted


def assign(frame: Frame, target: cst.BaseExpression, given: Operand) -> None:
    if isinstance(target, cst.Name):
        _forget_attributes(frame, target.value)
        frame.scope.set(target.value, _named_batch(frame, target, given.value))
    elif isinstance(target, cst.Tuple | cst.List):
        _unpack(frame, target, given)
    elif isinstance(target, cst.Attribute):
        attributes.store(frame, target, frame.evaluate(target.value), given.value)
    elif isinstance(target, cst.Subscript):
        _store_element(frame, target, given)


def update(frame: Frame, target: cst.BaseExpression | None, value: Value) -> None:
    """Record that the object which `target` names was changed in place."""
    if isinstance(target, cst.Name):
        owner: Frame | None = frame
        while owner and target.value not in owner.scope.values:
            owner = owner.enclosing
        (owner or frame).scope.set(target.value, value)
    elif isinstance(target, cst.Attribute):
        holder = frame.values.get(target.value, UNKNOWN)
        attributes.store(frame, target, holder, value, rebinds=False)
    elif isinstance(target, cst.Subscript):
        outer = frame.values.get(target.value, UNKNOWN)
        if outer.is_container:
            key = indexing.key_of(indexing.single_index(frame, target))
            update(frame, target.value, _with_element(outer, key, value))


def _forget_attributes(frame: Frame, name: str) -> None:
    for path in frame.paths.pop(name, ()):
        if path in frame.scope.values:
            frame.scope.set(path, None)


def _named_batch(frame: Frame, target: cst.Name, value: Value) -> Value:
    """Each variable that holds part of a batch gets its own origin, so that it can be moved."""
    if len(value.origins) != 1 or value.kind is not Kind.UNKNOWN or frame.statement is None:
        return value
    whole = value.origins[0]
    if whole.cause is not Cause.BATCH or whole.detail != "loader" or whole.site.frame is not frame:
        return value
    origin = frame.origin(Cause.BATCH, frame.statement, target.value, whole.source or whole)
    origin.detail, origin.parts = "loader", [whole, *whole.parts]
    return value._replace(origins=(origin,), data=origin)


def _unpack(frame: Frame, target: cst.Tuple | cst.List, given: Operand) -> None:
    value, count = given.value, len(target.elements)
    starred = any(isinstance(item, cst.StarredElement) for item in target.elements)
    for index, item in enumerate(target.elements):
        if (
            value.kind is Kind.SEQUENCE
            and value.exact
            and len(value.items) == count
            and not starred
        ):
            part = value.items[index]
        elif value.kind is Kind.SEQUENCE:
            part = UNKNOWN if value.exact and not starred else element(value)
        elif value.kind is Kind.UNKNOWN:
            part = part_of(value, None if starred else index, is_element=True)
        else:
            part = indexing.iterate(frame, item, given).value
        if isinstance(item, cst.StarredElement):
            part = sequence([part], exact=False)
        assign(frame, item.value, Operand(None, part))
        named = frame.scope.values.get(dotted(item.value) or "", UNKNOWN).data
        if value.kind is Kind.UNKNOWN and isinstance(named, Origin):
            named.is_part = True


def _store_element(frame: Frame, target: cst.Subscript, given: Operand) -> None:
    holder = frame.operand(target.value)
    indices = indexing.indices(frame, target)
    whole, value = holder.value, given.value
    is_batch = whole.kind is Kind.UNKNOWN and any(o.cause is Cause.BATCH for o in whole.origins)
    if whole.is_container or is_batch or (whole.kind is Kind.UNKNOWN and len(indices) == 1):
        meetings.settle(origin for leaf in leaves(value) for origin in leaf.moved)
    if whole.is_container:
        key = indexing.key_of(indices[0].value) if len(indices) == 1 else None
        update(frame, target.value, _with_element(whole, key, value))
    elif whole.kind is Kind.MODULE:
        meetings.settle(value.origins)
    elif whole.kind is Kind.ARRAY:
        for operand in (given, *indices):
            if operand.value.has_dimensions:
                meetings.require_cpu(frame, target, operand, "NumPy")
    elif is_batch:
        if value.anchors:
            meetings.settle(whole.origins)
    elif whole.evidence > Evidence.LIKELY:
        indexing.store(frame, target, holder, indices, given)
    else:
        meetings.escape(frame, target, value, Escape.PUT_AWAY)


def _with_element(container: Value, key: object, value: Value) -> Value:
    items = list(container.items)
    if container.exact and container.kind is Kind.MAPPING and key is not None:
        entries = {**dict(zip(container.data, items, strict=True)), key: value}
        return mapping([*entries.values()], [*entries])
    if container.exact and type(key) is int and -len(items) <= key < len(items):
        items[key] = value
        return sequence(items)
    return sequence([*items, value], False, container.kind)


def augment(frame: Frame, node: cst.AugAssign) -> None:
    left, right = frame.operand(node.target), frame.operand(node.value)
    if isinstance(node.target, cst.Subscript):
        meetings.written_by(node.target, frame.values[node.target.value])
    if left.value.is_container or left.value.evidence <= Evidence.NONE:
        result = operate(frame, node, left, right)
    else:
        meetings.write_in_place(frame, left.value)
        met = meetings.meet(frame, node, [left], [right], target=left)
        # It stays where it was, and so does its view of memory.
        result = left.value if left.value.origins or left.value.anchors else met
    is_tensor_part = isinstance(node.target, cst.Subscript) and not left.value.is_container
    if result is not left.value and not is_tensor_part:
        update(frame, node.target, result)


def operate(
    frame: Frame, node: cst.BinaryOperation | cst.AugAssign, left: Operand, right: Operand
) -> Value:
    a, b = left.value, right.value
    if a.is_container or b.is_container:
        return _operate_on_containers(node.operator, a, b)
    if a.kind is Kind.DEVICE or (type(a.data) is str and a.data.startswith("cuda:")):
        return moves.chosen_device()
    if a.kind is Kind.PLAIN and b.kind is Kind.PLAIN:
        return NUMBER if a.rank == b.rank == 0 else PLAIN
    for array, other in ((a, right), (b, left)):
        if array.kind is Kind.ARRAY:
            for origin in other.value.origins:
                origin.needs_cpu = True
    if isinstance(node.operator, cst.MatrixMultiply | cst.MatrixMultiplyAssign):
        a.observe(Evidence.LIKELY)
        b.observe(Evidence.LIKELY)
        return meetings.meet(frame, node, [left, right])._replace(rank=product_rank(a, b))
    result = meetings.meet(frame, node, lenient=[left, right])
    if a.dtype == b.dtype == "bool" and isinstance(node.operator, cst.BitAnd | cst.BitOr):
        result = result._replace(dtype="bool")
    plates = [mark for mark in union(a.marks, b.marks) if mark.cause is Cause.PLACED_PLATE]
    return result._replace(marks=tuple(plates)) if plates else result


def product_rank(a: Value, b: Value) -> int:
    return 0 if a.rank == b.rank == 1 else MANY


def _operate_on_containers(operator: cst.CSTNode, a: Value, b: Value) -> Value:
    container, other = (a, b) if a.is_container else (b, a)
    if isinstance(operator, cst.Multiply | cst.MultiplyAssign):
        return sequence(container.items, exact=False)
    if not isinstance(operator, cst.Add | cst.AddAssign) or container.kind is not Kind.SEQUENCE:
        return UNKNOWN
    if a.kind is b.kind:
        items = [*a.items, *b.items]
        return sequence(items) if a.exact and b.exact else mixture(items)
    return sequence([*container.items, NUMBER if other.kind is Kind.PLAIN else UNKNOWN], False)
