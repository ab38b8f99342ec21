"""Repairs for a value left on the CPU: create it on the device, or move it where it is used."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain

from devlint import ir
from devlint.facts import MAY_BE_NOTICED, Device, Repair, Rewrite
from devlint.flow.values import Layer, Operand, Origin, leaves
from devlint.knowledge import layers
from devlint.verdicts.grading import mismatches
from devlint.verdicts.repairs import spelling
from devlint.verdicts.repairs.safety import edits
from devlint.verdicts.tracing import CpuOnly, Mismatch, Packing, Point, Trace
from devlint.verdicts.tracing.operands import parameter_in

OTHER_NUMBERS = "a seed gives other numbers on a GPU"
AtBirth = Callable[[Trace, Origin, Device], Repair]


def ranked(trace: Trace, origin: Origin, at_birth: AtBirth) -> list[Repair]:
    """Safe ones first. Then the one that changes least in the runs that work today."""
    if trace.first(origin).role == "refusing":
        return []
    device, early = device_at_birth(trace, origin), Repair()
    if is_kept := _is_kept_between_calls(trace, origin):
        device = device or spelling.guess(trace, trace.birth(origin))
    if device and not trace.uses(origin, "needs cpu") and origin.role != "pinned":
        early = at_birth(trace, origin, device)
    late = at_use(trace, origin)
    if _is_needed_on_cpu(trace, origin):
        return [*filter(None, [late, doubted(early, MAY_BE_NOTICED)])]
    if is_kept and early:  # A move at each use would copy it on every call.
        return [early]
    options = [early, late] if always_fails(trace, origin) else [late, early]
    return sorted(filter(None, options), key=is_doubtful)


def _is_kept_between_calls(trace: Trace, origin: Origin) -> bool:
    """Whether one method stores it, and only others fail on it."""
    users = {each.point.function for each in mismatches(trace, origin)}
    stores = (use for use in trace.uses(origin, "stored") if use.point.function is origin.function)
    return origin.cause == "factory" and origin.function not in users and any(stores)


def always_fails(trace: Trace, origin: Origin) -> bool:
    """Whether nothing but a loop stands between the value and an operation that raises."""
    points = (mismatch.point for mismatch in mismatches(trace, origin))
    return any(trace.birth(origin, each).always_reaches(each, loops_run=True) for each in points)


def is_doubtful(repair: Repair) -> bool:
    return any(move.device.doubt for move in repair)


def doubted(repair: Repair, doubt: str) -> Repair:
    return tuple(m._replace(device=Device(m.device.code, m.device.doubt or doubt)) for m in repair)


def _is_needed_on_cpu(trace: Trace, origin: Origin) -> bool:
    """Whether it shares an array's memory, or meets a CPU value that has no finding of its own."""
    if origin.name == "from_numpy" and trace.uses(origin, "written"):
        return True
    for other in (each.other for each in trace.uses(origin, "beside") if each.other.rank != 0):
        if other.kind == "array" or (other.on_cpu and not other.origins):
            return True
        if not all(o.cause == "factory" and mismatches(trace, o) for o in other.cpu_origins):
            return True
    return False


def device_at_birth(trace: Trace, origin: Origin, avoid: str = "") -> Device | None:
    """The device to create the value on."""
    birth = trace.birth(origin)
    safety = edits.rebinding if isinstance(birth.op, ir.Bind) else edits.placing
    devices = devices_at(trace, origin, mismatches(trace, origin), avoid)
    return best(devices, lambda: safety(trace, birth))


def best(devices: Iterator[Device], safety: Callable[[], edits.Safety]) -> Device | None:
    """The first that is safe, or else the first. Judging costs time, so it waits for one."""
    if (first := next(devices, None)) is None:
        return None
    judge = safety()
    judged = map(judge, chain([first], devices))
    decided = next((each for each in judged if each.doubt != edits.TRY_ANOTHER), None)
    return decided if decided and not decided.doubt else judge(first)


def devices_at(trace: Trace, origin: Origin, met: list[Mismatch], avoid: str) -> Iterator[Device]:
    """The devices of the tensors that it meets, spelled for where it is made, in every call.

    Within one calling function, an operation that is always reached takes precedence.
    """
    points = ((trace.birth(origin, each.point), each) for each in met)
    pairs = sorted(points, key=lambda pair: not pair[0].always_reaches(pair[1].point, True))
    births = trace.births(origin)
    for point, mismatch in {pair[0].frame.root: pair for pair in reversed(pairs)}.values():
        for device in spelling.candidates(trace, point, mismatch, avoid):
            if all(spelling.is_bound(each, device.code) for each in births):
                yield device


def at_use(trace: Trace, origin: Origin) -> Repair:
    """Move the operand at each operation that raises. Where it didn't, the move does nothing."""
    moves: dict[object, Rewrite] = {}
    for mismatch in sorted(mismatches(trace, origin), key=lambda each: each.point.frame.depth):
        places = (p for p in _places(trace, origin, mismatch) if not _is_relayed(mismatch, *p))
        options = (_move_at(trace, origin, mismatch, *place) for place in places)
        found = min(filter(None, options), key=is_doubtful, default=())
        if not found:
            return ()
        moves = {move.at: move for move in found} | moves
    return tuple(reversed(moves.values()))


def doubt_of_cpu(trace: Trace, failure: CpuOnly) -> str:
    """Why adding `.cpu()` to its operand is unsafe."""
    register = failure.operand.register
    if register is None or not (failure.is_explicit or isinstance(failure, Packing)):
        return "the function may accept a tensor on a GPU"
    return edits.calling_method(trace, failure.point, register)


def _is_relayed(mismatch: Mismatch, call: Point, operand: Operand) -> bool:
    """Whether a function between the first caller and the failure just passes its parameter on."""
    is_link = call is not mismatch.point and call.frame.caller is not None
    return is_link and parameter_in(call, operand.register) is not None


def _move_at(
    trace: Trace, origin: Origin, mismatch: Mismatch, point: Point, operand: Operand
) -> Repair:
    (register, value), is_direct = operand, point is mismatch.point
    is_loss = type(value.data) is Layer and value.data.name in layers.LOSSES  # With its weights.
    if not (value.kind in ("tensor", "unknown") or is_loss) or value.doubtful:
        return ()
    if register is None:
        return _move_lstm_state(trace, origin, mismatch) if is_direct else ()
    devices = spelling.candidates(trace, point, mismatch)
    device = best(devices, lambda: edits.moving(trace, point, register))
    if device is None:
        return ()
    writes = ((use.point.function, use.other) for use in trace.uses(origin, "written"))
    is_written = (mismatch.point.function, mismatch.point.at) in writes
    if not (mismatch.in_place or is_written):
        return tuple(Rewrite(span, "result", device) for span in trace.spans(point, register))
    name = point.function.path(register) if isinstance(point.op, ir.Augment) and is_direct else ""
    return (Rewrite(trace.span(point), "before", device, name),) if name else ()


def _move_lstm_state(trace: Trace, origin: Origin, mismatch: Mismatch) -> Repair:
    """Both halves of the tuple in `lstm(x, state)`."""
    point, layers = mismatch.point, (getattr(v.data, "name", "") for v in mismatch.other_values)
    register = point.op.argument(1) if isinstance(point.op, ir.Call) else None
    if register is None or not point.function.path(register):
        return ()
    state, is_lstm = point.value(register), any(name.startswith("LSTM") for name in layers)
    if not is_lstm or state.doubtful or not any(origin in half.origins for half in state.items):
        return ()
    device = next(spelling.candidates(trace, point, mismatch), None)
    return tuple(Rewrite(at, "halves", device) for at in trace.spans(point, register) if device)


def _places(trace: Trace, origin: Origin, mismatch: Mismatch) -> list[tuple[Point, Operand]]:
    """The arguments through which the value came, outermost first, and then the operand itself."""
    point, operand = mismatch.point, mismatch.operand
    found = [(point, operand)]
    while (caller := point.frame.caller) and point.frame.event:
        carriers = [
            Operand(None if each.value.is_container else each.register, leaf)
            for each in _spelled_arguments(caller, point.frame.event.call.operands)
            for leaf in leaves(each.value)
            if origin in leaf.origins
        ]
        if len(carriers) != 1 or trace.uses(origin, "written", "needs cpu"):
            break
        point, operand = caller, carriers[0]
        found.insert(0, (point, operand))
    return [each for each in found if trace.is_here(each[0]) and not _is_starred(*each)]


def _is_starred(point: Point, operand: Operand) -> bool:
    op = point.op
    return isinstance(op, ir.Call) and any(op.arguments[n] == operand.register for n in op.starred)


def _spelled_arguments(point: Point, operands: list[Operand]) -> list[Operand]:
    found = []
    for register, value in operands:
        op = point.function.op(register)
        if register is not None and isinstance(op, ir.Sequence):
            items = [Operand(n, point.frame.summary.value(n, register)) for n in op.items]
            found += _spelled_arguments(point, items)
        else:
            found.append(Operand(register, point.frame.bound(value)))
    return found
