"""Why reading a device from some expression may fail, or give another device than it should."""

from __future__ import annotations

from devlint.flow.values import ARRAY_LIKE, Value
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.scenes import Point
from devlint.flow.verdicts.tracing import Conflict
from devlint.knowledge import ecosystem

OWNER = "owner"  # Stands for every method's `self`.
_SCRIPTED = "the project uses TorchScript, which can't compile {}"


def lineage(*values: Value) -> set[object]:
    """The anchors that are on the same device as these."""
    found: set[object] = set()
    for anchor in (anchor for value in values for anchor in value.anchors):
        is_placed = anchor.basis in ("chosen", "owner") or anchor.peers or not anchor.function
        if is_placed or anchor.shown > 0:
            wholes = [w for w in anchor.wholes if w.moved_whole or w.evidence >= ARRAY_LIKE]
            for each in (anchor, *anchor.peers, *anchor.sources, *wholes):
                found.add(OWNER if each.basis == "owner" and each.function else each)
    return found


def of_variable(case: Case, point: Point, name: str, is_met: bool = False) -> str:
    """The doubt about a variable or path that holds a device or a tensor."""
    slot = point.slot(name)
    while not slot and (home := _where_made(point)):
        point, slot = home, home.slot(name)
        if slot and _is_rebound(point, slot):
            return f"`{name}` may have changed by the time that the closure runs"
    if not slot:
        is_global = "." not in name
        return if_scripted(case, point, f"the global `{name}`") if is_global else ""
    blocks = point.function.order.blocks(point.at)
    if any(block.kind == "generator" for block in blocks) and _is_rebound(point, slot):
        return f"`{name}` may have changed by the time that the generator runs"
    value = point.scene.summary.value(slot, point.at)
    if value.kind == "device":
        return f"`{name}` may be None or unbound" if value.doubtful else ""
    return of_tensor(case, point, name, value, is_met)


def _where_made(point: Point) -> Point | None:
    """Where the closure that a point is in was defined."""
    function = point.function
    for scene in (each.scene for each in point.stack()):
        if function.code.parent and scene.function.key == (function.key[0], function.code.parent):
            return Point(scene, scene.function.code.ops.index(("closure", function.index)))
    return None


def _is_rebound(point: Point, slot: int) -> bool:
    """Whether the variable may be bound again after this point."""
    function = point.function
    loops = [block.start for block in function.order.blocks(point.at) if block.kind == "loop"]
    return any(op[:2] == ("bind", slot) for op in function.code.ops[min([point.at, *loops]) :])


def of_tensor(case: Case, point: Point, code: str, value: Value, is_met: bool = False) -> str:
    """`value` is in the terms of the point's own function."""
    if not case.proofs.is_tensor(point.scene.summary, point.at, value, ARRAY_LIKE, is_met):
        return f"`{code}` may not be a tensor here"
    if value.ref and any(each.rank == 0 for each in case.evidence.given(value.ref)):
        return f"a caller gives a scalar for `{code}`, which may be on the CPU"
    return of_attribute(case, point, code)


def of_attribute(case: Case, point: Point, code: str) -> str:
    """Whether other code gives the object's attribute something else."""
    function, (first, *rest) = point.function.outermost, code.partition("[")[0].split(".")
    is_own = function.takes_self and first == function.code.parameters[0].name
    if is_own and rest and function.owner:
        if any(v.kind != "tensor" for v in case.evidence.replacements(function.owner, rest[0])):
            return f"other code replaces `{first}.{rest[0]}`"
    return ""


def may_be_reworked(case: Case, point: Point, layer: str) -> bool:
    """Whether the layer may be replaced, wrapped, parametrised or quantised."""
    name, owner = layer.rpartition(".")[2], point.function.outermost.owner
    near = (f for f in point.function.module.functions() if f.outermost.owner in (None, owner))
    stores = sum(op[0] == "store" and op[2] == name for each in near for op in each.code.ops)
    return stores > 1 or case.uses("layer surgery") or bool(of_attribute(case, point, layer))


def of_live_device(case: Case, point: Point, code: str) -> str:
    """Lightning's is stale in a module that a plain parent has moved."""
    owner = point.function.outermost.owner
    is_run_by_trainer = point.scene.root.function.name in ecosystem.LIGHTNING_BATCH_HOOKS
    if owner and "lightning" in case.profile(owner).traits and not is_run_by_trainer:
        return f"`{code}` goes stale if a plain module holds this one"
    return "" if is_run_by_trainer else if_scripted(case, point, f"`{code}`")


def if_scripted(case: Case, point: Point, what: str) -> str:
    return _SCRIPTED.format(what) if point.function.index and case.uses("script") else ""


def of_choice(conflict: Conflict, code: str, witness: Value) -> str:
    """Whether the other operand comes from a branch on which it doesn't follow the witness."""
    own, met = lineage(witness), lineage(*(other.value for other in conflict.others))
    if any(witness.anchors == other.value.anchors for other in conflict.others):
        return ""
    for point in conflict.point.stack():
        for pair in point.scene.summary.alternatives:
            a, b = (lineage(point.scene.bound(side)) for side in pair)
            if a and b and a | b <= met and bool(a & own) != bool(b & own):
                return f"on some paths, what the value meets doesn't follow `{code}`"
    return ""
