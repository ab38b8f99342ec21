"""A new CPU tensor that meets one on a device, or that leaves model code as it is."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import facts, ir
from devlint.facts import Device, Repair, Rewrite, Verdict
from devlint.flow.values import Origin
from devlint.knowledge import factories
from devlint.project.symbols import Function
from devlint.verdicts.excuses import expectations
from devlint.verdicts.grading import (
    Candidate,
    Shown,
    Strength,
    excuse,
    fields,
    grade,
    mismatches,
    standing,
)
from devlint.verdicts.repairs import moves, spelling
from devlint.verdicts.tracing import Escape, Trace, escapes


def check(trace: Trace) -> Iterator[Verdict]:
    for group in trace.by_operation("factory"):
        origin = next((each for each in group if mismatches(trace, each)), group[0])
        met = mismatches(trace, origin)
        failures = [*met] if met else [*trace.mismatches(origin), *escapes.of(trace, origin)]
        if failures and (found := grade(trace, Candidate("DEV001", origin, failures))):
            leaving = [each for each in found.failures if isinstance(each, Escape)]
            calls = (
                call for each in met for call in [*trace.birth(origin, each.point).stack()][1:][-1:]
            )
            copies = (
                use
                for use in escapes.fills(trace, origin)
                if expectations.may_be_on_gpu(trace, use.other)
            )
            repairs = moves.ranked(trace, origin, _place) if met else [_guessed(trace, origin)]
            yield facts.CpuTensor(
                *fields(trace, found, *repairs),
                omitted=origin.name if origin.role == "omitted" else "",
                returned_to=tuple(map(trace.span, calls)),
                escapes=tuple(
                    (e.effect, trace.span(e.point)) for e in leaving if e.kind == leaving[0].kind
                ),
                in_model=trace.birth(origin).phase == "model",
                fills=tuple(trace.span(use.point) for use in copies),
            )


@excuse(
    "reported-elsewhere", Strength.PROOF, "DEV001", "DEV008", "DEV009", "DEV015", "DEV016", "DEV018"
)
def reported_elsewhere(trace: Trace, origin: Origin) -> Shown:
    """It comes from another file, and has a finding there or where it first comes in."""
    source = origin.source
    if source is None or source.function.module is trace.module:
        return None
    twins = (o for o in trace.origins(origin.cause) if o.source == source and mismatches(trace, o))
    first = next(twins, origin)
    if first != origin and _raising(trace, origin) <= _raising(trace, first):
        return first
    home, is_plain = (
        trace.of(source.function.module),
        source.cause == "factory" and not mismatches(trace, origin),
    )
    return (
        bool(mismatches(home, source) or (is_plain and standing(home, escapes.of(home, source))))
        and source
    )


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
    if (
        takes_device
        and not (may_move and origin.name in factories.RANDOM)
        and not {"device", ""} & {*keywords}
    ):
        if origin.name in factories.RANDOM:
            device = Device(device.code, moves.OTHER_NUMBERS)
        return (Rewrite(at, "argument", device, "device"),)
    value = point.frame.summary.values[origin.at]
    return () if value.is_container or value.doubtful else (Rewrite(at, "result", device),)


def _guessed(trace: Trace, origin: Origin) -> Repair:
    device = spelling.guess(trace, trace.birth(origin))
    is_among_cpu = any(use.other.cpu_origins for use in trace.uses(origin, "companion"))
    return () if device is None or is_among_cpu else _place(trace, origin, device)
