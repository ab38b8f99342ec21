"""What works on CUDA and on no other accelerator. `porting` makes the verdicts, with repairs."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import replace

from devlint import ir
from devlint.diagnostic import Target
from devlint.knowledge import operations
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


@excuse("cuda-branch", Strength.HABIT, "DEV101")
def cuda_branch(trace: Trace, use: CudaUse) -> Shown:
    """A test keeps the call to CUDA, and other devices lose nothing by that."""
    point, call, guard = use.point, use.call, guards.of(trace, use.point)
    if call.topic == "package" or guards.compares_devices(point):
        return call.topic != "package"
    if call.topic == "count":
        return guard in ("hardware", "flag")
    function, head = point.function, calls.enclosing_test(point)
    if head is None or not isinstance(head.op, ir.If):
        return guard == "hardware" and call.topic not in ("command", "precision")
    # Among CUDA's other settings it is at home, unless the test has to go for the sake of a move.
    start, end = function.first_operation(point.at), point.at + 1
    is_alone = (head.at + 1, head.op.otherwise, head.op.end) == (start, end, end)
    block = function.code.ops[head.at + 1 : head.op.otherwise]
    has_move = any(isinstance(op, ir.Call) and op.method in operations.SENDING for op in block)
    if call.topic == "setting":
        return not has_move and head
    if call.test is None:
        return guard == "hardware" and call.topic not in ("command", "precision")
    return not (is_alone or has_move) and head
