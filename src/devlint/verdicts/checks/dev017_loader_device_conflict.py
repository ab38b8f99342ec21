"""A loader whose workers, pinning or shuffling need the CPU."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from devlint import facts
from devlint.facts import Verdict
from devlint.flow.values import Origin
from devlint.knowledge import training
from devlint.project.symbols import Function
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
    if origin.role != "workers" or _forks(origin.function):
        return None
    return next((At(each) for each in _choosers(trace) if not _forks(each)), None)


@excuse("may-not-fork", Strength.WEAK_HABIT, "DEV017")
def may_not_fork(trace: Trace, origin: Origin) -> Shown:
    """Nothing asks for forked workers, which are the default only on Linux before Python 3.14."""
    return origin.role == "workers" and not any(map(_forks, [origin.function, *_choosers(trace)]))


def _choosers(trace: Trace) -> Iterator[Function]:
    """The functions that say how processes start."""
    others = trace.project.holding(trace.module, sorted(training.START_METHODS))
    for module in chain([trace.module], others):
        yield from module.mentioning(*training.START_METHODS)


def _forks(function: Function) -> bool:
    return "fork" in function.constants.values()
