"""Remedies for a value left on the CPU: create it on the device, or move it where it is used."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain

from devlint import ir
from devlint.facts import MAY_BE_NOTICED, Device, Move, Remedy
from devlint.flow.values import Operand, Origin, leaves
from devlint.flow.verdicts import spelling
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.safety import edits
from devlint.flow.verdicts.scenes import Point
from devlint.flow.verdicts.sources import parameter_in
from devlint.flow.verdicts.tracing import Conflict

AtBirth = Callable[[Case, Origin, Device], Remedy]


def ranked(case: Case, origin: Origin, at_birth: AtBirth) -> list[Remedy]:
    """Safe ones first. Then the one that changes least in the runs that work today."""
    if case.first(origin).role == "refusing":
        return []
    device, early = device_at_birth(case, origin), Remedy()
    if device and not case.seen(origin, "needs cpu") and origin.role != "pinned":
        early = at_birth(case, origin, device)
    late = at_use(case, origin)
    if _is_needed_on_cpu(case, origin):
        return [*filter(None, [late, doubted(early, MAY_BE_NOTICED)])]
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


def _is_needed_on_cpu(case: Case, origin: Origin) -> bool:
    """Whether it shares an array's memory, or meets a CPU value that has no finding of its own."""
    if origin.name == "from_numpy" and case.seen(origin, "written"):
        return True
    for other in (each.other for each in case.seen(origin, "companion") if each.other.rank != 0):
        if other.kind == "array" or (other.on_cpu and not other.origins):
            return True
        if any(each.cause != "factory" or not case.conflicts(each) for each in other.cpu_origins):
            return True
    return False


def device_at_birth(case: Case, origin: Origin, avoid: str = "") -> Device | None:
    """Where the value should be from the start."""
    birth = case.point(origin)
    grader = edits.rebinding if isinstance(birth.op, ir.Bind) else edits.placing
    return best(
        devices_at(case, origin, case.conflicts(origin), avoid), lambda: grader(case, birth)
    )


def best(devices: Iterator[Device], grader: Callable[[], edits.Grade]) -> Device | None:
    """The first that is safe, or else the first. Grading costs time, so it waits for one."""
    if (first := next(devices, None)) is None:
        return None
    grade = grader()
    graded = map(grade, chain([first], devices))
    decided = next((each for each in graded if each.doubt != edits.TRY_ANOTHER), None)
    return decided if decided and not decided.doubt else grade(first)


def devices_at(case: Case, origin: Origin, met: list[Conflict], avoid: str) -> Iterator[Device]:
    """Those of what it meets, as they can be written where it is made, whoever the caller is.

    A meeting that always comes has the first say.
    """
    points = ((case.point(origin, each.point), each) for each in met)
    pairs = sorted(points, key=lambda pair: not pair[0].always_reaches(pair[1].point, True))
    births = case.births(origin)
    for point, conflict in {pair[0].scene.root: pair for pair in reversed(pairs)}.values():
        options = spelling.candidates(case, point, conflict, avoid)
        yield from (
            each for each in options if all(spelling.is_bound(p, each.code) for p in births)
        )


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
    devices, register = spelling.candidates(case, point, conflict), operand.register
    if register is None:
        device = next(devices, None)
    else:
        device = best(devices, lambda: edits.moving(case, point, register))
    return tuple(_move_operand(case, origin, conflict, point, operand, device)) if device else ()


def _move_operand(
    case: Case, origin: Origin, conflict: Conflict, point: Point, operand: Operand, device: Device
) -> list[Move]:
    register, value = operand
    if value.kind not in ("tensor", "unknown") or value.doubtful:
        return []
    op, is_direct = point.op, point is conflict.point
    if register is None:  # Both halves of an LSTM's state, given as one tuple.
        layers = (getattr(other.value.data, "name", "") for other in conflict.others)
        is_lstm = (
            is_direct
            and isinstance(op, ir.Call)
            and any(name.startswith("LSTM") for name in layers)
        )
        if not (
            is_lstm
            and isinstance(op, ir.Call)
            and op.arguments[1:]
            and point.function.path(op.arguments[1])
        ):
            return []
        state = point.value(op.arguments[1])
        is_pair = not state.doubtful and any(origin in half.origins for half in state.items)
        return [
            Move(span, "halves", device) for span in case.spans(point, op.arguments[1]) if is_pair
        ]
    is_written = any(seen.other == conflict.point.at for seen in case.seen(origin, "written"))
    if not (conflict.in_place or is_written):
        return [Move(span, "result", device) for span in case.spans(point, register)]
    name = point.function.path(register) if isinstance(op, ir.Augment) and is_direct else ""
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
    return isinstance(op, ir.Call) and any(
        op.arguments[at] == operand.register for at in op.starred
    )


def _spelled_arguments(point: Point, operands: list[Operand]) -> list[Operand]:
    found = []
    for register, value in operands:
        op = point.function.op(register)
        if register is not None and isinstance(op, ir.Sequence):
            items = [Operand(n, point.scene.summary.value(n, register)) for n in op.items]
            found += _spelled_arguments(point, items)
        else:
            found.append(Operand(register, point.scene.bound(value)))
    return found
