"""The parts of values: elements, attributes of unknown objects, and the children of layers."""

from __future__ import annotations

from typing import Any

from devlint.flow import values
from devlint.flow.joins import join_all
from devlint.flow.values import ASSUMED, GIVEN, MANY, NUMBER, PLAIN, UNKNOWN, Anchor, Origin, Value

Step = tuple[Any, ...]
# The steps that have been taken from each anchor, so that two reads of a path are one.
Paths = dict[tuple[Anchor, Step], Anchor]


def extend(paths: Paths, parent: Anchor, step: Step, basis: values.Basis | None = None) -> Anchor:
    """The anchor one step on. An item without a key never matches another."""
    made = paths.get((parent, step))
    if made is not None:
        return made
    if parent.function and parent.depth < values.MAX_DEPTH:
        made = Anchor(basis or parent.basis)
        made.function, made.parameter = parent.function, parent.parameter
        made.parent, made.step, made.depth = parent, step, parent.depth + 1
        if parent.model_input:
            made.model_input, made.is_batch = True, parent.is_batch
    else:
        values.widenings["path"] += bool(parent.function)
        made = values.derive((parent,))
        made.basis = basis or made.basis
    if parent.moved_whole or step[0] in ("new", "device", "named", "or"):
        made.peers, made.moved_whole = values.union((parent,), parent.peers[:4]), True
    if step[0] in ("item", "each"):
        made.wholes = (parent, *parent.wholes[:3])
    if step != ("item", None):
        paths[parent, step] = made
    return made


def part_of(paths: Paths, whole: Value, step: Step, rank: int | None = ASSUMED) -> Value:
    """An element or attribute of an unknown value."""
    if not whole.anchors:
        return whole.placed_like("unknown", rank)._replace(marks=whole.marks)
    parent = whole.ref
    if whole.alias and not whole.origins and len(whole.anchors) == 1 and step[0] != "view":
        parent = whole.alias if whole.anchors[0] is whole.alias else parent
    if parent and (parent is whole.alias or not parent.function) and step[0] != "view":
        made = values.anchored(extend(paths, parent, step), rank=GIVEN if rank == ASSUMED else rank)
    else:
        anchor = values.derive(whole.anchors)
        if step[0] != "attribute":
            anchor.wholes = values.union(whole.anchors, whole.anchors[0].wholes[:3])
        made = values.anchored(anchor, rank=rank)
    if whole.alias and not made.alias and step[0] != "view":
        path = extend(paths, whole.alias, step)
        made = made._replace(alias=path) if path.function else made
    if whole.origins or whole.marks or whole.moved or whole.on_cpu:
        made = made._replace(
            origins=whole.origins, marks=whole.marks, moved=whole.moved, on_cpu=whole.on_cpu
        )
    return made


def item_of(container: Value, key: object) -> Value:
    items = container.items
    if container.exact and container.kind == "mapping" and key is not None:
        return items[container.keys.index(key)] if key in container.keys else UNKNOWN
    if container.exact and type(key) is int and -len(items) <= key < len(items):
        return items[key]
    found = join_all(items)
    return found._replace(data=None) if found.kind == "plain" else found


def child(container: Value, key: object) -> Value:
    """An element of a `ModuleList` or the like, which is wherever its container is."""
    if not isinstance(container.data, values.Layer):
        return UNKNOWN
    found = item_of(container, key)
    if container.data.name.startswith("Parameter"):
        return container.placed_like()
    if found.kind != "module":
        return container.placed_like("module")
    return found.like(container)


def element(paths: Paths, whole: Value, at: tuple[Any, int]) -> Value:
    """The `x` of `for x in whole`. A loader's batch stays a loader until it is given an origin."""
    kind = whole.kind
    if kind == "sequence":
        return item_of(whole, None)
    if kind == "unknown":
        is_tensor = whole.evidence > values.LIKELY or any(o.role == "part" for o in whole.origins)
        return part_of(paths, whole, ("each", *at), None if is_tensor else ASSUMED)
    if kind == "loader":
        return whole._replace(exact=True)
    if kind == "module":
        return child(whole, None)
    if kind == "tensor":
        rank = whole.rank - 1 if whole.rank and whole.rank > 0 else None
        return whole.placed_like(rank=rank, dtype=whole.dtype)
    if kind == "array":
        return whole._replace(rank=None)
    return NUMBER if whole.rank == 1 else PLAIN if kind == "plain" else UNKNOWN


def batch_role(loader: Value) -> values.BatchRole:
    """Only torch's own collation is sure to make tensors of numbers and arrays."""
    return "assumed" if loader.alias or loader.data else "collated" if loader.doubtful else "loader"


def batch(loader: Value, origin: Origin) -> Value:
    return Value(origins=(origin,), rank=MANY, doubtful=loader.doubtful)
