"""A Pyro plate whose CPU indices meet a tensor on a device, or that an autoguide rebuilds."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import facts, ir
from devlint.facts import Device, Repair, Rewrite, Verdict
from devlint.flow.values import Origin
from devlint.verdicts.grading import Candidate, Shown, Strength, candidate_of, excuse, fields, grade
from devlint.verdicts.repairs import moves
from devlint.verdicts.tracing import Failure, Point, Trace


def check(trace: Trace) -> Iterator[Verdict]:
    for origin in filter(trace.mismatches, trace.origins("plate")):
        if found := grade(trace, candidate_of(trace, "DEV007", origin)):
            yield Verdict(*fields(trace, found, *moves.ranked(trace, origin, _place)))
    for guide in trace.origins("autoguide"):
        for plate, use in [*_placed_plates(trace, guide)][:1]:
            if found := grade(trace, Candidate("DEV007", guide, [Failure(use)])):
                at = trace.span(plate)
                yield facts.RebuiltPlate(*fields(trace, found), name=guide.name, plate=at)


def _place(trace: Trace, origin: Origin, device: Device) -> Repair:
    return (Rewrite(trace.span(origin), "argument", device, "device"),)


def _placed_plates(trace: Trace, guide: Origin) -> Iterator[tuple[Origin, Point]]:
    """Those of its model that have a device, with where their indices need it."""
    models = [use.other for use in trace.uses(guide, "guided")]
    for model in (each for each in models if each.module is not trace.module):
        trace.trace(trace.solver.summary(model.outermost))
    for plate in (each for each in trace.records if each.cause == "placed plate"):
        for _, point, _, _ in trace.uses(plate, "beside"):
            if point.frame.root.function in models and not isinstance(point.op, ir.Item):
                yield plate, point


@excuse("guide-in-list", Strength.HABIT, "DEV007")
def guide_in_list(trace: Trace, origin: Origin) -> Shown:
    """The guide is a part of an `AutoGuideList`, and gets its plates from that."""
    uses = trace.uses(origin, "passed") if origin.cause == "autoguide" else ()
    return next((use.point for use in uses if ir.member(use.point.op) in ("append", "add")), None)
