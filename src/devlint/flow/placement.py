"""Where the result is, when values come together."""

from __future__ import annotations

from collections.abc import Sequence

from devlint.flow.values import ARRAY, ASSUMED, MANY, UNSHOWN, Anchor, Kind, Origin, Value, union

WITHOUT_DEVICE = frozenset({"plain", "none", "flag", "dtype", "library", "device", "tensor type"})


def is_placed(value: Value) -> bool:
    """Whether it is shown to be a tensor that follows a device."""
    return value.may_be_placed and value.follows_device and value.evidence > UNSHOWN


def follows_caller(value: Value) -> bool:
    return not value.origins and value.has_basis("input", "owner")


def broadcast_rank(values: Sequence[Value]) -> int | None:
    best, is_sure, is_open = 0, False, False
    for value in values:
        rank = value.rank
        if value.kind in WITHOUT_DEVICE:
            continue
        if rank is None:
            is_open = True
        elif rank:
            is_sure |= value.kind != "unknown" or bool(value.origins) or value.evidence > 0
            if best >= 0 and rank > 0:
                best = max(best, rank)
            else:  # One that is sure to have dimensions decides.
                best = MANY if best > 0 or rank > 0 else max(best or ASSUMED, rank)
    # An unproven parameter is taken to have dimensions only while nothing depends on it.
    if is_open:
        return (MANY if best > 0 else best) if is_sure else None
    return best


def combine(values: Sequence[Value], rank: int | None) -> Value:
    """A new value, on the device that these share."""
    kind: Kind = "unknown"
    is_plain = True
    for value in values:
        if value.kind == "array":
            kind = "array" if kind == "unknown" else kind
        elif value.kind != "unknown" and value.kind != "object":
            kind = "tensor"
        if value.origins or value.on_cpu or value.moved or not value.anchors:
            is_plain = False
    if kind == "array":
        others = [value for value in values if value.kind != "array"]
        is_scalar = not any(value.rank for value in values if value.kind == "array")
        if is_scalar and any(value.evidence > UNSHOWN for value in others):
            return combine(others, rank)  # `np.log(2) * x` leaves `x` what it is.
        return ARRAY._replace(rank=rank)
    # Arithmetic with numbers keeps a value's kind, so later uses are still evidence about it.
    ref = values[0].ref if len(values) == 1 and kind == "unknown" else None
    anchors: tuple[Anchor, ...] = ()
    if is_plain:
        for value in values:
            anchors = union(anchors, value.anchors) if anchors else value.anchors
        return Value(kind, anchors, (), rank, None, (), (), False, False, ref)
    if any(map(is_placed, values)):
        values = [value for value in values if value.follows_device]
        if any(follows_caller(value) and value.evidence > UNSHOWN for value in values):
            values = [value for value in values if not value.origins]
    elif held := [value for value in values if value.cpu_origins or value.on_cpu]:
        # With a 0-dim CPU tensor, an unknown operand may take the result to any device.
        if len(held) < len(values) and not any(value.rank for value in held):
            return Value(kind, rank=rank)
        values = [value for value in held if value.rank] or held
    elif not all(value.anchors for value in values):
        return Value(kind, rank=rank)
    origins: tuple[Origin, ...] = ()
    moved: tuple[Origin | Anchor, ...] = ()
    for value in values:
        anchors, origins = union(anchors, value.anchors), union(origins, value.origins)
        moved = union(moved, value.moved)
    on_cpu = any(value.on_cpu for value in values)
    return Value(kind, anchors, origins, rank, None, (), moved, on_cpu, False, ref)
