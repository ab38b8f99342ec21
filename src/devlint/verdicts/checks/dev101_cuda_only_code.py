"""What works on CUDA and on no other accelerator. `porting` makes the verdicts, with repairs."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import chain

from devlint import ir
from devlint.diagnostic import Target
from devlint.knowledge import operations, porting
from devlint.project import roles
from devlint.verdicts.cuda import calls, survey
from devlint.verdicts.cuda.calls import CudaUse
from devlint.verdicts.cuda.survey import TracedSite
from devlint.verdicts.grading import Candidate, Grade, Shown, Strength, excuse, grade
from devlint.verdicts.tracing import Point, Trace, guards


def guarded_sites(trace: Trace) -> Iterator[tuple[TracedSite, Grade]]:
    """Those that DEV002 leaves alone."""
    for site in survey.sites_in(trace):
        if survey.is_optional(trace, site) or survey.is_guarded(trace, site):
            if found := grade(trace, Candidate("DEV101", site, (), True, ("mps",))):
                yield site, found


def cuda_calls(trace: Trace, reported: Container[Point]) -> Iterator[CudaUse]:
    for use in (each for each in survey.calls_in(trace) if each.point not in reported):
        machines: tuple[Target, ...] = ("mps",) if use.point.context.gpu else ("cpu", "mps")
        if found := grade(trace, Candidate("DEV101", use, (), True, machines)):
            yield use._replace(call=replace(use.call, rating=found.rating))


@excuse("test-of-cuda", Strength.HABIT, "DEV101")
def test_of_cuda(trace: Trace, site: TracedSite | CudaUse) -> Shown:
    """It is in a unit test that is named for CUDA, or in the part of one that runs only there."""
    is_choice = isinstance(site, TracedSite) and site.site.form == "choice"
    is_guarded = not is_choice and guards.own(trace, site.point) in ("hardware", "flag", "required")
    function = site.function
    return roles.is_test_for_cuda(function) or (is_guarded and roles.is_test_code(function))


@excuse("full-precision", Strength.HABIT, "DEV101")
def full_precision(trace: Trace, use: CudaUse) -> Shown:
    """Autocast turns itself off without CUDA, and the project makes no tensor that needs it."""
    if use.call.topic != "precision" or use.call.is_portable:
        return None
    users = trace.project.holding(trace.module, sorted(porting.HALVES))
    is_lowered = any(each.mentioning(*porting.HALVES) for each in chain([trace.module], users))
    return not is_lowered


@excuse("cuda-branch", Strength.HABIT, "DEV101")
def cuda_branch(trace: Trace, use: CudaUse) -> Shown:
    """A test keeps the call to CUDA, and other devices lose nothing by that."""
    point, call, guard = use.point, use.call, guards.of(trace, use.point)
    if call.topic == "package" or guards.compares_devices(point):
        return call.topic != "package"
    if call.topic == "count":
        return guard in ("hardware", "flag")
    head = calls.enclosing_test(point)
    if call.topic != "command" or head is None or not isinstance(head.op, ir.If):
        return guard == "hardware" and not (call.topic == "precision" and call.is_portable)
    # A test that keeps a move from other devices has to go, and then the command needs its own.
    block = point.function.code.ops[head.at + 1 : head.op.otherwise]
    return all(ir.method(op) not in operations.SENDING for op in block) and head
