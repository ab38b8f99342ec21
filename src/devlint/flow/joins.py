"""Values that stand for several: either side of a branch, or the elements of a container."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from devlint.flow import values
from devlint.flow.values import MANY, PLAIN, UNKNOWN, Anchor, Data, Keys, Kind, Layer, Rank, Value
from devlint.knowledge import layers

_NAMED = {"object", "function", "class", "namespace", "library", "flag", "transform", "dataset"}
_new = tuple.__new__


def sequence(
    items: Sequence[Value], exact: bool = True, kind: Kind = "sequence", data: Data = None
) -> Value:
    if len(items) > (values.MAX_SET if exact else 1):
        if exact:
            values.widenings["sequence"] += 1
        items, exact = [join_all(items)], False
    depth = 1
    for item in items:
        if item.depth >= depth:
            depth = item.depth + 1
    if depth > values.MAX_DEPTH:
        values.widenings["depth"] += 1
        return UNKNOWN
    return _new(Value, (kind, *UNKNOWN[1:11], tuple(items), exact, depth, data, False))


def holding(value: Value, items: tuple[Value, ...]) -> Value:
    """The same closure, object or container with these in it, unless they are nested too deeply."""
    depth = 1 + max([item.depth for item in items], default=0)
    if depth > values.MAX_DEPTH:
        values.widenings["depth"] += 1
        return UNKNOWN
    return value._replace(items=items, depth=depth)


def mixture(items: Sequence[Value]) -> Value:
    """A list that holds all of these at once. CPU tensors stay apart from placed ones."""
    whole = sequence(items, exact=False)
    if not (whole.items and whole.items[0].cpu_origins):
        return whole
    sides = [i for i in items if i.cpu_origins], [i for i in items if i.follows_device]
    return whole._replace(items=tuple(map(join_all, sides))) if all(sides) else whole


def mapping(items: Sequence[Value], keys: Sequence[object] | None = None) -> Value:
    made = sequence(items, keys is not None, "mapping")
    return made._replace(data=Keys(tuple(keys))) if keys is not None and made.exact else made


def join_all(options: Sequence[Value]) -> Value:
    return reduce(join, options) if options else UNKNOWN


def join(a: Value, b: Value) -> Value:
    """A value that is either of two."""
    if a is b or a == b:
        return a
    if a.kind == "none" or b.kind == "none":
        other = b if a.kind == "none" else a
        return values.doubted(PLAIN if other.kind == "plain" else other)
    if a.is_container or b.is_container:
        return _join_containers(a, b)
    if a.kind == "transform" == b.kind:  # A list of steps converts if one of them does.
        return a if a.data else b
    kind, is_mixed = _joined_kind(a, b)
    anchors, doubtful = values.union(a.anchors, b.anchors), a.doubtful or b.doubtful or is_mixed
    if kind == "device":  # A choice between devices isn't hard-coded, or sure to be the CPU.
        is_fixed = a.origins and b.origins and not a.cpu_origins and not b.cpu_origins
        origins = values.union(a.origins, b.origins) if is_fixed else ()
        if a.on_cpu != b.on_cpu and is_mixed and all(each.basis == "held" for each in anchors):
            anchors = (Anchor("chosen"),)
        on_cpu, exact = a.on_cpu and b.on_cpu, a.exact and b.exact
        return Value(kind, anchors, origins, on_cpu=on_cpu, doubtful=doubtful, exact=exact)
    if is_mixed and kind == "tensor":  # What may be a number says nothing about the tensor.
        tensor, other = (a, b) if a.kind == "tensor" else (b, a)
        anchors = anchors if tensor.anchors or tensor.origins or other.evidence > 0 else ()
    if {a.kind, b.kind} == {"tensor", "array"}:  # What follows is written for one of the two.
        anchors = ()
    origins, moved = values.union(a.origins, b.origins), values.union(a.moved, b.moved)
    if origins and moved:  # A move on one side only is almost always guarded by the need for it.
        origins = tuple([origin for origin in origins if origin not in moved])
    same = a.kind == b.kind and a.data == b.data
    same_items = same and (kind == "module" or a.items == b.items)
    joined = (
        kind if same or kind not in _NAMED else "unknown",
        anchors,
        origins,
        a.rank if a.rank == b.rank else _joined_rank(a, b),
        a.dtype if a.dtype == b.dtype else None,
        values.union(a.marks, b.marks),
        moved,
        a.on_cpu or b.on_cpu,
        doubtful,
        a.ref if a.ref is b.ref else None,
        None if a.ref and a.ref is b.ref and a.alias is not b.alias else _joined_alias(a, b),
        a.items if same_items or (same and kind != "object") else (),
        same_items and a.exact and b.exact and len(a.items) == len(b.items),
        max(a.depth, b.depth),
        _joined_data(a, b, is_mixed and (kind == "tensor" or "array" in (a.kind, b.kind)), same),
        False,
    )
    return _new(Value, joined)


def _joined_kind(a: Value, b: Value) -> tuple[Kind, bool]:
    """The kind to go on with, and whether it holds on one side only."""
    if a.kind == b.kind:
        return a.kind, a.kind == "unknown" and (a.evidence > 0) != (b.evidence > 0)
    for one, other in ((a, b), (b, a)):
        if one.kind in ("tensor", "device") and other.kind in ("unknown", "plain"):
            return one.kind, one.kind == "device" or other.evidence < values.ARRAY_LIKE
    return "unknown", True


def _joined_data(a: Value, b: Value, is_mixed: bool, same: bool) -> Data:
    if same:
        return a.data
    if type(a.data) is Layer or type(b.data) is Layer:
        return _joined_layer(a.data, b.data)
    for tag in (values.PARAMETER, values.Tag.TAKES_CPU):
        if tag is a.data or tag is b.data:
            return tag
    return values.MIXED if is_mixed or values.MIXED is a.data or values.MIXED is b.data else None


def _joined_layer(a: Data, b: Data) -> Layer | None:
    known = [each for each in (a, b) if type(each) is Layer]
    for each in known:  # Whatever feeds the model has to suit the wrapper, which moves its inputs.
        if each.name in layers.PARALLEL:
            return each
    names = {each.name for each in known}
    if len(known) < 2 or not (len(names) == 1 or names == {"RNN", "GRU"}):
        return None
    first, second = known
    return first if a == b else Layer(first.name, None, first.has_weights and second.has_weights)


def _joined_alias(a: Value, b: Value) -> Anchor | None:
    return b.alias if not a.alias or (b.alias and b.alias.depth < a.alias.depth) else a.alias


def _joined_rank(a: Value, b: Value) -> Rank:
    if bool(a.cpu_origins) != bool(b.cpu_origins):
        return a.rank if a.cpu_origins else b.rank  # It matters for the CPU side alone.
    return min(a.rank, b.rank, MANY) if a.rank and b.rank else None


def _join_containers(a: Value, b: Value) -> Value:
    if a.kind != b.kind:
        # Say, one tensor or a tuple of them. Nothing is blamed for being on the CPU after that.
        parts = values.leaves(a) + values.leaves(b)
        marks = values.union((), [mark for part in parts for mark in part.marks])
        made = UNKNOWN
        if parts and all(part.follows_device for part in parts):
            evidence = min(values.LIKELY, *[max(part.evidence, values.UNSHOWN) for part in parts])
            anchors = values.union((), [anchor for part in parts for anchor in part.anchors])
            made = values.anchored(values.derive(anchors, evidence))
        return made._replace(marks=marks, doubtful=True, alias=_joined_alias(a, b))
    is_alike = a.data == b.data
    if a.exact and b.exact and len(a.items) == len(b.items) and (is_alike or a.kind == "sequence"):
        items, data = tuple(map(join, a.items, b.items)), a.data if is_alike else None
        made = a._replace(items=items, depth=max(a.depth, b.depth), data=data)
    elif a.kind == "mapping" and a.exact and b.exact:
        ours, theirs = (dict(zip(side.keys, side.items, strict=True)) for side in (a, b))
        keys = [*(ours | theirs)]
        both = {key: join(ours[key], theirs[key]) for key in keys if key in ours and key in theirs}
        either = {key: values.doubted(item) for key, item in (ours | theirs).items()} | both
        return values.doubted(mapping([*either.values()], keys))
    elif any(len(side.items) > 1 and not side.exact for side in (a, b)):
        made = mixture(a.items + b.items)
    else:
        made = sequence(a.items + b.items, False, a.kind)
    return values.doubted(made) if a.doubtful or b.doubtful else made
