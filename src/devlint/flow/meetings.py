"""What happens when values come together, must be on the CPU, or leave our sight."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import libcst as cst

from devlint.flow.facts import Cause, Conflict, CpuOnlyUse, Escape, Operand, Origin
from devlint.flow.frame import Frame, Phase
from devlint.flow.values import MANY, Basis, Evidence, Kind, Value, leaves, union
from devlint.source.tree import code_of

_WITHOUT_DEVICE = (Kind.PLAIN, Kind.NONE, Kind.FLAG, Kind.DTYPE, Kind.LIBRARY, Kind.DEVICE)


def flatten(frame: Frame, operands: Iterable[Operand]) -> Iterator[Operand]:
    """The values inside containers, each with its own node where the source spells it out."""
    for node, value in operands:
        if not value.is_container:
            yield Operand(node, value)
        elif isinstance(node, cst.Tuple | cst.List):
            for item in node.elements:
                if item.value in frame.values:
                    yield from flatten(frame, [Operand(item.value, frame.values[item.value])])
        else:
            yield from (Operand(None, leaf) for leaf in leaves(value))


def meet(
    frame: Frame,
    node: cst.CSTNode,
    strict: Sequence[Operand] = (),
    lenient: Sequence[Operand] = (),
    target: Operand | None = None,
    opaque: bool = False,
) -> Value:
    """Record that these must share a device, and return a value that is on it.

    `lenient` operands may be 0-dim CPU tensors. `target`, a `strict` one, is changed in place.
    """
    operands = [o for o in (*strict, *lenient) if o.value.kind not in _WITHOUT_DEVICE]
    rank = _broadcast_rank([operand.value for operand in (*strict, *lenient)])
    if not operands:
        return Value(Kind.PLAIN, rank=rank)
    devices = [operand for operand in operands if operand.value.follows_device]
    proven = [operand for operand in devices if operand.value.evidence > Evidence.NONE]
    for operand in operands:
        for mark in operand.value.marks:
            if mark.cause is Cause.PLACED_PLATE and any(other is not operand for other in proven):
                mark.uses.append((frame.site(node), None))
    if any(operand.value.origins for operand in operands):
        for operand in operands:
            is_excused = not operand.value.has_dimensions and not any(o is operand for o in strict)
            others = [other for other in operands if other is not operand]
            _judge(frame, node, operand, others, is_excused, operand is target, opaque)
    return _combined([operand.value for operand in operands], bool(proven), rank)


def _judge(
    frame: Frame,
    node: cst.CSTNode,
    operand: Operand,
    others: list[Operand],
    is_excused: bool,
    in_place: bool,
    opaque: bool,
) -> None:
    devices = [other for other in others if other.value.follows_device]
    for origin in operand.value.origins:
        if origin.cause.is_cpu:
            origin.companions += [
                other.value
                for other in others
                if other not in devices and other.value.origins != operand.value.origins
            ]
            against = [] if is_excused else devices
            if not is_excused and any(_is_unplaced(other.value) for other in others):
                origin.escapes.append((Escape.COMBINED, frame.site(node)))
        else:
            against = [other for other in devices if _follows_caller(other.value)]
        if against and _can_happen(frame, origin):
            origin.conflicts.append(Conflict(frame.site(node), operand, against, in_place, opaque))
            # An index may be a number or a list, and a layer's input a packed sequence.
            is_arithmetic = all(other.value.kind is not Kind.MODULE for other in against)
            if is_arithmetic and not opaque and not isinstance(node, cst.Subscript):
                for other in against:
                    other.value.presume_tensor()


def _is_unplaced(value: Value) -> bool:
    """Whether it may be a tensor on a GPU, though nothing shows that."""
    return value.kind is Kind.TENSOR and not (value.anchors or value.origins or value.on_cpu)


def _follows_caller(value: Value) -> bool:
    return not value.origins and any(anchor.basis is not Basis.CHOSEN for anchor in value.anchors)


def _can_happen(frame: Frame, origin: Origin) -> bool:
    if frame.catches_errors or frame.phase is Phase.DATA:
        return False
    if origin.cause.is_cpu and frame.without_gpu:
        return False
    return not any(
        then.holds != now.holds and then.test is not now.test and then.test.deep_equals(now.test)
        for then in origin.site.guards
        for now in frame.guards
    )


def _broadcast_rank(values: list[Value]) -> int | None:
    ranks = [value.rank for value in values if value.kind is not Kind.PLAIN]
    exact = [rank for rank in ranks if rank is not None and rank != MANY]
    if len(exact) == len(ranks):
        return max(exact, default=0)
    # An unproven parameter is taken to have dimensions only while nothing depends on it.
    sure = (value for value in values if value.evidence > Evidence.NONE or value.origins)
    if any(value.has_dimensions for value in sure):
        return MANY
    return MANY if all(rank == MANY for rank in ranks) else None


def _combined(values: list[Value], on_device: bool, rank: int | None) -> Value:
    kinds, is_alone = {value.kind for value in values}, len(values) == 1
    kind = Kind.TENSOR if kinds - {Kind.UNKNOWN, Kind.ARRAY, Kind.OBJECT} else Kind.UNKNOWN
    if kind is Kind.UNKNOWN and Kind.ARRAY in kinds:
        return Value(Kind.ARRAY, rank=MANY)
    if on_device:
        values = [v for v in values if v.follows_device]
        if any(_follows_caller(v) and v.evidence > Evidence.NONE for v in values):
            values = [value for value in values if not value.origins]
    elif held := [v for v in values if v.cpu_origins or v.on_cpu]:
        # With a 0-dim CPU tensor, an unknown operand may take the result to any device.
        if len(held) < len(values) and not any(value.has_dimensions for value in held):
            return Value(kind, rank=rank)
        values = [value for value in held if value.has_dimensions] or held
    elif not all(value.anchors for value in values):
        return Value(kind, rank=rank)
    # Arithmetic with numbers keeps a value's kind, so later uses are still evidence about it.
    made = Value(kind, rank=rank, ref=values[0].ref if is_alone and kind is Kind.UNKNOWN else None)
    for value in values:
        made = made._replace(
            anchors=union(made.anchors, value.anchors),
            origins=union(made.origins, value.origins),
            moved=union(made.moved, value.moved),
            on_cpu=made.on_cpu or value.on_cpu,
        )
    return made


def require_cpu(
    frame: Frame, node: cst.CSTNode, operand: Operand, consumer: str, explicit: bool = False
) -> None:
    """Record that `node` accepts this operand only on the CPU."""
    value = operand.value
    for origin in value.origins:
        origin.needs_cpu = True
    if not value.follows_device or frame.without_gpu or frame.catches_errors:
        return
    if frame.phase in (Phase.DATA, Phase.BUILDING):
        return
    if not explicit and any(
        each.holds and "ndarray" in code_of(each.test) for each in frame.guards
    ):
        return  # This branch is for arrays.
    if any(anchor.parameters for anchor in value.anchors):
        frame.root.needs_cpu_input = True
    site = frame.site(node)
    while not site.frame.is_checked:
        # The use is in an imported file, so it is reported at the argument that leads there.
        call, caller = site.frame.call, site.frame.caller
        lineage = {peer for anchor in value.anchors for peer in anchor.lineage()}
        given = [o for o in call.operands if lineage & {*o.value.anchors}] if call else []
        if not given or caller is None:
            return
        site, operand = caller, given[0]
    use = CpuOnlyUse(site, operand, consumer, explicit, site.node is not node)
    frame.analysis.facts.cpu_only_uses.setdefault(site.node, []).append(use)


def escape(frame: Frame, node: cst.CSTNode, value: Value, how: Escape) -> None:
    for leaf in leaves(value):
        for origin in (*leaf.origins, *leaf.marks):
            if leaf.rank != 0 or origin.uses or not origin.cause.is_cpu:
                origin.escapes.append((how, frame.site(node)))
            else:
                origin.companions.append(Value())


def escape_all(frame: Frame, node: cst.CSTNode, operands: Iterable[Operand]) -> None:
    for operand in operands:
        escape(frame, node, operand.value, Escape.PASSED)


def hand_over(frame: Frame, node: cst.CSTNode, operands: Iterable[Operand]) -> None:
    """Give values to code that we can't see, which may move modules and containers in place."""
    for operand in operands:
        escape(frame, node, operand.value, Escape.PASSED)
        for leaf in leaves(operand.value):
            if leaf.kind is Kind.MODULE or operand.value.kind is Kind.MAPPING:
                settle(leaf.origins)


def settle(origins: Iterable[Origin]) -> None:
    """Note that these have been moved or registered in place, out of reach of the data flow."""
    for origin in origins:
        if origin.cause is Cause.EARLY_DEVICE:
            (origin.source or origin).settled = True
        elif origin.cause.is_cpu or origin.cause is Cause.PLACED_ATTRIBUTE:
            origin.settled = True


def need_dtype(frame: Frame, node: cst.CSTNode, value: Value, family: str) -> None:
    for mark in value.marks:
        if mark.cause is Cause.TYPE_AS:
            mark.uses.append((frame.site(node), family))


def written_by(node: cst.CSTNode, value: Value) -> None:
    """Note that the operation at `node` changes this operand, so a moved copy won't do."""
    for origin in value.origins:
        for conflict in origin.conflicts[-4:]:
            conflict.in_place |= conflict.site.node is node and conflict.operand.value is value


def write_in_place(frame: Frame, value: Value) -> None:
    frame.writes.append(frame.scope.tick)
    for origin in (*value.origins, *value.marks):
        origin.written = True
