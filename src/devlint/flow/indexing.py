"""Subscripts and iteration."""

from __future__ import annotations

import libcst as cst

from devlint.flow import meetings
from devlint.flow.facts import Cause, Operand
from devlint.flow.frame import Frame
from devlint.flow.library import layers, views
from devlint.flow.values import (
    MANY,
    NUMBER,
    PLAIN,
    UNKNOWN,
    Evidence,
    Kind,
    Value,
    element,
    part_of,
    sequence,
)

WHOLE_SLICE = Value(Kind.PLAIN, data=slice)
PARTIAL_SLICE = Value(Kind.PLAIN, data=range)


def key_of(value: Value) -> object:
    """The constant that a subscript uses as its key, or None."""
    is_constant = value.kind in (Kind.PLAIN, Kind.DEVICE) and type(value.data) in (int, str)
    return value.data if is_constant and not value.doubtful else None


def indices(frame: Frame, node: cst.Subscript) -> list[Operand]:
    found = []
    for item in node.slice:
        part = item.slice
        if isinstance(part, cst.Index):
            found.append(frame.operand(part.value))
        elif isinstance(part, cst.Slice):
            bounds = [frame.evaluate(b) for b in (part.lower, part.upper, part.step) if b]
            found.append(Operand(None, PARTIAL_SLICE if bounds else WHOLE_SLICE))
    return found


def single_index(frame: Frame, node: cst.Subscript) -> Value:
    """The value of a subscript's only index, which has been evaluated already."""
    part = node.slice[0].slice
    is_single = len(node.slice) == 1 and isinstance(part, cst.Index)
    return frame.values.get(getattr(part, "value", part), UNKNOWN) if is_single else UNKNOWN


def evaluate(frame: Frame, node: cst.Subscript) -> Value:
    holder = frame.operand(node.value)
    given = indices(frame, node)
    whole, first = holder.value, given[0].value
    is_slice = first.data in (slice, range)
    if whole.is_container:
        return _slice_of(whole, node) if is_slice else item_of(whole, key_of(first))
    if whole.kind is Kind.MODULE:
        return whole if is_slice else layers.child(whole, key_of(first))
    if whole.kind is Kind.PLAIN:
        return whole._replace(data=None) if is_slice else NUMBER if whole.rank == 1 else PLAIN
    if whole.kind is Kind.ARRAY:
        for index in given:
            if index.value.has_dimensions:
                meetings.require_cpu(frame, node, index, "NumPy")
        return whole._replace(rank=_rank_after(whole, given))
    if whole.kind not in (Kind.TENSOR, Kind.UNKNOWN):
        return UNKNOWN
    if len(given) > 1:
        whole.observe(Evidence.ARRAY_LIKE)
    placed = _check_indices(frame, node, holder, given)
    rank = _rank_after(whole, given)
    marks = views.after_subscript(frame, node, whole, [index.value for index in given])
    if whole.kind is Kind.TENSOR:
        return placed.placed_like(rank=rank)._replace(
            marks=marks, dtype=whole.dtype, doubtful=whole.doubtful, is_count=whole.is_count
        )
    key = key_of(first) if len(given) == 1 else None
    if type(key) is str or (key is not None and whole.evidence <= Evidence.LIKELY):
        rank = MANY
    return part_of(whole, key, is_element=True, rank=rank)._replace(marks=marks)


def item_of(container: Value, key: object) -> Value:
    items = container.items
    if container.exact and container.kind is Kind.MAPPING and key is not None:
        return items[container.data.index(key)] if key in container.data else UNKNOWN
    if container.exact and type(key) is int and -len(items) <= key < len(items):
        return items[key]
    return _any_element(container)


def _any_element(container: Value) -> Value:
    found = element(container)
    return found._replace(data=None) if found.kind is Kind.PLAIN else found


def _slice_of(container: Value, node: cst.Subscript) -> Value:
    part = node.slice[0].slice
    bounds = [getattr(part, name, None) for name in ("lower", "upper", "step")]
    if container.exact and all(b is None or isinstance(b, cst.Integer) for b in bounds):
        lower, upper, step = (None if b is None else b.evaluated_value for b in bounds)
        return sequence(container.items[lower : upper : step or None])
    return sequence(container.items, exact=False)


def _rank_after(whole: Value, given: list[Operand]) -> int | None:
    values = [index.value for index in given]
    keeps = [v for v in values if v.data in (slice, range) or v.kind is Kind.NONE or _is_array(v)]
    if whole.rank not in (None, MANY) and all(v.kind is Kind.PLAIN for v in values):
        dropped = [value for value in values if value not in keeps and value.data is not ...]
        if all(value.rank == 0 for value in dropped):
            return max((whole.rank or 0) - len(dropped), 0)
    if keeps or (whole.rank or 0) > len(values):
        return MANY
    return (
        MANY
        if whole.has_dimensions and any(v.data is ... for v in values) and whole.anchors
        else None
    )


def _is_array(index: Value) -> bool:
    """Whether it selects many elements, as a mask or a list of indices does."""
    return index.kind is Kind.SEQUENCE or (index.has_dimensions and index.evidence > Evidence.NONE)


def _check_indices(frame: Frame, node: cst.CSTNode, holder: Operand, given: list[Operand]) -> Value:
    """CPU indices suit any tensor, but indices on a GPU suit only a tensor on that GPU."""
    whole = holder.value
    placed = whole
    for index in given:
        value = index.value
        meetings.need_dtype(frame, node, value, "index")
        for origin in value.cpu_origins:
            origin.companions.append(whole)
        is_placed = value.follows_device and value.has_dimensions and not value.doubtful
        if is_placed and whole.cpu_origins:
            met = meetings.meet(frame, node, [holder, index])
            placed = met if value.evidence > Evidence.NONE else placed
    return placed


def store(
    frame: Frame, node: cst.Subscript, holder: Operand, given: list[Operand], value: Operand
) -> None:
    """`tensor[...] = value` copies across devices, unless the indices are tensors."""
    whole = holder.value
    meetings.write_in_place(frame, whole)
    for index in given:
        meetings.need_dtype(frame, node, index.value, "index")
        for origin in index.value.cpu_origins:
            origin.companions.append(whole)
    arrays = [index for index in given if _is_array(index.value)]
    if arrays and value.value.has_dimensions:
        # Only reading is known to refuse indices on a GPU, so here they aren't held against it.
        meetings.meet(frame, node, [holder], [value], target=holder)
    elif value.value.follows_device:
        for origin in whole.cpu_origins:
            origin.uses.append((frame.site(node), value))


def iterate(frame: Frame, node: cst.CSTNode, source: Operand) -> Operand:
    """One element of what is looped over."""
    whole = source.value
    if whole.kind is Kind.SEQUENCE:
        found = _any_element(whole)
        return Operand(None, _batches(frame, node, found))
    if whole.kind is Kind.LOADER:
        found = _batches(frame, node, whole._replace(data="batch"))
    elif whole.kind is Kind.MODULE:
        found = layers.child(whole, None)
    elif whole.kind is Kind.TENSOR:
        rank = None if whole.rank in (None, MANY, 0) else (whole.rank or 0) - 1
        found = whole.placed_like(rank=rank)._replace(dtype=whole.dtype)
    elif whole.kind is Kind.UNKNOWN:
        is_tensor = whole.evidence > Evidence.LIKELY or any(o.is_part for o in whole.origins)
        found = part_of(whole, None, is_element=True, rank=None if is_tensor else MANY)
    elif whole.kind is Kind.ARRAY:
        found = whole._replace(rank=None)
    else:
        found = NUMBER if whole.rank == 1 else PLAIN if whole.kind is Kind.PLAIN else UNKNOWN
    return Operand(None, found)


def lazy_element(frame: Frame, node: cst.CSTNode, source: Operand) -> Value:
    """An element for `enumerate` or `zip`. A batch gets its origin when the loop takes it."""
    if source.value.kind is Kind.LOADER:
        return source.value._replace(data="batch")
    if source.value.kind is Kind.SEQUENCE:
        return _any_element(source.value)
    return iterate(frame, node, source).value


def _batches(frame: Frame, node: cst.CSTNode, value: Value) -> Value:
    if value.is_container:
        return value._replace(items=tuple(_batches(frame, node, item) for item in value.items))
    if value.kind is not Kind.LOADER or value.data != "batch":
        return value
    origin = frame.origin(Cause.BATCH, node)
    origin.detail = "loader"
    return Value(origins=(origin,), rank=MANY, doubtful=value.doubtful)
