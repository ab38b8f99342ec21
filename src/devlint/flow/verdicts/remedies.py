"""Remedies for a value left on the CPU: create it on the device, or move it where it is used."""

from __future__ import annotations

from collections.abc import Callable

from devlint.facts import Device, Move, Remedy
from devlint.flow.values import Operand, Origin, Value, leaves
from devlint.flow.verdicts import spelling
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.scenes import Point
from devlint.flow.verdicts.tracing import ESCAPES, Conflict
from devlint.project import roles

AtBirth = Callable[[Case, Origin, Device], Remedy]
_ELSEWHERE = "other code may need the value on the CPU"


def ranked(case: Case, origin: Origin, at_birth: AtBirth) -> list[Remedy]:
    """Safe ones first. Among unsafe ones, the smaller change in what is where."""
    device, early = device_at_birth(case, origin), Remedy()
    if device and not case.seen(origin, "needs cpu") and origin.role != "pinned":
        doubt = device.doubt or ("" if _moves_cleanly(case, origin, set()) else _ELSEWHERE)
        early = at_birth(case, origin, Device(device.code, doubt))
    late = at_use(case, origin)
    options = [early, late] if early and not is_doubtful(early) else [late, early]
    return sorted(filter(None, options), key=is_doubtful)


def is_doubtful(remedy: Remedy) -> bool:
    return any(move.device.doubt for move in remedy)


def device_at_birth(case: Case, origin: Origin) -> Device | None:
    for conflict in case.conflicts(origin)[:1]:
        device = spelling.for_conflict(case, case.point(origin, conflict.point), conflict)
        if device and all(spelling.is_bound(point, device.code) for point in case.births(origin)):
            return device
    return None


def _moves_cleanly(case: Case, origin: Origin, seen: set[Origin]) -> bool:
    """Whether nothing that worked with the value on the CPU stops working once it has moved."""
    seen.add(origin)
    conflicts = case.conflicts(origin)
    shares_memory = origin.name == "from_numpy" and case.seen(origin, "written")
    if shares_memory or case.seen(origin, "needs cpu"):
        return False
    points = (each.point for each in conflicts)
    failing = {each.scene.root for each in points if case.point(origin, each).always_reaches(each)}
    is_doomed = case.tracer.root(origin.function).root in failing
    targets = spelling.lineage(other.value for each in conflicts for other in each.others)
    for effect, point, _, other in case.seen(origin, "companion", *ESCAPES):
        always_fails = is_doomed or point.scene.root in failing
        if effect == "companion":
            if not _follows(case, other, targets, always_fails, seen):
                return False
        elif not always_fails and not (effect == "returned" and _is_internal(case, origin, point)):
            return False
    return True


def _is_internal(case: Case, origin: Origin, point: Point) -> bool:
    """Whether all callers of the function that returns the value are likely to be in sight."""
    root = point.scene.root
    function, name = root.function, root.function.name
    is_entry = roles.is_entry(function, case.solver.extensions)
    if is_entry or function is not origin.function.outermost:
        return False
    is_private = name.startswith("_") and not name.endswith("__")
    return is_private or (function.owner is not None and root.summary.phase == "model")


def _follows(
    case: Case, other: Value, targets: set[object], always_fails: bool, seen: set[Origin]
) -> bool:
    if not other.cpu_origins:
        is_on_cpu = other.on_cpu or other.kind == "array"
        return not is_on_cpu and (always_fails or bool(targets & spelling.lineage([other])))
    for partner in other.cpu_origins if other.rank != 0 else ():
        if partner not in seen:
            is_here = partner.cause == "factory" and partner.function.module is case.module
            device = device_at_birth(case, partner) if is_here else None
            if not device or device.doubt or not _moves_cleanly(case, partner, seen):
                return False
    return True


def at_use(case: Case, origin: Origin) -> Remedy:
    """Move the operand at each operation that raises. Where it didn't, the move does nothing."""
    moves: dict[object, Move] = {}
    for conflict in case.conflicts(origin):
        outer = _outermost(case, origin, conflict)
        device = outer and spelling.for_conflict(case, outer[0], conflict)
        if not (outer and device):
            return ()
        is_batch = origin.cause == "batch" and origin.role != "tokenizer"
        is_loaded = is_batch and outer[1].value.kind == "unknown"
        doubt = device.doubt or "the batch may not be a tensor" * (conflict.opaque and is_loaded)
        found = _move_operand(case, origin, conflict, *outer, Device(device.code, doubt))
        if not found:
            return ()
        moves = {move.at: move for move in found} | moves
    return tuple(reversed(moves.values()))


def _move_operand(
    case: Case, origin: Origin, conflict: Conflict, point: Point, operand: Operand, device: Device
) -> list[Move]:
    register, value = operand
    if value.kind not in ("tensor", "unknown") or value.doubtful:
        return []
    op, is_direct = point.op, point is conflict.point
    if register is None:  # Both halves of an LSTM's state, given as one tuple.
        layers = (getattr(other.value.data, "name", "") for other in conflict.others)
        is_lstm = is_direct and op[0] == "call" and any(name.startswith("LSTM") for name in layers)
        if not (is_lstm and op[3][1:] and point.function.path(op[3][1])):
            return []
        state = point.value(op[3][1])
        is_pair = not state.doubtful and any(origin in half.origins for half in state.items)
        return [Move(span, "halves", device) for span in case.spans(point, op[3][1]) if is_pair]
    is_written = any(seen.other == conflict.point.at for seen in case.seen(origin, "written"))
    if not (conflict.in_place or is_written):
        return [Move(span, "result", device) for span in case.spans(point, register)]
    name = point.function.path(register) if op[0] == "augment" and is_direct else ""
    return [Move(case.span(point), "before", device, name)] if name else []


def _outermost(case: Case, origin: Origin, conflict: Conflict) -> tuple[Point, Operand] | None:
    """The operand to move: the argument through which the value reached the function that fails."""
    point, operand = conflict.point, conflict.operand
    while (caller := point.scene.caller) and point.scene.event:
        carriers = [
            Operand(None if each.value.is_container else each.register, leaf)
            for each in _spelled_arguments(caller, point.scene.event.call.operands)
            for leaf in leaves(each.value)
            if origin in leaf.origins
        ]
        if len(carriers) != 1:
            break
        if case.seen(origin, "written", "needs cpu"):
            return None
        point, operand = caller, carriers[0]
    op = point.op
    is_spread = op[0] == "call" and any(op[3][at] == operand.register for at in op[5])
    return (point, operand) if case.is_here(point) and not is_spread else None


def _spelled_arguments(point: Point, operands: list[Operand]) -> list[Operand]:
    found = []
    for register, value in operands:
        op = point.function.op(register)
        if register is not None and op[0] == "sequence":
            items = [Operand(n, point.scene.summary.value(n, register)) for n in op[1]]
            found += _spelled_arguments(point, items)
        else:
            found.append(Operand(register, point.scene.bound(value)))
    return found
