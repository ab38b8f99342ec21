"""Gives the verdicts of DEV002 and DEV101 their repairs, with one choice of device for a file."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from devlint.facts import CudaCall, CudaTest, Verdict
from devlint.porting import cuda_tests, flags, following, ports, site_verdicts
from devlint.porting.chooser import Need
from devlint.verdicts.checks import dev002_hard_coded_cuda, dev101_cuda_only_code
from devlint.verdicts.cuda import survey
from devlint.verdicts.cuda.calls import CudaUse
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.tracing import Trace


def verdicts(trace: Trace, is_porting: bool) -> Iterator[tuple[str, Verdict]]:
    """Each after its rule's code. DEV101 is left out unless the user is porting."""
    graded = [*dev002_hard_coded_cuda.failing_sites(trace)]
    graded += dev101_cuda_only_code.guarded_sites(trace) if is_porting else ()
    uses = dev101_cuda_only_code.cuda_calls(trace) if is_porting else ()
    calls = [(use.point, _with_near_device(trace, use)) for use in uses]
    questions = [*flags.deciding(trace)] if is_porting else []

    tries = [ports.first_try(trace, site) for site, _ in graded]
    points = [point for point, call in calls if _needs_device(call)]
    points += [point for point, is_portable in questions if is_portable]
    needs = [each for each in tries if isinstance(each, Need)]
    shared = ports.SharedDevice(trace, needs + [Need(point, "") for point in points])
    devices = {point: shared.device(Need(point, "")) for point in points}
    ported = [
        (site, found, shared.port(site, tried) if isinstance(tried, Need) else tried)
        for (site, found), tried in zip(graded, tries, strict=True)
    ]

    yield from site_verdicts.of(trace, ported)
    others: list[Verdict] = [replace(c, device=c.device or devices.get(p)) for p, c in calls]
    for point, is_portable in questions:
        others.append(
            CudaTest(
                trace.span(point), role="flag", is_portable=is_portable, device=devices.get(point)
            )
        )
    if is_porting:
        fixed = {site.point for site, _, repair in ported if repair}
        fixed.update(point for point, call in calls if call.neutral)
        tied = {point: point in fixed for point in survey.tied(trace)}
        others += [*cuda_tests.requirements(trace, tied), *cuda_tests.around_moves(trace, tied)]
        others += flags.unused(trace)
    yield from (("DEV101", each) for each in others)


def _needs_device(call: CudaCall) -> bool:
    return call.topic == "precision" and bool(call.neutral) and not call.device


def _with_near_device(trace: Trace, use: CudaUse) -> CudaCall:
    site = Site(use.point, "default")
    return replace(
        use.call, device=following.device(trace, site, None) if _needs_device(use.call) else None
    )
