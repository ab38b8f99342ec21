"""Subscripts, iteration and unpacking."""

from __future__ import annotations

from collections.abc import Sequence

from devlint import ir
from devlint.flow import paths, values
from devlint.flow.joins import join_all, sequence
from devlint.flow.substitution import named_batch
from devlint.flow.transfer import devices, guesses, meetings, symbols, views
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import ARRAY_LIKE, ASSUMED, LIKELY, MANY, UNKNOWN, UNSHOWN, Operand, Value
from devlint.knowledge import libraries


def key_of(value: Value) -> object:
    """The constant that a subscript uses as its key, or None."""
    is_constant = value.kind in ("plain", "device") and type(value.data) in (int, str)
    return value.data if is_constant and not value.doubtful else None


def is_slice(value: Value) -> bool:
    return type(value.data) is tuple and value.kind == "plain"


def evaluate(frame: Frame, op: ir.Item) -> Value:
    registers = frame.registers
    whole, given = registers[op.holder], [registers[index] for index in op.indices]
    kind, first = whole.kind, given[0]
    if kind == "plain":
        item = values.NUMBER if whole.rank == 1 else values.PLAIN
        return whole._replace(data=None) if is_slice(first) else item
    if whole.is_container:
        if not is_slice(first):
            return paths.item_of(whole, key_of(first))
        if whole.exact and type(first.data) is tuple and first.data and first.data[2] != 0:
            return sequence(whole.items[slice(*first.data)])
        return sequence(whole.items, exact=False)
    if kind == "module":
        return whole if is_slice(first) else paths.child(whole, key_of(first))
    if kind == "library" and whole.text.endswith(".__dict__"):
        return symbols.library(whole.text.removesuffix("__dict__") + libraries.ANY)
    if kind == "dataset" and frame.makes_cpu_tensors and not is_slice(first):
        return sequence([Value("tensor", origins=(frame.origin("factory"),), rank=3), UNKNOWN])
    if kind == "array":
        require_cpu_indices(frame, op.indices)
        return whole._replace(rank=_rank_after(whole, given))
    if kind != "tensor" and kind != "unknown":
        return UNKNOWN
    if len(given) > 1:
        whole.observe(ARRAY_LIKE)
    placed, rank = _check_indices(frame, op.holder, op.indices), _rank_after(whole, given)
    marks = views.after_subscript(frame, whole, given)
    if kind == "tensor":
        made = placed.placed_like(rank=rank, dtype=whole.dtype)
        if marks or whole.doubtful or whole.is_count:
            made = made._replace(marks=marks, doubtful=whole.doubtful, is_count=whole.is_count)
        return values.made_from(made, whole)
    key = key_of(first) if len(given) == 1 else None
    if type(key) is str or (key is not None and whole.evidence <= LIKELY):
        rank = ASSUMED
    is_view = len(given) > 1 or is_slice(first) or first.kind == "none" or _is_array(first)
    made = paths.part_of(frame.paths, whole, ("view",) if is_view else ("item", key), rank)
    if type(key) is str and not made.origins:
        made = guesses.sibling(frame, devices.if_named(frame, key, 0, made))
    return made if marks == made.marks else made._replace(marks=marks)


def require_cpu_indices(frame: Frame, indices: Sequence[int]) -> None:
    for index in indices:
        value = frame.registers[index]  # One element serves as a number, wherever it is.
        if value.rank and (value.rank >= MANY or value.dtype == "bool"):
            meetings.require_cpu(frame, frame.operand(index), "NumPy")


def _rank_after(whole: Value, given: list[Value]) -> int | None:
    keeps = [v for v in given if is_slice(v) or v.kind in ("none", "sequence") or _is_array(v)]
    rank = whole.rank or 0
    if whole.rank is not None and rank >= 0 and all(value.kind == "plain" for value in given):
        dropped = [value for value in given if value not in keeps and value.data is not ...]
        if all(value.rank == 0 for value in dropped):
            return max(rank - len(dropped), 0)
    if keeps or rank > len(given):
        return MANY
    return ASSUMED if rank and whole.anchors and any(v.data is ... for v in given) else None


def _is_array(index: Value) -> bool:
    """Whether it selects many elements, as a mask or a list of indices does."""
    if index.kind == "sequence":
        return not all(item.kind == "plain" for item in index.items) or index.exact
    is_shown = index.evidence > UNSHOWN or index.dtype == "bool"
    return index.kind != "plain" and bool(index.rank) and is_shown


def _note_index(frame: Frame, index: Value, whole: Value) -> None:
    meetings.need_dtype(frame, index, "index")
    if index.origins or index.alias:
        frame.note("beside", index, whole)


def _check_indices(frame: Frame, register: int, indices: Sequence[int]) -> Value:
    """CPU indices suit any tensor, but indices on a GPU suit only a tensor on that GPU."""
    placed = whole = frame.registers[register]
    for index in indices:
        value = frame.registers[index]
        if value.kind == "tensor" or value.kind == "unknown":
            _note_index(frame, value, whole)
            if value.follows_device and value.rank and not value.doubtful:
                if whole.cpu_origins or (whole.anchors and not whole.origins):
                    operands = [frame.operand(register), frame.operand(index)]
                    met = meetings.meet(frame, operands, (), "index")
                    placed = met if whole.origins and value.evidence > UNSHOWN else placed
    return placed


def store_in_tensor(frame: Frame, holder: Operand, indices: Sequence[int], given: Operand) -> None:
    """`tensor[...] = value` copies across devices, unless the indices are tensors."""
    whole, keys = holder.value, [frame.registers[index] for index in indices]
    frame.note("written", whole)
    for index in keys:
        _note_index(frame, index, whole)
    origins = given.value.origins  # One element is read as a number, whatever its rank.
    is_single = origins and all(origin.role == "single" for origin in origins)
    if given.value.rank and not is_single and any(map(_is_array, keys)):
        # Only reading refuses indices on a GPU.
        meetings.meet(frame, [holder], [given], "written")
    elif given.value.follows_device and whole.origins:
        is_logged = ir.method(frame.function.op(given.register)) == "detach"
        if not is_logged:
            frame.note("filled", whole, given.value)


def element(frame: Frame, whole: Value) -> Value:
    return paths.element(frame.paths, whole, (frame.function, frame.at))


def next_of(frame: Frame, whole: Value) -> Value:
    """The result of `next(iter(whole))`. This is where a loader's batch gets its origin."""

    def take(value: Value) -> Value:
        if value.kind != "loader" or not value.exact:
            return value
        return guesses.new_batch(frame, value, paths.batch_role(value), value.alias)

    found = element(frame, whole)
    if found.kind == "unknown" and whole.data is not values.Tag.PLACED_LOADER:
        return guesses.batch(frame, found)
    return values.map_leaves(found, take) if found.items or found.kind == "loader" else found


def iterate(frame: Frame, op: ir.Iterate) -> Value:
    return next_of(frame, frame.registers[op.source])


def unpack(frame: Frame, op: ir.Unpack) -> Value:
    register, index, star = op.source, op.index, op.star
    whole = frame.registers[register]
    if whole.kind == "sequence":
        if star is None and whole.exact:
            part = whole.items[index] if len(whole.items) == op.count else UNKNOWN
            is_looped = isinstance(frame.function.op(register), ir.Iterate)  # As by `enumerate`.
            return guesses.batch(frame, part) if is_looped else part
        part = join_all(whole.items)
    elif whole.kind == "unknown":
        part = paths.part_of(frame.paths, whole, ("item", index if star is None else None))
        part = guesses.sibling(frame, part)
    else:
        part = next_of(frame, whole)
    return sequence([part], exact=False) if index == star else part


def bind(frame: Frame, op: ir.Bind) -> Value:
    slot, register = op.slot, op.value
    value = frame.registers[register]
    if value.kind == "unknown" and register >= 0 and (value.origins or value.alias):
        source = frame.ops[register]
        is_part = isinstance(source, ir.Unpack) and frame.registers[source.source].kind == "unknown"
        if len(value.origins) == 1:
            before = value.origins[0]
            value = named_batch(value, frame.function, frame.at, frame.slots[~slot], is_part)
            if value.origins[0] != before:
                frame.summary.origins[value.origins[0]] = frame.context.tests
                frame.summary.parts[value.origins[0]] = (before,)
        elif (path := value.path) and path.wholes and path.function is frame.function:
            path.variable = path.variable or (frame.at, frame.slots[~slot], is_part)
    if value.kind == "unknown" and not value.alias:
        value = guesses.loader(frame, frame.slots[~slot], value) or value
    if value.origins and (frame.slots[~slot], "=") in frame.function.code.changes:
        frame.note("put away", value)  # Into a global, or a variable of the function around it.
    frame.bind(slot, value)
    return value
