"""A batch from a loader or a tokenizer that meets a tensor or a model on a device."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.facts import Device, Repair, Rewrite, Span, Verdict
from devlint.flow.values import Origin, Tag, Value, leaves
from devlint.knowledge import ecosystem, names, training
from devlint.project import loading
from devlint.project.iteration import breadth_first
from devlint.verdicts import grading
from devlint.verdicts.grading import Shown, Strength, candidate_of, excuse, fields, grade
from devlint.verdicts.repairs import moves
from devlint.verdicts.tracing import At, Trace


def check(trace: Trace) -> Iterator[Verdict]:
    # The variables that one statement takes from a batch get one finding.
    groups: dict[Span, list[tuple[Origin, grading.Grade]]] = {}
    for origin in filter(trace.mismatches, trace.origins("batch")):
        if found := grade(trace, candidate_of(trace, "DEV006", origin)):
            groups.setdefault(trace.span(origin), []).append((origin, found))
    for group in groups.values():
        ranked = [moves.ranked(trace, origin, _move) for origin, _ in group]
        repairs = [sum((each[way] for each in ranked), ()) for way in (0, -1) if all(ranked)]
        worst = min((each for _, each in group), key=lambda each: each.rating.severity)
        failures = [failure for _, each in group for failure in each.failures]
        whole = worst._replace(candidate=group[0][1].candidate, failures=failures)
        yield Verdict(*fields(trace, whole, *repairs))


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
    return _is_only_assumed(trace, origin) and next(map(At, users), None)


@excuse("placing-dataset", Strength.HABIT, "DEV006")
def placing_dataset(trace: Trace, origin: Origin) -> Shown:
    """The file gets its data from code that has a dataset or collate function which moves it."""
    if _given(trace, origin) is not None or (origin.source or origin).role == "tokenizer":
        return None
    for function in (f for module in loading.used_by(trace.module) for f in module.functions()):
        is_collating = names.is_collating(function.name)
        if is_collating or function.name in training.SERVING_METHODS:
            summary = trace.solver.finished(function)
            if summary and (is_collating or summary.phase == "data") and "places" in summary.traits:
                return At(function)
    return None


@excuse("processor-keeps-device", Strength.HABIT, "DEV006")
def processor_keeps_device(trace: Trace, origin: Origin) -> Shown:
    """Callers hand the processor a tensor on a GPU, and it leaves tensors where they are."""
    call = trace.birth(trace.first(origin))
    if trace.first(origin).role != "tokenizer" or call.call.argument(None, "text") is not None:
        return None
    paths = filter(None, (call.value(each).path for each in call.call.given))
    given = [value for path in paths for value in trace.callers.given(path)]
    return any(each.is_tensor and trace.callers.is_sent_to_gpu(each) for each in given) and call


@excuse("same-batch", Strength.PROOF, "DEV006")
def same_batch(trace: Trace, origin: Origin) -> Shown:
    """It is computed from a variable that has a finding of its own."""
    earlier = breadth_first(trace.parts(origin), trace.parts)
    return next((each for each in earlier if grading.mismatches(trace, each)), None)


@excuse("moved-sibling", Strength.WEAK_HABIT, "DEV006")
def moved_sibling(trace: Trace, origin: Origin) -> Shown:
    """Only the move of a value that came with it suggests that it is on the CPU."""
    return trace.first(origin).role == "sibling"


@excuse("named-transform", Strength.WEAK_HABIT, "DEV006")
def named_transform(trace: Trace, origin: Origin) -> Shown:
    """It comes from something that is only named like a transform, and that may move it."""
    return trace.first(origin).role == "transformed"


@excuse("placed-by-caller", Strength.HABIT, "DEV006")
def placed_by_caller(trace: Trace, origin: Origin) -> Shown:
    """Its sibling's move is only a precaution, as a caller passes values that are on a device."""
    first = trace.first(origin)
    if first.role != "sibling" or not first.register:
        return None
    given = trace.callers.given(trace.root(first.function).summary.parameters[~first.register])
    return any(trace.callers.is_sent_to_gpu(leaf) for each in given for leaf in leaves(each))


@excuse("named-loader", Strength.WEAK_HABIT, "DEV006")
def named_loader(trace: Trace, origin: Origin) -> Shown:
    """Only its name, or a move of one part of each element, suggests that it is a loader."""
    first = origin.source or origin
    if not _is_only_assumed(trace, origin):
        return None
    parameter = first.register and first.function.code.parameters[~first.register]
    return not (parameter and "dataloader" in trace.module.original_types(parameter)) and first


def _is_only_assumed(trace: Trace, origin: Origin) -> bool:
    """Whether no caller is seen to pass a plain `DataLoader`."""
    given = _given(trace, origin)
    loaders = (each for each in given or () if each.kind == "loader")
    return given is not None and all(each.alias or each.data for each in loaders)


def _move(trace: Trace, origin: Origin, device: Device) -> Repair:
    if origin.role == "tokenizer":
        doubted = device._replace(doubt="it may be a plain dict")
        return (Rewrite(trace.span(origin), "result", doubted),)
    # Only a variable that itself went into a torch operation is known to be a tensor.
    for each in grading.mismatches(trace, origin) if origin.source else ():
        point, birth = each.point, trace.birth(origin, each.point)
        name = point.function.path(each.operand.register)
        is_same = point.frame is birth.frame and name == origin.name
        if is_same and not each.opaque and isinstance(bind := birth.op, ir.Bind):
            is_whole = point.value(bind.slot).rank == birth.value(bind.value).rank
            if is_whole and birth.always_reaches(point):
                return (Rewrite(trace.span(origin), "after", device, origin.name),)
    return ()
