"""A loader whose workers, pinning or shuffling need the CPU."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from devlint import facts
from devlint.facts import Verdict
from devlint.flow.values import Origin
from devlint.knowledge import training
from devlint.verdicts.grading import ONLY_CUDA, Candidate, Shown, Strength, excuse, fields, grade
from devlint.verdicts.tracing import At, Failure, Trace


def check(trace: Trace) -> Iterator[Verdict]:
    for origin in trace.origins("loader"):
        failures = [Failure(trace.birth(origin))]
        if found := grade(trace, Candidate("DEV017", origin, failures, fails_on=ONLY_CUDA)):
            yield facts.Named(*fields(trace, found), name=origin.role)


@excuse("start-method", Strength.HABIT, "DEV017")
def start_method(trace: Trace, origin: Origin) -> Shown:
    """The project starts its workers other than by forking, so they can use CUDA."""
    others = trace.project.holding(trace.module, sorted(training.START_METHODS))
    for module in chain([trace.module], others) if origin.role == "workers" else ():
        for function in module.mentioning(*training.START_METHODS):
            if "fork" not in function.constants.values():
                return At(function)
    return None
