"""Facts about loaders whose settings need the CPU."""

from __future__ import annotations

from typing import Any

from devlint import facts
from devlint.flow.values import Origin
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts
from devlint.knowledge import training


def conflicts(case: Case, group: list[Origin]) -> Facts:
    for origin in group:
        setting: Any = origin.role
        if setting != "workers" or not _chooses_start_method(case):
            yield facts.LoaderConflict(case.span(origin), setting, case.source(origin))


def _chooses_start_method(case: Case) -> bool:
    others = case.evidence.project.holding(case.module, sorted(training.START_METHODS))
    return any(module.mentioning(*training.START_METHODS) for module in (case.module, *others))
