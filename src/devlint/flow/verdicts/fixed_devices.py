"""Facts about values that are tied to one device, wherever the model and its inputs are."""

from __future__ import annotations

from devlint import facts, ir
from devlint.facts import Device, Meeting, Move, Remedy, Span
from devlint.flow.values import Origin
from devlint.flow.verdicts import constructors, remedies, spelling
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts
from devlint.flow.verdicts.safety import edits
from devlint.flow.verdicts.scenes import Point
from devlint.flow.verdicts.tracing import ESCAPES
from devlint.ir.code import operands
from devlint.knowledge import layers, names


def is_deliberate(case: Case, point: Point) -> bool:
    """Whether the code is written for the current GPU, and runs only where there is one."""
    function = point.function.outermost
    gpu = point.context.gpu
    around = function.owner.code.decorators if function.owner else ()
    decorators = function.code.decorators + around
    if function.name in layers.MOVING_METHODS:
        return True
    if any(each.startswith("skip ") and names.means_gpu(each) for each in decorators):
        return True
    if "input" in gpu:
        return False
    # A free function that asks for the hardware serves the model as well as its data.
    if "hardware" in gpu and function.index and function.owner is None:
        return True
    if point.scene.summary.phase != "model":
        return bool(gpu) or case.selects_gpu
    return bool(gpu) and any(s.context(event.at).gpu for s, event in case.moved_models)


def _device_for(case: Case, origin: Origin) -> Device | None:
    """What one expression should send its tensor to, in each call of its function."""
    point = case.point(origin)
    avoid = _moved_variable(point)
    if found := remedies.device_at_birth(case, origin, avoid):
        return found
    guess = spelling.guess(case, point, avoid)
    return (
        guess
        if guess and all(spelling.is_bound(p, guess.code) for p in case.births(origin))
        else None
    )


def _fixed(
    case: Case, origin: Origin, placements: list[Origin], options: list[Remedy]
) -> tuple[Span, tuple[Meeting, ...], None, tuple[Remedy, ...], bool, str, tuple[Span, ...]]:
    """The fields that every `FixedDevice` has."""
    meetings = case.meetings([conflict for each in placements for conflict in case.conflicts(each)])
    remedies = tuple(filter(None, options))
    return (
        case.span(origin),
        meetings,
        None,
        remedies,
        bool(meetings),
        origin.name,
        uses(case, placements),
    )


def uses(case: Case, placements: list[Origin]) -> tuple[Span, ...]:
    return tuple(span for each in placements for span in _spans(case, each) or [case.span(each)])


def _spans(case: Case, placement: Origin) -> list[Span]:
    return case.spans(placement, placement.register)


def _in_model(case: Case, placements: list[Origin]) -> bool:
    uses = (seen for each in placements for seen in case.seen(each, "placed"))
    return any(use.point.scene.root.summary.phase == "model" for use in uses)


def _moved_variable(point: Point) -> str:
    """Following the variable that is being moved would make the move do nothing."""
    return (
        point.function.path(point.op.callee)
        if isinstance(point.op, ir.Call) and point.op.method
        else ""
    )


def device_types(case: Case, group: list[Origin]) -> Facts:
    for origin in group:
        placements = case.placements(origin)
        if placements and not is_deliberate(case, case.point(origin)):
            is_direct = all(each.register == origin.at for each in placements)
            is_direct = is_direct or _sole_value(origin, placements) == origin.at
            options = [replace_uses(case, placements)]
            direct = _without_type(case, origin, placements) if is_direct else None
            yield facts.DeviceType(*_fixed(case, origin, placements, options), direct)


def _without_type(case: Case, origin: Origin, placements: list[Origin]) -> Device:
    point = case.point(origin)
    grade = edits.placing(case, point, [each.at for each in placements])
    return grade(Device(point.function.path(ir.base(point.op))))


def _sole_value(origin: Origin, placements: list[Origin]) -> int | None:
    """What is assigned to a local variable that serves only to place these tensors."""
    function, slot = origin.function, placements[0].register or 0
    is_only_name = all((each.function, each.register) == (function, slot) for each in placements)
    if slot >= 0 or not function.index or not is_only_name:
        return None
    closures = (function.module.code.functions[index] for index in function.code.closures)
    is_captured = any(function.path(slot) in code.slots for code in closures)
    first, *uses = [op for op in function.code.ops if slot in operands(op)]
    if (
        is_captured
        or len(uses) != len(placements)
        or not isinstance(first, ir.Bind)
        or first.slot != slot
    ):
        return None
    return (
        None if first.value < 0 or isinstance(function.op(first.value), ir.Unpack) else first.value
    )


def replace_variable(case: Case, origin: Origin, placements: list[Origin]) -> Remedy:
    register = _sole_value(origin, placements)
    device = None if register is None else device_instead(case, origin, placements)
    if register is None or device is None or device.doubt:
        return ()
    return case.remedy(origin._replace(at=register), "replace", device)


def device_instead(case: Case, origin: Origin, placements: list[Origin]) -> Device | None:
    """The live device, as it can be written in place of the expression that gives the fixed one."""
    point, calls = case.point(origin), [case.point(each) for each in placements]
    moves = (p for p in calls if isinstance(p.op, ir.Call) and p.op.method in ("to", "cuda"))
    avoid = next((each.function.path(each.call.callee) for each in moves), "")
    conflicts = [conflict for each in placements for conflict in case.conflicts(each)][:1]
    devices, uses = remedies.devices_at(case, origin, conflicts, avoid), [p.at for p in placements]
    if all(each.function is point.function for each in placements):
        device = remedies.best(devices, lambda: edits.placing(case, point, uses))
    else:
        device = next(devices, None)
    device = device or spelling.guess(case, point, avoid)
    return device if device and spelling.is_bound(point, device.code) else None


def replace_uses(case: Case, placements: list[Origin]) -> Remedy:
    """Write the live device wherever the fixed one is used."""
    moves: list[Move] = []
    for placement in placements:
        device = _device_for(case, placement) if placement.function.module is case.module else None
        if device is None or not _spans(case, placement):
            return ()
        moves += [Move(span, "replace", device) for span in _spans(case, placement)]
    return tuple(moves)


def captured(case: Case, group: list[Origin]) -> Facts:
    for origin in (each for each in group if each.role == "device"):
        made = case.point(origin).scene.summary.origins
        twins = (each for each in made if each._replace(at=origin.at) == origin)
        if any(each.at < origin.at and case.placements(each) for each in twins):
            continue  # Another branch captures it too, and has the finding.
        placements = [
            placement
            for placement in case.placements(origin)
            if any(
                seen.point.scene.root.summary.phase != "building"
                and not case.is_replaced(origin, seen.point)
                for seen in case.seen(placement, "placed")
            )
        ]
        staying = [each for each in placements if not _is_round_trip(each)]
        is_used = _in_model(case, staying) and origin.name.strip("_") == "device"
        if is_used or any(map(case.conflicts, placements)):
            is_ambiguous = _may_hold_dtype(case, origin, placements)
            doubt = "it may be given a dtype, or a tensor" if is_ambiguous else ""
            options = [remedies.doubted(replace_uses(case, placements), doubt)]
            yield facts.CapturedDevice(*_fixed(case, origin, placements, options))


def _may_hold_dtype(case: Case, stored: Origin, placements: list[Origin]) -> bool:
    """`to` takes either in place of a device, so each constructor call has to show a device."""
    store, uses = stored.function.op(stored.at), (p.function.op(p.at) for p in placements)
    number = ~store.value if isinstance(store, ir.Store) else -1
    is_parameter = 0 <= number < len(stored.function.code.parameters)
    if not (is_parameter and any(isinstance(op, ir.Call) and op.method == "to" for op in uses)):
        return False
    calls = constructors.arguments(case.evidence, stored.function)
    return any(given[number].kind not in ("device", "none") for _, given in calls)


def _is_round_trip(placement: Origin) -> bool:
    """Whether a tensor is sent away to be worked on, and a result is sent back to where it was."""
    function, op = placement.function, placement.function.op(placement.at)
    sent = function.path(op.callee) if isinstance(op, ir.Call) and op.method == "to" else ""
    later = (each for each in function.code.ops[placement.at :] if isinstance(each, ir.Call))
    targets = (
        function.path(each.arguments[0]) for each in later if each.method == "to" and each.arguments
    )
    return bool(sent) and f"{sent}.device" in targets


def early(case: Case, group: list[Origin]) -> Facts:
    for origin in (each for each in group if each.role == "device"):
        passed_on = (each for each in case.tracer.records if each.source == origin)
        if case.seen(origin, *ESCAPES) or any(passed_on):
            yield facts.EarlyDevice(case.span(origin))


def missing(case: Case, group: list[Origin]) -> Facts:
    for origin in (each for each in group if each.role == "device"):
        owner = origin.function.outermost.owner
        if owner and case.changes.never_gets_device(owner):
            placements = case.placements(origin)
            device = device_instead(case, origin, placements)
            move = case.remedy(origin, "replace", device)
            named = origin._replace(name=owner.name)
            yield facts.MissingDevice(*_fixed(case, named, placements, [move]))
