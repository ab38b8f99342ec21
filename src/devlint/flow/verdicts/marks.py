"""Facts about casts, parameters and guides, from the marks on their values."""

from __future__ import annotations

from devlint import facts, ir
from devlint.facts import Device
from devlint.flow.values import MANY, Origin
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts
from devlint.flow.verdicts.safety import edits
from devlint.flow.verdicts.scenes import Point
from devlint.flow.verdicts.tracing import Seen


def _seen(case: Case, group: list[Origin], *effects: str) -> list[Seen]:
    return [each for origin in group for each in case.seen(origin, *effects)]


def casts(case: Case, group: list[Origin]) -> Facts:
    origin, has_device = group[0], group[0].role == "keyword"
    casts = [each for each in _seen(case, group, "cast") if each.point.at == origin.at]
    is_moved_later = any(ir.member(each.point.op) == "to" for each in _seen(case, group, "moved"))
    if not casts or not (has_device or not (is_moved_later or casts[0].point.context.no_gpu)):
        return
    point, (source, target) = casts[0].point, casts[0].other
    if not (has_device or case.evidence.may_be_on_gpu(target.placed_like())):
        return
    every_use = _seen(case, group, "needs dtype")
    is_labels = source.rank in (1, MANY)
    accepted = {"bool": ("bool", "index"), "int": ("int", "index", "class" * is_labels)}
    families = accepted.get(source.dtype, ()) if target.dtype != source.dtype else ()
    uses = [each for each in every_use if each.other in families]
    # A 0-dim tensor needs no move, so the cast is there for its dtype.
    is_matched = any(each.other == "same" for each in every_use)
    is_scalar = source.rank == 0 or (source.rank is None and is_matched)
    if is_scalar and not uses and not has_device:
        return
    # Unlike `to`, `type_as` goes on following its argument in a traced graph.
    if not (uses or has_device) and point.call.method == "type_as" and case.uses("trace"):
        return
    makes_floats = target.dtype in ("float", "double")
    doubt = "other uses may need the dtype that it copies" if uses else _doubt(case, point)
    spans = tuple(case.span(each.point) for each in uses)
    at, made_at = case.span(origin), case.source(origin)
    yield facts.CastMove(at, has_device, made_at, spans, makes_floats, doubt)


def _doubt(case: Case, cast: Point) -> str:
    """`.type(x.type())` sends a tensor to the current GPU, and `.to(x)` to that of `x`."""
    if cast.call.method == "type_as":
        return edits.calling_method(case, cast, cast.call.callee)
    if case.uses("trace"):
        return edits.TRACED
    given = cast.function.op(next(iter(cast.call.arguments), None))
    name = cast.function.path(given.callee) if isinstance(given, ir.Call) else ""
    return edits.placing(case, cast)(Device(f"{name}.device")).doubt


def moved_parameters(case: Case, group: list[Origin]) -> Facts:
    for seen in case.seen(group[0], "assigned")[:1]:
        yield facts.MovedParameter(case.span(group[0]), seen.other)


def autoguides(case: Case, group: list[Origin]) -> Facts:
    guide = group[0]
    # The parts of an `AutoGuideList` get their plates from the list.
    if any(ir.member(each.point.op) in ("append", "add") for each in case.seen(guide, "passed")):
        return
    models = [each.other for each in case.seen(guide, "guided")]
    for model in (each for each in models if each.module is not case.module):
        case.tracer.trace(case.solver.summary(model.outermost))
    for plate in (each for each in case.tracer.records if each.cause == "placed plate"):
        for use in case.seen(plate, "companion"):
            if use.point.scene.root.function in models and not isinstance(use.point.op, ir.Item):
                places = case.span(plate), case.span(use.point)
                yield facts.RebuiltPlate(case.span(guide), guide.name, *places)
                return
