"""A tensor that is brought to the CPU, or an argument that isn't moved with another."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint import facts
from devlint.facts import Device, Repair, Rewrite, Verdict
from devlint.flow.summary import Does, Same, Summary
from devlint.flow.values import Anchor, Origin, Value
from devlint.knowledge import names
from devlint.project.symbols import Function
from devlint.verdicts.excuses import expectations
from devlint.verdicts.grading import Candidate, candidate_of, fields, grade, mismatches
from devlint.verdicts.repairs import moves, spelling
from devlint.verdicts.repairs.safety import edits
from devlint.verdicts.tracing import Mismatch, Point, Trace


def check(trace: Trace) -> Iterator[Verdict]:
    for origin in filter(trace.mismatches, [*trace.origins("brought back"), *_sent_to_cpu(trace)]):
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


def _sent_to_cpu(trace: Trace) -> Iterator[Origin]:
    """`x.to(device)`, where a call passes `"cpu"`. Records what the result meets in that call."""
    for summary in trace.summaries:
        function = summary.function
        for move in summary.events if "places" in summary.traits else ():
            is_move = isinstance(move, Does) and move.effect == "moved" and move.other
            roots = move.other.roots if isinstance(move, Does) and is_move else []
            if len(roots) == 1 and roots[0].function is function and roots[0].basis == "chosen":
                origin = Origin("brought back", function, move.at)
                trace.record(origin).mismatches[:] = _on_cpu_in_calls(trace, summary, roots, origin)
                yield origin


def _on_cpu_in_calls(
    trace: Trace, summary: Summary, device: list[Anchor], origin: Origin
) -> Iterator[Mismatch]:
    moved = summary.values[origin.at].moved
    for event in summary.events if moved else ():
        sides = (
            (*event.strict, *event.lenient) if isinstance(event, Same) and not event.form else ()
        )
        sent = [o for o in sides if o.value.roots == device and moved[0] in o.value.moved]
        rest = [o for o in sides if o.value.follows_device and device[0] not in o.value.roots]
        for caller, call in trace.callers.calls(summary.function) if sent and rest else ():
            given = [*(call.given or ())]
            frame = trace.enter(trace.point(caller.function, call.at), call, summary, given)
            left, point = frame.operand(sent[0]), Point(frame, event.at)
            others = [o for o in map(frame.operand, rest) if trace.callers.is_sent_to_gpu(o.value)]
            is_run = frame.binding and frame.binding.decide(point.context.tests) is not None
            if left.value.on_cpu and left.value.rank and others and is_run:
                yield Mismatch(point, origin, left, others)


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
