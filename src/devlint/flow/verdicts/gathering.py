"""The entry point of the analysis."""

from __future__ import annotations

from collections.abc import Callable

from devlint.facts import Fact
from devlint.flow.solver import Solver
from devlint.flow.values import Cause, Origin
from devlint.flow.verdicts import (
    batches,
    checkpoints,
    cpu_uses,
    cpu_values,
    fixed_devices,
    left_behind,
    loader_settings,
    marks,
    states,
    unmoved_models,
)
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.porting import doubles, plan
from devlint.project.imports import Project
from devlint.project.symbols import Module

# Each is given the origins of one cause at one operation.
_VERDICTS: dict[Cause, Callable[[Case, list[Origin]], cpu_values.Facts]] = {
    "factory": cpu_values.tensors,
    "batch": batches.unmoved,
    "plate": cpu_values.plates,
    "attribute": cpu_values.attributes,
    "placed attribute": cpu_values.attributes,
    "layer": unmoved_models.layers,
    "weights": unmoved_models.optimizers,
    "brought back": left_behind.brought_back,
    "generator": left_behind.generators,
    "loader": loader_settings.conflicts,
    "listed layers": cpu_values.listed_layers,
    "discarded move": cpu_values.discarded_moves,
    "device type": fixed_devices.device_types,
    "captured": fixed_devices.captured,
    "early": fixed_devices.early,
    "missing": fixed_devices.missing,
    "view": states.views,
    "cast": marks.casts,
    "load": checkpoints.loads,
    "autoguide": marks.autoguides,
    "moved parameter": marks.moved_parameters,
}


def facts_of(project: Project, solver: Solver, module: Module, is_porting: bool) -> list[Fact]:
    """What works on CUDA and the CPU, but on nothing else, is looked for only when porting."""
    case = Case(project, solver, module)
    groups: dict[tuple[Cause, object, object], list[Origin]] = {}
    for origin in case.origins():
        if origin.cause in _VERDICTS:
            # The variables that one statement takes from a batch get one finding.
            is_taken = origin.cause == "batch" and case.conflicts(origin)
            place = case.span(origin) if is_taken else origin.at
            groups.setdefault((origin.cause, origin.function, place), []).append(origin)
    found = [fact for group in groups.values() for fact in _VERDICTS[group[0].cause](case, group)]
    found += [*cpu_uses.conversions(case), *left_behind.arguments(case)]
    return [*found, *doubles.on_mps(case), *plan.facts_of(case, is_porting)]
