"""A batch from a loader or a tokenizer that meets a tensor or a model on a device."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from devlint import ir
from devlint.facts import Device, Repair, Rewrite, Span, Verdict
from devlint.flow.values import Origin, Tag, Value
from devlint.knowledge import ecosystem, names, training
from devlint.project import loading
from devlint.project.symbols import Module
from devlint.verdicts.grading import (
    Grade,
    Shown,
    Strength,
    candidate_of,
    excuse,
    fields,
    grade,
    mismatches,
)
from devlint.verdicts.repairs import moves
from devlint.verdicts.tracing import At, Place, Trace

_SERVING = [f"def+{name}" for name in sorted(training.SERVING_METHODS)]


def check(trace: Trace) -> Iterator[Verdict]:
    # The variables that one statement takes from a batch get one finding.
    groups: dict[Span, list[tuple[Origin, Grade]]] = {}
    for origin in filter(trace.mismatches, trace.origins("batch")):
        if found := grade(trace, candidate_of(trace, "DEV006", origin)):
            groups.setdefault(trace.span(origin), []).append((origin, found))
    for group in groups.values():
        ranked = [moves.ranked(trace, origin, _move) for origin, _ in group]
        repairs = [sum((each[way] for each in ranked), ()) for way in (0, -1) if all(ranked)]
        severity = min(each.severity or "warning" for _, each in group)
        failures = [failure for _, each in group for failure in each.failures]
        yield Verdict(
            *fields(trace, group[0][1]._replace(severity=severity, failures=failures), *repairs)
        )


def _given(trace: Trace, origin: Origin) -> list[Value] | None:
    """What callers pass, if the batch is from something that is only named like a loader."""
    first = origin.source or origin
    if first.role != "assumed" or first.function.module is not trace.module:
        return None
    given = trace.callers.arguments((first.function, ~first.register)) if first.register else ()
    return [value for _, value in given]


@excuse("other-iterable", Strength.HABIT, "DEV006")
def other_iterable(trace: Trace, origin: Origin) -> Shown:
    """Callers pass a list, an object of their own, or a loader that moves its batches."""
    given = _given(trace, origin) or []
    is_placed = any(each.kind == "object" or each.data is Tag.PLACED_LOADER for each in given)
    return is_placed or (bool(given) and all(each.is_container for each in given))


@excuse("placing-library", Strength.HINT, "DEV006")
def placing_library(trace: Trace, origin: Origin) -> Shown:
    """The file uses Accelerate, Fabric, DeepSpeed or XLA, whose loaders move their batches."""
    users = (each for each in trace.module.functions() if each.mentions(ecosystem.PLACING_LOADERS))
    return _given(trace, origin) is not None and next(map(At, users), None)


@excuse("placing-dataset", Strength.HABIT, "DEV006")
def placing_dataset(trace: Trace, origin: Origin) -> Shown:
    """The file gets its data from code that has a dataset or collate function which moves it."""
    if _given(trace, origin) is not None or (origin.source or origin).role == "tokenizer":
        return None
    return _placing(trace, loading.used_by(trace.module), "data")


@excuse("placing-loader", Strength.HINT, "DEV006")
def placing_loader(trace: Trace, origin: Origin) -> Shown:
    """It is only named like a loader, and the project has a loader or dataset that moves data."""
    if not named_loader(trace, origin) or _has_moved_sibling(trace, origin):
        return None
    return _placing(
        trace, trace.project.holding(trace.module, ["collate_fn", *_SERVING]), "data", "other"
    )


def _placing(trace: Trace, modules: Iterable[Module], *phases: str) -> Place | None:
    for function in (each for module in modules for each in module.functions()):
        is_collating = names.is_collating(function.name)
        summary = (
            is_collating or function.name in training.SERVING_METHODS
        ) and trace.solver.finished(function)
        if summary and (is_collating or summary.phase in phases) and "places" in summary.traits:
            return At(function)
    return None


@excuse("named-loader", Strength.WEAK_HABIT, "DEV006")
def named_loader(trace: Trace, origin: Origin) -> Shown:
    """Only its name, or a move of one part of each element, suggests that it is a loader."""
    given, first = _given(trace, origin), origin.source or origin
    parameter = first.register and first.function.code.parameters[~first.register]
    if given is None or (parameter and "dataloader" in trace.module.original_types(parameter)):
        return None
    return (
        not any(each.kind == "loader" and not (each.alias or each.data) for each in given) and first
    )


def _has_moved_sibling(trace: Trace, part: Origin) -> bool:
    """Whether the code moves another part of the same batch, and so takes it to be on the CPU."""
    whole, made = part.source or part, trace.birth(part).frame.summary.origins
    return any(trace.uses(o, "moved") for o in made if whole in (o, o.source) and o != part)


def _move(trace: Trace, origin: Origin, device: Device) -> Repair:
    if origin.role == "tokenizer":
        return (
            Rewrite(trace.span(origin), "result", device._replace(doubt="it may be a plain dict")),
        )
    # Only a variable that itself went into a torch operation is known to be a tensor.
    for each in mismatches(trace, origin) if origin.source else ():
        point, birth = each.point, trace.birth(origin, each.point)
        is_same = (
            point.frame is birth.frame and point.function.path(each.operand.register) == origin.name
        )
        if is_same and not each.opaque and isinstance(bind := birth.op, ir.Bind):
            if point.value(bind.slot).rank == birth.value(bind.value).rank and birth.always_reaches(
                point
            ):
                return (Rewrite(trace.span(origin), "after", device, origin.name),)
    return ()
