"""What an operand gets its device from, in its own function and in the callers."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.flow.values import ARRAY_LIKE, UNSEEN, Operand, Origin, Value, leaves
from devlint.project.symbols import Module
from devlint.verdicts.tracing.failures import CpuOnly
from devlint.verdicts.tracing.frames import Point

OWNER = "owner"  # Stands for every method's `self`.


def same_device(*values: Value) -> set[object]:
    """The anchors (unknown devices, such as an argument's) that these values are on."""
    found: set[object] = set()
    for anchor in (anchor for value in values for anchor in value.anchors):
        is_placed = anchor.basis in ("chosen", "owner") or anchor.peers or not anchor.function
        if is_placed or anchor.shown > 0:
            wholes = [w for w in anchor.wholes if w.moved_whole or w.evidence >= ARRAY_LIKE]
            for each in (anchor, *anchor.peers, *anchor.sources, *wholes):
                found.add(OWNER if each.basis == "owner" and each.function else each)
    return found - {UNSEEN}


def spellings(point: Point, operand: Operand) -> Iterator[tuple[Point, Operand]]:
    """The operand and its sources. For a parameter, the caller's argument and its sources too."""
    while True:
        parts = [*_with_sources(point, operand)]
        yield from ((point, part) for part in parts)
        frame, (register, value) = point.frame, parts[-1]
        if not (frame.caller and frame.event and frame.event.given):
            return
        number = parameter_in(point, register)
        given = None if number is None else frame.event.given[number]
        point, found = frame.caller, None
        for each in frame.event.call.operands:  # One of `*args` has no register, but is the same.
            if each.value is given or (register is None and point.frame.bound(each.value) == value):
                found = found or Operand(each.register, value)
        if found is None:
            return
        operand = found


def in_caller(failure: CpuOnly) -> CpuOnly | None:
    """The same failure, at the caller's argument that causes it, or else at the receiver."""
    frame = failure.point.frame
    call, event = frame.caller, frame.event
    if not (call and event and event.given and frame.is_called):
        return None
    given = [event.given[r.parameter] for r in failure.own.roots if r.function is frame.function]
    receiver = Operand(call.call.callee, call.frame.summary.value(call.call.callee, call.at))
    for operand in (*event.call.operands, receiver):
        is_placed = any(leaf.follows_device for leaf in leaves(call.frame.bound(operand.value)))
        if is_placed and any(operand.value is each for each in given):
            return CpuOnly(call, call.frame.operand(operand), failure.consumer, operand.value)
    return None


def is_fed_by(origin: Origin, point: Point, operands: list[Operand]) -> bool:
    """Whether each of these is computed, among other things, from an argument with this origin."""
    binding, summary = point.frame.binding, point.frame.summary

    def is_fed(register: int | None) -> bool:
        if register is None or register == point.at or not (binding and point.frame.is_called):
            return False
        given = filter(None, map(binding.lookup, summary.value(register, point.at).roots))
        return any(origin in each.origins and each.rank != 0 for each in given)

    return origin.cause == "factory" and all(is_fed(register) for register, _ in operands)


def parameter_in(point: Point, register: int | None) -> int | None:
    """The number of the function's own parameter, if this variable holds one whole."""
    path = register and register < 0 and point.frame.summary.value(register, point.at).path
    return path.parameter if path and path.function is point.function and not path.depth else None


def _with_sources(point: Point, operand: Operand) -> Iterator[Operand]:
    """The operand, then what it is made from on the same device: `x[0].abs()`, `x[0]` and `x`."""
    yield operand
    register, targets = operand.register, same_device(operand.value)
    op = point.function.op(None if register == point.at else register)
    parts = [op.holder] if isinstance(op, ir.Item) else []
    parts += [op.left, op.right] if isinstance(op, ir.Operate) else []
    for part in (op.callee, *op.arguments[:1]) if isinstance(op, ir.Call) else parts:
        value = point.to(register or 0).value(part)
        is_array = value.evidence >= ARRAY_LIKE and value.kind != "module"
        if is_array and value.follows_device and not value.origins and value.rank:
            if targets & same_device(value):
                yield from _with_sources(point, Operand(part, value))


def name_of(point: Point, operand: Operand, module: Module) -> str:
    """A variable that the operand is computed from, in the file that the reader has open."""
    targets, found = {*operand.value.roots}, ""
    for there, (register, _) in spellings(point, operand):
        if (function := there.function).module is not module:
            continue
        if register == there.at:
            found = function.callee(there.call)
            continue
        for each in function.subtree(there.at if register is None else register):
            roots = (root for leaf in leaves(there.value(each)) for root in leaf.roots)
            if function.path(each) and not targets.isdisjoint(roots):
                found = function.path(each)
                break
    return found
