"""Facts about batches that are never moved."""

from __future__ import annotations

from collections.abc import Iterable

from devlint import facts, ir
from devlint.facts import Device, Remedy
from devlint.flow.values import Origin, Tag, Value
from devlint.flow.verdicts import remedies
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts
from devlint.knowledge import names, training
from devlint.project import loading
from devlint.project.symbols import Module

_SERVING = [f"def+{name}" for name in sorted(training.SERVING_METHODS)]


def unmoved(case: Case, group: list[Origin]) -> Facts:
    failing = [each for each in group if case.conflicts(each) and not _is_placed_loader(case, each)]
    if not failing:
        return
    conflicts = [conflict for each in failing for conflict in case.conflicts(each)]
    each_ranked = [remedies.ranked(case, each, _move_batch) for each in failing]
    ways = (0, -1) if all(each_ranked) else ()
    options = tuple(tuple(move for each in each_ranked for move in each[way]) for way in ways)
    first = failing[0]
    is_sure = any(case.is_sure(each, met) for each in failing for met in case.conflicts(each))
    is_sure = is_sure and _is_shown_loader(case, first)
    meetings = case.meetings(conflicts)
    yield facts.CpuBatch(case.span(first), meetings, case.source(first), options, is_sure)


def _given_as_loader(case: Case, origin: Origin) -> list[Value] | None:
    """What callers pass, if the batch is from a parameter that is only named like a loader."""
    first = origin.source or origin
    if first.role != "assumed" or first.function.module is not case.module:
        return None
    if first.register is None:
        return []
    return [value for _, value in case.evidence.arguments((first.function, ~first.register))]


def _is_shown_loader(case: Case, origin: Origin) -> bool:
    given = _given_as_loader(case, origin)
    first = origin.source or origin
    parameters = first.function.code.parameters
    if given is None:
        return True
    if first.register and "dataloader" in case.module.original_types(parameters[~first.register]):
        return True
    return any(value.kind == "loader" and not (value.alias or value.data) for value in given)


def _is_placed_loader(case: Case, origin: Origin) -> bool:
    """Whether the loader, or the dataset behind it, may be one that moves its batches."""
    given = _given_as_loader(case, origin)
    if given is None:
        is_loaded = (origin.source or origin).role != "tokenizer"
        return is_loaded and _place_data(case, loading.loaded_by(case.module), "data")
    is_other_kind = given and all(value.is_container for value in given)
    if is_other_kind or any(
        value.kind == "object" or value.data is Tag.PLACED_LOADER for value in given
    ):
        return True
    if _has_moved_sibling(case, origin):
        return False
    others = case.evidence.project.holding(case.module, ["collate_fn", *_SERVING])
    return not _is_shown_loader(case, origin) and _place_data(case, others, "data", "other")


def _has_moved_sibling(case: Case, part: Origin) -> bool:
    """Whether the code moves another part of the same batch, and so takes it to be on the CPU."""
    whole, made = part.source or part, case.point(part).scene.summary.origins
    parts = (each for each in made if whole in (each, each.source) and each != part)
    return any(case.seen(each, "moved") for each in parts)


def _place_data(case: Case, modules: Iterable[Module], *phases: str) -> bool:
    """Whether one of these has a dataset or a collate function that gives tensors on a device."""
    for function in (each for module in modules for each in module.functions()):
        if function.name in training.SERVING_METHODS or names.is_collating(function.name):
            summary = case.solver.finished(function)
            if summary and summary.phase in phases and "places" in summary.traits:
                return True
    return False


def _move_batch(case: Case, origin: Origin, device: Device) -> Remedy:
    if origin.role == "tokenizer":
        return case.remedy(origin, "result", device._replace(doubt="it may be a plain dict"))
    # Only a variable that itself went into a torch operation is known to be a tensor.
    for conflict in case.conflicts(origin) if origin.source else ():
        point, birth = conflict.point, case.point(origin, conflict.point)
        name = point.function.path(conflict.operand.register)
        if point.scene is not birth.scene or name != origin.name or conflict.opaque:
            continue
        bind = birth.op
        assert isinstance(bind, ir.Bind)
        is_unchanged = point.value(bind.slot).rank == birth.value(bind.value).rank
        if is_unchanged and birth.always_reaches(point):
            return case.remedy(origin, "after", device, origin.name)
    return ()
