"""The entry point of porting: surveys a file, shares out its device, and gives the facts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from devlint.facts import CudaCall, CudaTest, Fact
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.porting import cuda_tests, flags, following, ports, site_facts
from devlint.flow.verdicts.porting.chooser import Need
from devlint.flow.verdicts.porting.ports import Sharing, Wish
from devlint.flow.verdicts.porting.sites import Site
from devlint.flow.verdicts.porting.survey import Survey
from devlint.flow.verdicts.scenes import Point


def facts_of(case: Case, is_porting: bool) -> Iterator[Fact]:
    survey = Survey(case)
    wanted = ("failing", "guarded") if is_porting else ("failing",)
    entries = [each for each in survey.entries if each.standing in wanted]
    calls = (
        [_with_near_device(case, *each) for each in survey.reported_calls()] if is_porting else []
    )
    questions = [*flags.deciding(survey)] if is_porting else []

    tries = [ports.first_try(case, each) for each in entries]
    needy = [point for point, call in calls if _needs_device(call)]
    needy += [point for point, is_portable in questions if is_portable]
    wishes = [each for each in tries if isinstance(each, Wish)]
    sharing = Sharing(case, wishes + [Wish(Need(point, "")) for point in needy])
    shared = {point: sharing.device(Need(point, "")) for point in needy}
    ported = [
        (entry, sharing.port(entry, tried) if isinstance(tried, Wish) else tried)
        for entry, tried in zip(entries, tries, strict=True)
    ]

    yield from site_facts.of(case, ported)
    yield from (replace(call, device=call.device or shared.get(point)) for point, call in calls)
    yield from (CudaTest(case.span(p), "flag", is_ok, shared.get(p)) for p, is_ok in questions)
    if is_porting:
        fixed = {entry.site.point for entry, port in ported if port}
        fixed.update(point for point, call in calls if call.neutral)
        tied = {point: point in fixed for point in survey.tied()}
        yield from cuda_tests.requirements(case, tied)
        yield from cuda_tests.around_moves(case, tied)
        yield from flags.unused(case)


def _needs_device(call: CudaCall) -> bool:
    return call.topic == "precision" and bool(call.neutral) and not call.device


def _with_near_device(case: Case, point: Point, call: CudaCall) -> tuple[Point, CudaCall]:
    near = following.device(case, Site(point, "default"), None) if _needs_device(call) else None
    return point, replace(call, device=near)
