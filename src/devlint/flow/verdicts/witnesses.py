"""Why reading a device from some expression may fail, or give another device than it should."""

from __future__ import annotations

from devlint.flow.values import ARRAY_LIKE, Value
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.scenes import Point
from devlint.flow.verdicts.sources import OWNER, lineage
from devlint.flow.verdicts.tracing import Conflict
from devlint.knowledge import ecosystem, operations

_SCRIPTED = "the project uses TorchScript, which can't compile {}"


def of_variable(case: Case, point: Point, name: str, is_met: bool = False) -> str:
    """The doubt about a variable or path that holds a device or a tensor."""
    slot = point.slot(name)
    while not slot and (home := _where_made(point)):
        point, slot = home, home.slot(name)
        if slot and _is_rebound(point, slot):
            return f"`{name}` may have changed by the time that the closure runs"
    if not slot:
        is_global = "." not in name
        if is_global and point.function.outermost is not point.scene.root.function:
            return f"only one caller shows that `{name}` is the device"
        return if_scripted(case, point, f"the global `{name}`") if is_global else ""
    blocks = point.function.order.blocks(point.at)
    if any(block.kind == "generator" for block in blocks) and _is_rebound(point, slot):
        return f"`{name}` may have changed by the time that the generator runs"
    value = point.scene.summary.value(slot, point.at)
    if value.kind == "device":
        if value.path and any(each.kind == "dtype" for each in case.evidence.given(value.path)):
            return f"a caller gives a dtype for `{name}`"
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
    closures = map(point.function.module.function, point.function.code.closures)
    if any((code, "=") in each.code.changes for each in closures):
        return f"a closure may have changed `{code}`"
    if value.kind == "unknown" and case.changes.may_be_imitated(point.function, point.slot(code)):
        return f"`{code}` may be one of the project's objects that act like tensors"
    if point.function.name == "forward" and value.path and case.uses("hooks"):
        if case.proofs.shown(point.scene.summary, point.at, value) < ARRAY_LIKE:
            return f"the project has hooks, which may replace `{code}`"
    if value.ref and any(each.rank == 0 for each in case.evidence.given(value.ref)):
        return f"a caller gives a scalar for `{code}`, which may be on the CPU"
    return of_attribute(case, point, code)


def of_attribute(case: Case, point: Point, code: str) -> str:
    """Whether other code gives the object's attribute something else."""
    function, (first, *rest) = point.function.outermost, code.partition("[")[0].split(".")
    is_own = function.takes_self and first == function.code.parameters[0].name
    if is_own and rest and function.owner:
        if any(v.kind != "tensor" for v in case.changes.replacements(function.owner, rest[0])):
            return f"other code replaces `{first}.{rest[0]}`"
    return ""


def may_be_reworked(case: Case, point: Point, layer: str) -> bool:
    """Whether the layer may be replaced, wrapped, parametrised or quantised."""
    name, owner = layer.rpartition(".")[2], point.function.outermost.owner
    near = (f for f in point.function.module.functions() if f.outermost.owner in (None, owner))
    stored = [op[2] for each in near for op in each.code.ops if op[0] == "store"]
    if stored.count(name) > 1 or case.uses("layer surgery") or of_attribute(case, point, layer):
        return True
    return bool(owner and case.changes.reaches_into(owner, name))


def of_live_device(case: Case, point: Point, code: str) -> str:
    """Lightning's is stale in a module that a plain parent has moved."""
    owner = point.function.outermost.owner
    is_run_by_trainer = point.scene.root.function.name in ecosystem.LIGHTNING_BATCH_HOOKS
    if owner and "lightning" in case.profile(owner).traits and not is_run_by_trainer:
        return f"`{code}` goes stale if a plain module holds this one"
    return "" if is_run_by_trainer else if_scripted(case, point, f"`{code}`")


def if_scripted(case: Case, point: Point, what: str) -> str:
    return _SCRIPTED.format(what) if point.function.index and case.uses("script") else ""


def of_meeting(case: Case, point: Point, conflict: Conflict, is_operand: bool) -> str:
    """Why what the value meets may not be where the witness is, or may not have to be."""
    others = [other.value for other in conflict.others]
    if point.scene.root.summary.phase == "model" and case.uses("fx"):
        return "the project uses `torch.fx`, under which the value would become a proxy"
    if not conflict.operand.value.cpu_origins and not any(each.rank for each in others):
        return "what it meets may be a scalar on the CPU"
    if any(each.kind == "module" for each in others) and case.uses("hooks"):
        return "the project has hooks, which may move a layer or its input"
    if not is_operand and _is_set_up_elsewhere(conflict):
        return "another method decides where the layer is"
    if OWNER not in lineage(*others):
        return ""
    end = next((each.at for each in conflict.point.stack() if each.scene is point.scene), 0)
    calls = (Point(point.scene, at) for at in range(point.at + 1, end))
    moves = (each for each in calls if each.op[0] == "call" and each.op[2] in operations.MOVES)
    if any(each.value(each.op[1]).kind == "module" for each in moves):
        return "a layer is moved before they meet"
    owner = conflict.point.function.outermost.owner
    is_split = not is_operand and owner and case.changes.moves_parts_of(owner)
    return "the model's parts may be on different devices" if is_split else ""


def _is_set_up_elsewhere(conflict: Conflict) -> bool:
    """Whether what is called is in an attribute that is assigned after the object is built."""
    point, function = conflict.point, conflict.point.function
    if point.op[0] != "call" or not any(o.value.has_basis("chosen") for o in conflict.others):
        return False
    paths = [function.callee(point.op), *map(function.path, function.subtree(point.op[1]))]
    return not point.scene.summary.late_reads.isdisjoint(function.own_attributes(paths))


def of_choice(conflict: Conflict, code: str, witness: Value) -> str:
    """Whether the other operand comes from a branch on which it doesn't follow the witness."""
    own, met = lineage(witness), lineage(*(other.value for other in conflict.others))
    is_operand = any(witness.anchors == other.value.anchors for other in conflict.others)
    if is_operand and witness.kind != "device":
        return ""
    if _is_moved_on_some_paths(conflict, own):
        return f"on some paths, what the value meets isn't moved to `{code}`"
    if is_operand:
        return ""
    for point in conflict.point.stack():
        for pair in point.scene.summary.alternatives:
            a, b = (lineage(point.scene.bound(side)) for side in pair)
            if a and b and a | b <= met and bool(a & own) != bool(b & own):
                return f"on some paths, what the value meets doesn't follow `{code}`"
    return ""


def _is_moved_on_some_paths(conflict: Conflict, device: set[object]) -> bool:
    """Whether a branch on the way decides if a tensor is sent to that device."""
    for scene, _ in conflict.point.stack():
        for sent, left in (
            way for pair in scene.summary.alternatives for way in (pair, pair[::-1])
        ):
            is_move = not {*left.origins, left.alias}.isdisjoint(sent.moved)
            if is_move and lineage(scene.bound(sent)) & device:
                if not lineage(scene.bound(left)) & device:
                    return True
    return False


def of_rebinding(point: Point, conflict: Conflict, name: str) -> str:
    """Whether a device's variable may get another value before the meeting."""
    end = next((each.at for each in conflict.point.stack() if each.scene is point.scene), None)
    slot = point.slot(name)
    is_rebound = any(op[:2] == ("bind", slot) for op in point.function.code.ops[point.at : end])
    return f"`{name}` may change before they meet" if slot and is_rebound else ""
