"""Changes that are made in place: to containers, tensors and modules."""

from __future__ import annotations

from devlint.flow.transfer import attributes, elements, meetings, symbols
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import LIKELY, UNKNOWN, Value, mapping, sequence
from devlint.ir.code import Op


def update(frame: Frame, register: int | None, value: Value) -> None:
    """Record that the object which a register holds was changed."""
    if register is None or register < 0:
        if register and frame.slots[~register]:
            frame.set(register, value)
        return
    op = frame.ops[register]
    if op[0] == "global":
        outer = symbols.enclosing(frame, op[1])
        if not outer and value.is_container:
            frame.note("put away", value)
        (outer or frame).set(outer.slot_of[op[1]] if outer else op[2], value)
    elif op[0] == "attribute":
        attributes.store(frame, frame.registers[op[1]], op[2], op[3], value, rebinds=False)
    elif op[0] == "item" and frame.registers[op[1]].is_container:
        update(frame, op[1], _with_element(frame, op[1], op[2], value))


def store_item(frame: Frame, op: Op) -> Value:
    _, register, indices, given = op
    whole, value = frame.registers[register], frame.registers[given]
    is_unknown = whole.kind == "unknown"
    is_batch = is_unknown and any(origin.cause == "batch" for origin in whole.origins)
    if whole.is_container or is_batch or (is_unknown and len(indices) == 1):
        frame.settle_moved(value)
    if whole.is_container:
        update(frame, register, _with_element(frame, register, indices, value))
    elif whole.kind == "module":
        frame.settle([value])
    elif whole.kind == "array":
        keys = [frame.registers[index] for index in indices]
        is_part = value.rank == 2 or any(k.data is ... or elements.is_slice(k) for k in keys)
        elements.require_cpu_indices(frame, (given, *indices) if is_part else indices)
    elif is_batch:
        frame.settle([whole] if value.anchors else [])
    elif whole.evidence > LIKELY:
        elements.store_in_tensor(frame, frame.operand(register), indices, frame.operand(given))
    else:
        frame.note("put away", value)
        if whole.alias:
            frame.note("written", whole)
    return UNKNOWN


def _with_element(frame: Frame, register: int, indices: tuple[int, ...], value: Value) -> Value:
    container = frame.registers[register]
    key = elements.key_of(frame.registers[indices[0]]) if len(indices) == 1 else None
    items = list(container.items)
    if container.exact and container.kind == "mapping" and key is not None:
        entries = {**dict(zip(container.data, items, strict=True)), key: value}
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
