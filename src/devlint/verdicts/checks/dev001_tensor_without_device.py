"""A new CPU tensor that meets one on a device, or that leaves model code as it is."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import facts, ir
from devlint.facts import Device, Repair, Rewrite, Verdict
from devlint.flow.values import Origin
from devlint.knowledge import factories
from devlint.project import bindings
from devlint.project.symbols import Function
from devlint.verdicts import grading
from devlint.verdicts.excuses import expectations
from devlint.verdicts.grading import Candidate, Shown, Strength, excuse, mismatches
from devlint.verdicts.repairs import moves, spelling
from devlint.verdicts.tracing import Escape, Point, Trace, escapes

_OF_IMPORTED_VALUES = ("DEV001", "DEV008", "DEV009", "DEV015", "DEV016", "DEV018")


def check(trace: Trace) -> Iterator[Verdict]:
    for group in trace.by_operation("factory"):
        origin = next((each for each in group if mismatches(trace, each)), group[0])
        met = mismatches(trace, origin)
        failures = [*met] if met else [*trace.mismatches(origin), *escapes.of(trace, origin)]
        if failures and (found := grading.grade(trace, Candidate("DEV001", origin, failures))):
            repairs = moves.ranked(trace, origin, _place) if met else [_guessed(trace, origin)]
            yield _verdict(trace, origin, found, repairs)
    for point in _untraced(trace):
        grading.grade(trace, Candidate("DEV001", point, is_plain=True))


def _untraced(trace: Trace) -> Iterator[Point]:
    """The factories that the flow gives no origin. They are graded so that the reason is listed."""
    for summary in trace.summaries:
        is_exempt = any(each.default_device or each.no_gpu for _, each in summary.contexts)
        for at, op in summary.function.ops(ir.Call) if is_exempt else ():
            context, made = summary.context(at), summary.values[at]
            if (context.default_device or context.no_gpu) and not (made.anchors or made.origins):
                home, _, name = bindings.qualified(summary.function, at).partition(".")
                if home == "torch" and name in factories.ALL and "device" not in dict(op.keywords):
                    yield trace.point(summary.function, at)


def _verdict(trace: Trace, origin: Origin, found: grading.Grade, repairs: list[Repair]) -> Verdict:
    leaving = [each for each in found.failures if isinstance(each, Escape)]
    callers = (_returned_to(trace, origin, each.point) for each in mismatches(trace, origin))
    copies = (u for u in escapes.fills(trace, origin) if expectations.may_be_on_gpu(trace, u.other))
    return facts.CpuTensor(
        *grading.fields(trace, found, *repairs),
        omitted=origin.name if origin.role == "omitted" else "",
        returned_to=tuple(map(trace.span, filter(None, callers))),
        escapes=tuple(
            (e.effect, trace.span(e.point)) for e in leaving if e.kind == leaving[0].kind
        ),
        in_model=trace.birth(origin).phase == "model",
        fills=tuple(trace.span(use.point) for use in copies),
    )


def _returned_to(trace: Trace, origin: Origin, failure: Point) -> Point | None:
    """The call that hands the tensor to the function from which it goes on to fail."""
    frames = {each.frame for each in failure.stack()}
    birth, *calls = trace.birth(origin, failure).stack()
    return None if birth.frame in frames else next((c for c in calls if c.frame in frames), None)


@excuse("reported-elsewhere", Strength.PROOF, *_OF_IMPORTED_VALUES)
def reported_elsewhere(trace: Trace, origin: Origin) -> Shown:
    """It comes from another file, and has a finding there or where it first comes in."""
    source = origin.source
    if source is None or source.function.module is trace.module:
        return None
    twins = (o for o in trace.origins(origin.cause) if o.source == source and mismatches(trace, o))
    first = next(twins, origin)
    if first != origin and _raising(trace, origin) <= _raising(trace, first):
        return first
    home = trace.of(source.function.module)
    is_plain = source.cause == "factory" and not mismatches(trace, origin)
    is_escaping = is_plain and grading.unsilenced(home, escapes.of(home, source))
    return bool(is_escaping or mismatches(home, source)) and source


def _raising(trace: Trace, origin: Origin) -> set[tuple[Function, int]]:
    return {(each.point.function, each.point.at) for each in mismatches(trace, origin)}


def _place(trace: Trace, origin: Origin, device: Device) -> Repair:
    point, at = trace.birth(origin), trace.span(origin)
    keywords = dict(point.op.keywords) if isinstance(point.op, ir.Call) else {}
    takes_device = origin.name in factories.ALL - factories.WITHOUT_DEVICE_ARGUMENT
    # A moved tensor is no leaf, so one that wants gradients has to be created in place.
    may_move = "requires_grad" not in keywords or "generator" in keywords
    if origin.role == "omitted":
        return (Rewrite(at, "argument", device, origin.name),)
    is_random = origin.name in factories.RANDOM
    if takes_device and not (may_move and is_random) and not {"device", ""} & {*keywords}:
        device = Device(device.code, moves.OTHER_NUMBERS) if is_random else device
        return (Rewrite(at, "argument", device, "device"),)
    value = point.result
    return () if value.is_container or value.doubtful else (Rewrite(at, "result", device),)


def _guessed(trace: Trace, origin: Origin) -> Repair:
    device = spelling.guess(trace, trace.birth(origin))
    is_among_cpu = any(use.other.cpu_origins for use in trace.uses(origin, "beside"))
    return () if device is None or is_among_cpu else _place(trace, origin, device)
