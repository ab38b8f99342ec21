"""Remedies for a value left on the CPU: create it on the device, or move it where it is used."""

from __future__ import annotations

from collections.abc import Callable

from devlint.facts import Device, Move, Remedy
from devlint.flow.values import CERTAIN, Operand, Origin, Value, leaves
from devlint.flow.verdicts import spelling, witnesses
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.scenes import Point, Scene
from devlint.flow.verdicts.sources import lineage, parameter_in
from devlint.flow.verdicts.tracing import ESCAPES, Conflict
from devlint.knowledge import ecosystem, names, operations
from devlint.project import roles

AtBirth = Callable[[Case, Origin, Device], Remedy]
_EARLIER = "it may fail earlier, where it meets another value"
_ELSEWHERE = "other code may need the value where it is"


def ranked(case: Case, origin: Origin, at_birth: AtBirth) -> list[Remedy]:
    """Safe ones first. Among those, the one that changes least in the runs that work today."""
    if case.first(origin).role == "refusing":
        return []
    device, early = device_at_birth(case, origin), Remedy()
    if device and not case.seen(origin, "needs cpu") and origin.role != "pinned":
        early = at_birth(case, origin, device)
    late = at_use(case, origin)
    options = [early, late] if always_fails(case, origin) else [late, early]
    return sorted(filter(None, options), key=is_doubtful)


def always_fails(case: Case, origin: Origin) -> bool:
    """Whether nothing but a loop stands between the value and an operation that raises."""
    points = (conflict.point for conflict in case.conflicts(origin))
    return any(case.point(origin, each).always_reaches(each, loops_run=True) for each in points)


def is_doubtful(remedy: Remedy) -> bool:
    return any(move.device.doubt for move in remedy)


def doubted(remedy: Remedy, doubt: str) -> Remedy:
    return tuple(m._replace(device=Device(m.device.code, m.device.doubt or doubt)) for m in remedy)


def shows_tensor(case: Case, conflict: Conflict) -> bool:
    """Whether the operand has a use there that nothing but a tensor gets past."""
    (scene, at), register = conflict.point, conflict.operand.register
    value = None if register is None else scene.summary.value(register, at)
    return value is not None and case.proofs.shown(scene.summary, at, value) == CERTAIN


def device_at_birth(
    case: Case, origin: Origin, avoid: str = "", seen: set[Origin] | None = None
) -> Device | None:
    """Where the value should be from the start. A meeting that always comes has the first say."""
    points = ((case.point(origin, each.point), each) for each in case.conflicts(origin))
    pairs = sorted(points, key=lambda pair: not pair[0].always_reaches(pair[1].point, True))
    births = case.births(origin)
    for point, conflict in {pair[0].scene.root: pair for pair in reversed(pairs)}.values():
        options = spelling.candidates(case, point, conflict, avoid)
        bound = (each for each in options if all(spelling.is_bound(p, each.code) for p in births))
        if device := spelling.best(bound):
            doubt = device.doubt or doubt_about(case, origin, device.code, seen)
            return device._replace(doubt=doubt)
    return None


def doubt_about(case: Case, origin: Origin, code: str, seen: set[Origin] | None = None) -> str:
    """Why a run that works today may notice that the value starts on this device.

    If the value is sure to meet that device, it is there already in each run that works. The
    other CPU tensors that it meets have to move too: `seen` has those that were asked already.
    """
    seen = set() if seen is None else seen
    seen.add(origin)
    conflicts, failing, astray = case.conflicts(origin), set[Scene](), set[Scene]()
    for conflict in conflicts:
        birth, root = case.point(origin, conflict.point), conflict.point.scene.root
        if all(each.code != code for each in spelling.candidates(case, birth, conflict)):
            astray.add(root)
        elif _is_inevitable(origin, birth, conflict):
            failing.add(root)
    is_doomed = case.tracer.root(origin.function).root in failing
    if not is_doomed and astray - failing:
        return "it meets other devices on other paths"
    if doubt := if_handled(conflicts):
        return doubt
    if not origin.is_cpu and case.seen(origin, "written") and _copies_attribute(origin):
        return "it is written in place, and a move that does nothing makes no copy"
    shares_memory = origin.name == "from_numpy" and case.seen(origin, "written")
    if origin.is_cpu and (shares_memory or case.seen(origin, "needs cpu")):
        return _ELSEWHERE
    targets = lineage(*(other.value for each in conflicts for other in each.others))
    for effect, point, _, other in case.seen(origin, "companion", *ESCAPES):
        is_failing = is_doomed or point.scene.root in failing
        if effect == "companion":
            if not _follows(case, other, targets, is_failing, seen):
                return _ELSEWHERE
        elif not is_failing and not (effect == "returned" and _is_internal(case, point)):
            return _ELSEWHERE
    return ""


def _copies_attribute(origin: Origin) -> bool:
    op = origin.function.op(origin.at)
    is_move = op[0] == "call" and op[2] in operations.SENDING
    return is_move and origin.function.op(op[1])[0] == "attribute"


def _is_inevitable(origin: Origin, birth: Point, conflict: Conflict) -> bool:
    calls = {event.at for event in conflict.point.scene.root.summary.received.get(origin, ())}
    is_replaceable = origin.is_cpu and conflict.operand.value.anchors
    # A value that is tied to a GPU can't have been meant for a loop that never runs.
    is_reached = birth.always_reaches(conflict.point, loops_run=not origin.is_cpu)
    return is_reached and len(calls) < 2 and not is_replaceable


def if_handled(conflicts: list[Conflict]) -> str:
    points = (point for each in conflicts for point in each.point.stack())
    is_caught = any(point.function.order.caught(point.at) & ecosystem.HANDLING for point in points)
    return "an `except` clause handles the failure today" if is_caught else ""


def _is_internal(case: Case, point: Point) -> bool:
    """Whether all callers of the function that returns the value are in sight."""
    root = point.scene.root
    function, name = point.function, point.function.name
    if roles.is_entry(function, case.solver.extensions) or not case.is_here(point):
        return False
    is_method = function.owner is not None and root.summary.phase == "model"
    is_helper = names.is_private(name) or is_method
    return is_helper and not case.evidence.has_unseen_users(function)


def _follows(
    case: Case, other: Value, targets: set[object], is_failing: bool, seen: set[Origin]
) -> bool:
    if not other.origins:
        is_on_cpu = other.on_cpu or other.kind == "array"
        return not is_on_cpu and (is_failing or bool(targets & lineage(other)))
    for partner in other.origins:
        if partner not in seen and not (partner.is_cpu and other.rank == 0):
            is_made = partner.cause == "factory" or not partner.is_cpu
            is_here = is_made and partner.function.module is case.module
            device = device_at_birth(case, partner, "", seen) if is_here else None
            if not device or device.doubt:
                return False
    return True


def at_use(case: Case, origin: Origin) -> Remedy:
    """Move the operand at each operation that raises. Where it didn't, the move does nothing."""
    moves: dict[object, Move] = {}
    for conflict in sorted(case.conflicts(origin), key=lambda each: each.point.scene.depth):
        places = (p for p in _places(case, origin, conflict) if not _is_relayed(conflict, *p))
        options = (_move_at(case, origin, conflict, *place) for place in places)
        found = min(filter(None, options), key=is_doubtful, default=())
        if not found:
            return ()
        moves = {move.at: move for move in found} | moves
    return tuple(reversed(moves.values()))


def _is_relayed(conflict: Conflict, call: Point, operand: Operand) -> bool:
    """Whether an argument is only handed on. The ends of the chain know as much about it."""
    is_link = call is not conflict.point and call.scene.caller is not None
    return is_link and parameter_in(call, operand.register) is not None


def _move_at(
    case: Case, origin: Origin, conflict: Conflict, point: Point, operand: Operand
) -> Remedy:
    device = spelling.for_conflict(case, point, conflict)
    if device is None:
        return ()
    doubt = device.doubt or if_handled(case.conflicts(origin))
    doubt = (
        doubt or _if_no_tensor(case, origin, point, operand) or _if_met_earlier(case, origin, point)
    )
    if point is not conflict.point and not point.always_reaches(conflict.point, loops_run=True):
        doubt = doubt or _if_shared(case, origin, conflict, point)
    return tuple(_move_operand(case, origin, conflict, point, operand, Device(device.code, doubt)))


def _if_met_earlier(case: Case, origin: Origin, use: Point) -> str:
    """Whether it has met, on its way, a value whose device isn't known."""
    raising = {(each.point.function, each.point.at) for each in case.conflicts(origin)}
    for point in (each.point for each in case.tracer.record(origin).conflicts):
        if (point.function, point.at) not in raising and point.precedes(use):
            return _EARLIER
    for _, point, _, other in case.seen(origin, "companion"):
        is_open = other.rank != 0 and not (other.origins or other.on_cpu)
        if is_open and point.op[0] not in ("item", "store_item") and point.precedes(use):
            return _EARLIER
    return ""


def _if_no_tensor(case: Case, origin: Origin, point: Point, operand: Operand) -> str:
    if operand.register is None:
        return witnesses.if_scripted(case, point, "a generator")
    summary = point.scene.summary
    value = summary.value(operand.register, point.at)
    if origin.role != "tokenizer" and not case.proofs.is_tensor(summary, point.at, value):
        return "the value may not be a tensor"
    if case.first(origin).role == "given" and case.proofs.shown(summary, point.at, value) < CERTAIN:
        return "a caller may give the constructor something else"
    # A subclass may store or return a number in its place.
    owner, is_stored = origin.function.owner, origin.cause in ("attribute", "placed attribute")
    if owner and (is_stored or origin.function is not point.function.outermost):
        name = origin.name if is_stored else origin.function.name
        if any(each.kind != "tensor" for each in case.changes.replacements(owner, name)):
            return f"other code replaces `{name}`"
    return ""


def _if_shared(case: Case, origin: Origin, conflict: Conflict, call: Point) -> str:
    """Whether a callee that doesn't always raise has another use for the moved argument."""
    seen = [each.point for each in case.seen(origin, "companion", *ESCAPES)]
    targets = lineage(*(other.value for other in conflict.others))
    for each in case.conflicts(origin):
        seen += [each.point] * targets.isdisjoint(lineage(*(o.value for o in each.others)))
    callee = next(each.scene for each in conflict.point.stack() if each.scene.caller == call)
    is_returned = any(origin in v.origins for v in leaves(call.value(call.at)))
    return (
        _ELSEWHERE
        if is_returned or any(callee in (p.scene for p in s.stack()) for s in seen)
        else ""
    )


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


def _places(case: Case, origin: Origin, conflict: Conflict) -> list[tuple[Point, Operand]]:
    """The arguments through which the value came, outermost first, and then the operand itself."""
    point, operand = conflict.point, conflict.operand
    found = [(point, operand)]
    while (caller := point.scene.caller) and point.scene.event:
        carriers = [
            Operand(None if each.value.is_container else each.register, leaf)
            for each in _spelled_arguments(caller, point.scene.event.call.operands)
            for leaf in leaves(each.value)
            if origin in leaf.origins
        ]
        if len(carriers) != 1 or case.seen(origin, "written", "needs cpu"):
            break
        point, operand = caller, carriers[0]
        found.insert(0, (point, operand))
    return [each for each in found if case.is_here(each[0]) and not _is_spread(*each)]


def _is_spread(point: Point, operand: Operand) -> bool:
    op = point.op
    return op[0] == "call" and any(op[3][at] == operand.register for at in op[5])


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
