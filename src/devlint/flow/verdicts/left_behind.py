"""Facts about tensors and generators that are on the CPU while their partners are not."""

from __future__ import annotations

from devlint import facts
from devlint.facts import Device, Move, Remedy
from devlint.flow.summary import Same, Summary
from devlint.flow.values import Anchor, Operand, Origin
from devlint.flow.verdicts import remedies, spelling
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts, failing, misplaced
from devlint.flow.verdicts.intent import is_declared
from devlint.flow.verdicts.safety import edits
from devlint.flow.verdicts.scenes import Point
from devlint.flow.verdicts.tracing import Conflict
from devlint.knowledge import names


def brought_back(case: Case, group: list[Origin]) -> Facts:
    for origin in failing(case, group):
        options = [_bring_others(case, origin), remedies.at_use(case, origin)]
        yield facts.BroughtBack(
            *misplaced(case, origin, options), is_result=bool(case.first(origin).name)
        )


def _bring_others(case: Case, origin: Origin) -> Remedy:
    """Where `.cpu()` stands in the failing expression, that is meant to be worked out there."""
    (point, operand, others, in_place, _), *rest = case.conflicts(origin)
    is_inside = point.function is origin.function and operand.register == origin.at
    is_inside = is_inside and origin.source is None
    if rest or in_place or not is_inside or any(each.value.kind == "module" for each in others):
        return ()
    spans = [case.operand_span(point, register) for register, _ in others]
    return tuple(Move(span, "back", Device("")) for span in spans if span) if all(spans) else ()


def generators(case: Case, group: list[Origin]) -> Facts:
    for origin in failing(case, group):
        device = remedies.device_at_birth(case, origin) if origin.role == "default" else None
        doubted = device and Device(device.code, "a seed gives other numbers on a GPU")
        move = case.remedy(origin, "creation", doubted, "device")
        yield facts.CpuGenerator(*misplaced(case, origin, [move]))


def arguments(case: Case) -> Facts:
    """A function that sends one argument to the device it is given has the others to send too."""
    for summary in case.tracer.summaries:
        function = summary.function
        is_public = not function.owner and not names.is_private(function.name)
        if not (is_public and "places" in summary.traits and summary.phase == "other"):
            continue
        found: dict[Anchor | None, tuple[Same, Operand, Operand]] = {}
        for event in summary.events:
            if isinstance(event, Same) and not event.form and (left := _left(summary, event)):
                found.setdefault(left[0].value.path, (event, *left))
        if found and not any(case.evidence.calls(function)):
            yield from (_argument(case, summary, *each) for each in found.values())


def _left(summary: Summary, event: Same) -> tuple[Operand, Operand] | None:
    """An argument as it came, and what it meets that is made from another, which was moved."""
    function, operands = summary.function, (*event.strict, *event.lenient)

    def is_argument(anchor: object) -> bool:
        is_own = isinstance(anchor, Anchor) and anchor.function is function and not anchor.depth
        return is_own and isinstance(anchor, Anchor) and is_declared((function, anchor.parameter))

    for sent in operands:
        is_sent = any(map(is_argument, sent.value.moved)) and sent.value.has_basis("chosen")
        if is_sent and all(root.function is function for root in sent.value.roots):
            for left in operands:
                if is_argument(left.value.path) and left.value.is_tensor and left.register:
                    return left, sent
    return None


def _argument(
    case: Case, summary: Summary, event: Same, left: Operand, sent: Operand
) -> facts.Fact:
    point = Point(case.tracer.root(summary.function), event.at)
    conflict = Conflict(point, left, [sent], event.form == "written", False)
    span = case.operand_span(point, left.register) or case.span(point)
    devices = spelling.candidates(case, point, conflict)
    device = remedies.best(devices, lambda: edits.moving(case, point, left.register or 0))
    moves = ((Move(span, "result", device),),) if device else ()
    return facts.LeftArgument(span, case.meetings([conflict]), None, moves, is_sure=False)
