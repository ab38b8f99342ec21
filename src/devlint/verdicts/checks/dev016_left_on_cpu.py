"""A tensor that is brought to the CPU, or an argument that isn't moved with another."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint import facts
from devlint.facts import Device, Repair, Rewrite, Verdict
from devlint.flow.summary import Same
from devlint.flow.values import Anchor, Origin, Value
from devlint.knowledge import names
from devlint.project.symbols import Function
from devlint.verdicts.excuses import expectations
from devlint.verdicts.grading import Candidate, candidate_of, fields, grade, mismatches
from devlint.verdicts.repairs import moves, spelling
from devlint.verdicts.repairs.safety import edits
from devlint.verdicts.tracing import Mismatch, Trace


def check(trace: Trace) -> Iterator[Verdict]:
    for origin in filter(trace.mismatches, trace.origins("brought back")):
        if found := grade(trace, candidate_of(trace, "DEV016", origin)):
            repairs = _bring_others(trace, origin), moves.at_use(trace, origin)
            yield facts.Named(*fields(trace, found, *repairs), name=trace.first(origin).name)
    for each in _left_arguments(trace):
        point, register = each.point, each.operand.register or 0
        if found := grade(trace, Candidate("DEV016", point, is_plain=True)):
            at = trace.operand_span(point, register) or trace.span(point)
            safety = partial(edits.moving, trace, point, register)
            device = moves.best(spelling.candidates(trace, point, each), safety)
            repairs_ = ((Rewrite(at, "result", device),),) if device else ()
            yield Verdict(at, found.rating, trace.described([each]), None, repairs_)


def _bring_others(trace: Trace, origin: Origin) -> Repair:
    """Where `.cpu()` stands in the failing expression, that is meant to be worked out there."""
    first, *rest = mismatches(trace, origin)
    is_inside = (first.point.function, first.operand.register) == (origin.function, origin.at)
    has_model = any(each.kind == "module" for each in first.other_values)
    if rest or first.in_place or has_model or origin.source or not is_inside:
        return ()
    spans = [trace.operand_span(first.point, each.register) for each in first.others]
    return tuple(Rewrite(at, "others to cpu", Device("")) for at in spans if at and all(spans))


def _left_arguments(trace: Trace) -> Iterator[Mismatch]:
    """`x.to(device) + y`, in a public function that the project doesn't call."""
    for summary in trace.summaries:
        function, found = summary.function, dict[Anchor | None, Mismatch]()
        is_public = not function.owner and not names.is_private(function.name)
        is_moving = is_public and "places" in summary.traits and summary.phase == "other"
        for event in summary.events if is_moving else ():
            if not isinstance(event, Same) or event.form:
                continue
            sides = (*event.strict, *event.lenient)
            sent = [each for each in sides if _is_sent(function, each.value)][:1]
            given = (o for o in sides if _is_argument(function, o.value.path) and o.value.is_tensor)
            if sent and (left := next((each for each in given if each.register), None)):
                point, origin = (
                    trace.point(function, event.at),
                    Origin("brought back", function, event.at),
                )
                found.setdefault(left.value.path, Mismatch(point, origin, left, sent))
        yield from found.values() if found and not any(trace.callers.calls(function)) else ()


def _is_argument(function: Function, anchor: object) -> bool:
    if not isinstance(anchor, Anchor) or anchor.function is not function or anchor.depth:
        return False
    return expectations.is_declared((function, anchor.parameter))


def _is_sent(function: Function, value: Value) -> bool:
    is_moved = any(_is_argument(function, each) for each in value.moved)
    return (
        is_moved and value.has_basis("chosen") and all(r.function is function for r in value.roots)
    )
