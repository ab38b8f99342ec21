"""Repairs for a hard-coded device: write one such as `x.device` in its place, or at each use."""

from __future__ import annotations

from devlint import ir
from devlint.facts import Device, Repair, Rewrite, Span
from devlint.flow.values import Origin
from devlint.ir.code import operands
from devlint.verdicts.cuda import survey
from devlint.verdicts.repairs import moves, spelling
from devlint.verdicts.repairs.safety import edits
from devlint.verdicts.tracing import At, Trace


def _device_for(trace: Trace, origin: Origin) -> Device | None:
    """What one expression should send its tensor to, in each call of its function."""
    point = trace.birth(origin)
    avoid = spelling.moved_variable(point)
    if found := moves.device_at_birth(trace, origin, avoid):
        return found
    guess = spelling.guess(trace, point, avoid)
    is_usable = guess and all(spelling.is_bound(p, guess.code) for p in trace.births(origin))
    return guess if is_usable else None


def uses(trace: Trace, placements: list[Origin]) -> tuple[Span, ...]:
    return tuple(span for each in placements for span in _spans(trace, each) or [trace.span(each)])


def _spans(trace: Trace, placement: Origin) -> list[Span]:
    return trace.spans(placement, placement.register)


def without_type(trace: Trace, origin: Origin, placements: list[Origin]) -> Device | None:
    """`x.device` for `x.device.type`, if nothing but these calls reads that."""
    is_direct = all(each.register == origin.at for each in placements)
    if not (is_direct or _sole_value(origin, placements) == origin.at):
        return None
    point = trace.birth(origin)
    judge = edits.placing(trace, point, [each.at for each in placements])
    return judge(Device(point.function.path(ir.base(point.op))))


def _sole_value(origin: Origin, placements: list[Origin]) -> int | None:
    """What is assigned to a local variable that serves only to place these tensors."""
    function, slot = origin.function, placements[0].register or 0
    is_only_name = all((each.function, each.register) == (function, slot) for each in placements)
    if slot >= 0 or not function.index or not is_only_name:
        return None
    closures = (function.module.code.functions[index] for index in function.code.closures)
    is_captured = any(function.path(slot) in code.slots for code in closures)
    first, *uses = [op for op in function.code.ops if slot in operands(op)]
    if is_captured or len(uses) != len(placements) or not isinstance(first, ir.Bind):
        return None
    is_computed = first.value >= 0 and not isinstance(function.op(first.value), ir.Unpack)
    return first.value if first.slot == slot and is_computed else None


def replace_variable(trace: Trace, origin: Origin, placements: list[Origin]) -> Repair:
    register = _sole_value(origin, placements)
    device = None if register is None else device_instead(trace, origin, placements)
    if register is None or device is None or device.doubt:
        return ()
    return (Rewrite(trace.span(At(origin.function, register)), "replace", device),)


def device_instead(trace: Trace, origin: Origin, placements: list[Origin]) -> Device | None:
    """A device such as `x.device`, to write in place of the expression for the fixed one."""
    point, calls = trace.birth(origin), [trace.birth(each) for each in placements]
    sent = (p for p in calls if ir.method(p.op) in ("to", "cuda"))
    avoid = next((each.function.path(each.call.callee) for each in sent), "")
    failures = survey.mismatches_of(trace, placements)[:1]
    devices, uses = moves.devices_at(trace, origin, failures, avoid), [p.at for p in placements]
    if all(each.function is point.function for each in placements):
        device = moves.best(devices, lambda: edits.placing(trace, point, uses))
    else:
        device = next(devices, None)
    device = device or spelling.guess(trace, point, avoid)
    return device if device and spelling.is_bound(point, device.code) else None


def replace_uses(trace: Trace, placements: list[Origin]) -> Repair:
    """Write a device such as `x.device` wherever the fixed one is used."""
    found: list[Rewrite] = []
    for placement in placements:
        is_here = placement.function.module is trace.module
        device = _device_for(trace, placement) if is_here else None
        if device is None or not _spans(trace, placement):
            return ()
        found += [Rewrite(span, "replace", device) for span in _spans(trace, placement)]
    return tuple(found)
