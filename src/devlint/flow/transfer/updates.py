"""Changes that are made in place: to containers, tensors and modules."""

from __future__ import annotations

from devlint import ir
from devlint.flow.joins import mapping, sequence
from devlint.flow.transfer import attributes, elements, meetings, symbols
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import LIKELY, UNKNOWN, Value, leaves


def update(frame: Frame, register: int | None, value: Value) -> None:
    """Record that the object which a register holds was changed."""
    if register is None or register < 0:
        if register and frame.slots[~register]:
            frame.set(register, value)
        return
    op = frame.ops[register]
    if isinstance(op, ir.Global):
        outer = symbols.enclosing(frame, op.name)
        if not outer and value.is_container:
            frame.note("put away", value)
        (outer or frame).set(outer.slot_of[op.name] if outer else op.slot, value)
    elif isinstance(op, ir.Attribute):
        attributes.store(frame, frame.registers[op.holder], op.name, op.slot, value, rebinds=False)
    elif isinstance(op, ir.Item) and frame.registers[op.holder].is_container:
        update(frame, op.holder, _with_element(frame, op.holder, op.indices, value))


def store_item(frame: Frame, op: ir.StoreItem) -> Value:
    register, indices, given = op.holder, op.indices, op.value
    whole, value = frame.registers[register], frame.registers[given]
    if attributes.add_layer(frame, register, value):
        return UNKNOWN
    is_unknown = whole.kind == "unknown"
    is_batch = is_unknown and any(origin.cause == "batch" for origin in whole.origins)
    if whole.is_container or is_batch or (is_unknown and len(indices) == 1):
        frame.settle_moved(value)
    if whole.is_container and not whole.exact and _is_rewritten(frame, op):
        update(frame, register, sequence([value], False, whole.kind))
    elif whole.is_container:
        update(frame, register, _with_element(frame, register, indices, value))
    elif whole.kind == "module":
        frame.settle([value])
    elif whole.kind == "array":
        keys = [frame.registers[index] for index in indices]
        is_part = value.rank == 2 or any(k.data is ... or elements.is_slice(k) for k in keys)
        elements.require_cpu_indices(frame, indices)
        if is_part and value.rank:
            meetings.require_cpu(frame, frame.operand(given), "NumPy")
    elif is_batch:
        frame.settle([whole] if value.anchors or value.moved else [])
    elif whole.evidence > LIKELY:
        elements.store_in_tensor(frame, frame.operand(register), indices, frame.operand(given))
    else:
        frame.note("put away", value)
        frame.settle(leaf for leaf in leaves(value) if leaf.kind == "module")
        if whole.alias:
            frame.note("written", whole)
            frame.settle([whole] if value.moved and not value.on_cpu else [])
        is_variable = register < 0 or isinstance(frame.ops[register], ir.Global)
        if is_unknown and value.kind == "array" and is_variable and not whole.origins:
            update(frame, register, UNKNOWN)  # Its other entries may be arrays too.
    return UNKNOWN


def _is_rewritten(frame: Frame, store: ir.StoreItem) -> bool:
    """Whether it is `items[i] = f(items[i])`, which is done to each element in turn."""
    parts = map(frame.function.op, frame.function.subtree(store.value))
    is_variable = any(frame.function.path(each) for each in store.indices)
    return is_variable and ir.Item(store.holder, store.indices) in parts


def _with_element(frame: Frame, register: int, indices: tuple[int, ...], value: Value) -> Value:
    container = frame.registers[register]
    key = elements.key_of(frame.registers[indices[0]]) if len(indices) == 1 else None
    items = list(container.items)
    if container.exact and container.kind == "mapping" and key is not None:
        entries = {**dict(zip(container.keys, items, strict=True)), key: value}
        return mapping([*entries.values()], [*entries])
    if container.exact and type(key) is int and -len(items) <= key < len(items):
        items[key] = value
        return sequence(items)
    return sequence([*items, value], False, container.kind)


def add_in_place(frame: Frame, target: int, given: int) -> Value:
    """`tensor += value`. It stays where it was, and so does its view of memory."""
    left = frame.operand(target)
    frame.note("written", left.value)
    met = meetings.meet(frame, [left], [frame.operand(given)], "written")
    return left.value if left.value.origins or left.value.anchors else met
