"""Fixes for a value left on the CPU: create it on the device, or move it where it is used."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import libcst as cst

from devlint.diagnostic import Edit, Fix
from devlint.flow import spelling
from devlint.flow.facts import Cause, Conflict, Escape, Facts, Operand, Origin, Site
from devlint.flow.frame import Phase
from devlint.flow.functions import Function
from devlint.flow.meetings import flatten
from devlint.flow.spelling import Spelling
from devlint.flow.values import UNKNOWN, Anchor, Kind, Value
from devlint.rules.fixes import edits
from devlint.source.tree import dotted

# Given an origin and a device expression, gives a fix's message and edits.
AtBirth = Callable[[Origin, str], tuple[str, list[Edit]]]
_ELSEWHERE = "other code may need the value on the CPU"


def best(facts: Facts, origins: Sequence[Origin], at_birth: AtBirth) -> Fix | None:
    """The first safe one of the two ways, or else the first that is possible."""
    first = next(origin for origin in origins if facts.conflicts(origin))
    device = device_at_birth(facts, first)
    if device and not all(spelling.is_bound(origin.site, device.code) for origin in origins):
        device = None
    options = []
    if device and not any(origin.needs_cpu for origin in origins):
        message, changes = at_birth(first, device.code)
        is_sound = all(_moves_cleanly(facts, origin, origins, set()) for origin in origins)
        if changes:
            options.append(
                edits.make_fix(message, changes, device.doubt or _ELSEWHERE * (not is_sound))
            )
    if not options or options[0].applicability == "unsafe":
        options[:0] = filter(None, [at_use(facts, origins)])
    return min(options, key=lambda fix: fix.applicability, default=None)


def device_at_birth(facts: Facts, origin: Origin) -> Spelling | None:
    conflicts = facts.conflicts(origin)
    return spelling.for_conflict(origin.site, conflicts[0]) if conflicts else None


def _moves_cleanly(
    facts: Facts, origin: Origin, group: Sequence[Origin], seen: set[Origin]
) -> bool:
    """Whether nothing that worked with the value on the CPU stops working once it has moved."""
    if origin in seen:
        return True
    seen.add(origin)
    conflicts = facts.conflicts(origin)
    always_fails = any(spelling.always_reaches(origin.site, c.site) for c in conflicts)
    targets = spelling.lineage(
        [o.value for each in group for c in each.conflicts for o in c.others]
    )
    if origin.needs_cpu or (origin.written and origin.name == "from_numpy"):
        return False
    for how, site in () if always_fails else origin.escapes:
        if how is not Escape.RETURNED or not _is_internal(origin, site.frame.root.function):
            return False
    return all(_follows(facts, other, targets, always_fails, seen) for other in origin.companions)


def _is_internal(origin: Origin, function: Function | None) -> bool:
    """Whether all callers of the function that returns the value are likely to be in sight."""
    if function is None or function is not origin.site.frame.function or function.is_entry:
        return False
    is_private = function.name.startswith("_") and not function.name.endswith("__")
    return is_private or (function.owner is not None and function.phase is Phase.MODEL)


def _follows(
    facts: Facts, other: Value, targets: set[Anchor], always_fails: bool, seen: set[Origin]
) -> bool:
    if other.cpu_origins and other.rank == 0:
        return True
    for partner in other.cpu_origins:
        if partner in seen:
            continue
        group = facts.origins.get(partner.site.node, [])
        device = device_at_birth(facts, partner) if partner.cause is Cause.FACTORY else None
        if not (group and device and not device.doubt):
            return False
        if not all(_moves_cleanly(facts, each, group, seen) for each in group):
            return False
    if other.cpu_origins:
        return True
    if other.on_cpu or other.kind is Kind.ARRAY:
        return False
    return always_fails or not targets.isdisjoint(spelling.lineage([other]))


def at_use(facts: Facts, origins: Sequence[Origin]) -> Fix | None:
    """Move the operand at each operation that raises. Where it didn't, the move does nothing."""
    changes: list[Edit] = []
    devices: list[Spelling] = []
    moved: set[cst.CSTNode | None] = set()
    for origin in origins:
        for conflict in facts.conflicts(origin):
            outer = _outermost(origin, conflict)
            if outer is None:
                return None
            site, (node, value) = outer
            device = spelling.for_conflict(site, conflict)
            found = (
                _move_operand(site, conflict, origin, Operand(node, value), device.code)
                if device
                else []
            )
            if not (device and found):
                return None
            if node not in moved or node is None:
                changes += found
            moved.add(node)
            doubt = "the batch may not be a tensor" * (
                conflict.opaque and _is_loaded(origin, value)
            )
            devices.append(device._replace(doubt=device.doubt or doubt))
    if not changes:
        return None
    doubt = next((device.doubt for device in devices if device.doubt), "")
    return edits.make_fix(f"add `.to({devices[0].code})` where it is used", changes, doubt)


def _is_loaded(origin: Origin, value: Value) -> bool:
    return origin.detail == "loader" and value.kind is Kind.UNKNOWN


def _move_operand(
    site: Site, conflict: Conflict, origin: Origin, operand: Operand, device: str
) -> list[Edit]:
    node, value = operand
    if value.kind not in (Kind.TENSOR, Kind.UNKNOWN) or value.doubtful:
        return []
    if node is None:
        return _move_state(site, conflict, origin, device)
    if not conflict.in_place:
        return edits.append_method(site.at(node), "to", device)
    name = dotted(node) if isinstance(site.node, cst.AugAssign) and site is conflict.site else None
    return edits.insert_statement(site, f"{name} = {name}.to({device})", False) if name else []


def _move_state(site: Site, conflict: Conflict, origin: Origin, device: str) -> list[Edit]:
    """Move both halves of an LSTM's state, given as one tuple."""
    call = site.node
    is_lstm = any(getattr(other.value.data, "name", "")[:4] == "LSTM" for other in conflict.others)
    if not (is_lstm and site is conflict.site and isinstance(call, cst.Call) and call.args[1:]):
        return []
    node = call.args[1].value
    state = site.frame.values.get(node, UNKNOWN)
    if state.doubtful or not dotted(node) or not any(origin in i.origins for i in state.items):
        return []
    half = "half_" if device.startswith("half.") or device == "half" else "half"
    start, end = edits.outer_span(site.at(node))
    return [
        edits.insert(start, f"tuple({half}.to({device}) for {half} in "),
        edits.insert(end, ")"),
    ]


def _outermost(origin: Origin, conflict: Conflict) -> tuple[Site, Operand] | None:
    """The operand to move: the argument through which the value reached the function that fails."""
    site, operand = conflict.site, conflict.operand
    while site.frame.call and site.frame.caller:
        caller = site.frame.caller
        given = flatten(caller.frame, site.frame.call.operands)
        carriers = [each for each in given if origin in each.value.origins]
        if len(carriers) != 1:
            break
        if origin.written or origin.needs_cpu:
            return None
        site, operand = caller, carriers[0]
    is_spread = isinstance(site.node, cst.Call) and any(
        argument.star == "*" and argument.value is operand.node for argument in site.node.args
    )
    return (site, operand) if site.frame.is_checked and not is_spread else None
