"""A model that stays on the CPU, and is given inputs that are on a device."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import facts, ir
from devlint.facts import MAY_BE_NOTICED, Device, Repair, Rewrite, Verdict
from devlint.flow.values import Origin, leaves
from devlint.knowledge import libraries, operations
from devlint.project.symbols import Function, Variable
from devlint.verdicts import grading
from devlint.verdicts.grading import Shown, Strength, candidate_of, excuse, fields, grade
from devlint.verdicts.repairs import moves, spelling
from devlint.verdicts.tracing import At, Point, Trace


def check(trace: Trace) -> Iterator[Verdict]:
    for origin, verdict in unmoved(trace, "DEV015"):
        is_added, is_sent_back = bool(trace.uses(origin, "added")), origin.role == "sent back"
        yield facts.UnmovedModel(**vars(verdict), is_added=is_added, is_sent_back=is_sent_back)


def unmoved(trace: Trace, rule: str) -> Iterator[tuple[Origin, Verdict]]:
    """A layer that is built while a model runs belongs to DEV009."""
    for group in trace.by_operation("layer"):
        for origin in filter(trace.mismatches, group):
            candidate = candidate_of(trace, rule, origin)
            birth = trace.birth(origin, candidate.failures[0].point)
            in_model = birth.entry_phase == "model"
            if in_model == (rule == "DEV009") and (found := grade(trace, candidate)):
                yield origin, Verdict(*fields(trace, found, _move(trace, origin, birth, in_model)))
                break


def _move(trace: Trace, origin: Origin, birth: Point, in_model: bool) -> Repair:
    if trace.uses(origin, "written") or origin.role == "sent back":
        return ()
    met = moves.devices_at(trace, origin, grading.mismatches(trace, origin), "")
    device = next(met, None) or spelling.chosen(trace, birth)
    doubt = "the layer still gets new weights on each call" if in_model else MAY_BE_NOTICED
    return (Rewrite(trace.span(origin), "result", Device(device.code, doubt)),) if device else ()


@excuse("may-be-placed", Strength.HABIT, "DEV009", "DEV015")
def may_be_placed(trace: Trace, origin: Origin) -> Shown:
    """Its constructor gets options, or builds its weights, in a way that may place them."""
    return origin.role == "anywhere"


@excuse("moved-by-weight", Strength.HABIT, "DEV009", "DEV015")
def moved_by_weight(trace: Trace, origin: Origin) -> Shown:
    """The code moves its parameters one by one, as in `p.data = p.data.to(device)`."""
    weights = (each for each in trace.records if each.cause == "weights" and each.source == origin)
    sent = (use.point for each in weights for use in trace.uses(each, "moved"))
    return next((p for p in sent if isinstance(p.function.consumer(p.at), ir.Store)), None)


@excuse("moved-by-another-file", Strength.HABIT, "DEV015")
def moved_by_another_file(trace: Trace, origin: Origin) -> Shown:
    """It is a global or an attribute, and another file moves one of that name."""
    maker, stores = origin.function, trace.birth(origin).frame.summary.stores
    held = stores.items() if origin.role == "kept" or not maker.index else ()
    for name in (name for name, value in held if any(origin in e.origins for e in leaves(value))):
        others = (m for m in trace.project.holding(maker.module, [name]) if m is not maker.module)
        for function in (each for module in others for each in module.mentioning(name)):
            sent = (function.path(op.callee) for op in function.calls(operations.SENDING))
            if any(_may_be(function, path, maker, name) for path in sent):
                return At(function)
    return None


def _may_be(function: Function, path: str, maker: Function, name: str) -> bool:
    if maker.owner is None:
        return function.module.resolve(path) == Variable(maker.module, name)
    user = function.outermost.owner
    is_related = user and (maker.owner in user.ancestors or user in maker.owner.ancestors)
    return path.endswith(f".{name}") and bool(
        is_related or function.own_attributes([path]) != [name]
    )


@excuse("unknown-builder", Strength.WEAK_HABIT, "DEV015")
def unknown_builder(trace: Trace, origin: Origin) -> Shown:
    """It comes from `torch.hub`, a registry or an unknown builder, which may place it."""
    return trace.first(origin).name == libraries.ANY and trace.first(origin)
