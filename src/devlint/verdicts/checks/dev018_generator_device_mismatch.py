"""A CPU generator that fills a tensor on a device, or the other way round."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.facts import Device, Named, Repair, Rewrite, Verdict
from devlint.flow.transfer.library.generators import DRAW
from devlint.flow.values import Origin
from devlint.knowledge import factories, operations
from devlint.verdicts.grading import Candidate, fields, grade, mismatches
from devlint.verdicts.repairs import moves
from devlint.verdicts.tracing import Mismatch, Trace


def check(trace: Trace) -> Iterator[Verdict]:
    for origin in filter(trace.mismatches, trace.origins("generator")):
        if origin.name == DRAW:
            yield from _drawn_on_cpu(trace, origin)
        elif found := grade(trace, Candidate("DEV018", origin, _on_every_path(trace, origin))):
            device = moves.device_at_birth(trace, origin) if origin.role == "default" else None
            device = device and Device(device.code, moves.OTHER_NUMBERS)
            repair = (Rewrite(trace.span(origin), "argument", device, "device"),) if device else ()
            yield Verdict(*fields(trace, found, repair))


def _on_every_path(trace: Trace, origin: Origin) -> list[Mismatch]:
    """A branch that gives a generator on a device in its place is the one that a GPU takes."""
    failures = mismatches(trace, origin) or trace.mismatches(origin)
    return [each for each in failures if not each.operand.value.anchors]


def _drawn_on_cpu(trace: Trace, draw: Origin) -> Iterator[Verdict]:
    """A generator that is handed in counts only if a caller is seen to have placed it."""
    failures = [each for each in trace.mismatches(draw) if each.other_values[0].kind == "generator"]
    if failures and (found := grade(trace, Candidate("DEV018", draw, failures))):
        point = trace.birth(draw)
        name = point.function.path(point.call.argument(None, "generator"))
        yield Named(*fields(trace, found, _on_its_device(trace, draw, name)), name=name)


def _on_its_device(trace: Trace, draw: Origin, generator: str) -> Repair:
    """Only a result that is moved at once can do without the CPU."""
    point = trace.birth(draw)
    given = point.value(point.call.argument(None, "generator") or 0)
    is_new = any(o.at == draw.at and o.name in factories.RANDOM for o in point.result.origins)
    is_moved = ir.method(point.function.consumer(draw.at)) in operations.SENDING
    is_sure = generator and given.kind == "generator" and not given.doubtful
    if not (is_sure and is_new and is_moved) or "device" in dict(point.call.keywords):
        return ()
    device = Device(f"{generator}.device", "the tensor is no longer drawn on the CPU")
    return (Rewrite(trace.span(draw), "argument", device, "device"),)
