"""Gives the verdicts of DEV002 and DEV101 their repairs, with one choice of device for a file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from devlint import facts
from devlint.facts import CudaTest, Device, Repair, Rewrite, Verdict
from devlint.porting import checkpoints, choices, cuda_tests, following, obedience, ports, rewrites
from devlint.porting.chooser import Chooser, Need
from devlint.project import bindings
from devlint.verdicts.checks import (
    dev002_hard_coded_cuda,
    dev019_float64_on_mps,
    dev101_cuda_only_code,
)
from devlint.verdicts.cuda import survey
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.cuda.survey import TracedSite
from devlint.verdicts.grading import Grade, grade
from devlint.verdicts.repairs import fixed_devices
from devlint.verdicts.tracing import Point, Trace, guards, process_groups

Ported = Sequence[tuple[TracedSite, Grade, Repair]]


def verdicts(trace: Trace, is_porting: bool) -> Iterator[tuple[str, Verdict]]:
    """Each verdict with its rule's code. DEV101 is left out unless the user is porting."""
    graded = [*dev002_hard_coded_cuda.graded_sites(trace)]
    graded += dev101_cuda_only_code.guarded_sites(trace) if is_porting else ()
    raising = {use.point: use.call for use in dev002_hard_coded_cuda.raising_calls(trace)}
    uses = dev101_cuda_only_code.cuda_calls(trace, raising) if is_porting else ()
    calls = [(use.point, use.call) for use in uses]
    # A process group can't use MPS, so its script gets no choice of its own and keeps its tests.
    has_group = bool(graded or calls) and process_groups.always_needs_gpu(trace)
    if has_group:
        graded = [each for each in graded if each[0].site.form != "choice"]
        calls = [(point, call) for point, call in calls if not call.is_portable]
    ports_tests = is_porting and not has_group
    flags = [*cuda_tests.flags(trace)] if ports_tests else []

    tries = [ports.local_repair(trace, site) for site, _ in graded]
    amp = (point for point, call in calls if call.topic == "precision" and call.is_portable)
    near = {point: following.device(trace, Site(point, "default"), None) for point in amp}
    points = [point for point, device in near.items() if device is None]
    points += [point for point, is_portable in flags if is_portable]
    needs = [each for each in tries if isinstance(each, Need)]
    has_choices = any(isinstance(each, ports.Choosing) for each in tries)
    chooser = Chooser(trace, needs + [Need(point, "") for point in points], has_choices)
    devices = {point: chooser.device(Need(point, "")) for point in points}
    for point, device in near.items():  # A device that may be text has no `.type`.
        exact = chooser.shared(Need(point, "")) if device and device.may_be_text else None
        devices.setdefault(point, exact or device)
    repairs = [*ports.repairs(chooser, [site for site, _ in graded], tries)]
    ported = [
        (site, found, () if has_group and any(r.device.adds_choice for r in repair) else repair)
        for (site, found), repair in zip(graded, repairs, strict=True)
    ]

    yield from _of_sites(trace, ported)
    yield from (("DEV002", call) for call in raising.values())
    yield from (("DEV002", each) for each in obedience.ignored_switches(trace, chooser))
    yield from (("DEV002", each) for each in obedience.early_choices(trace))
    others: list[Verdict] = [replace(call, device=devices.get(point)) for point, call in calls]
    for point, is_portable in flags:
        at, device = trace.span(point), devices.get(point)
        others.append(CudaTest(at, role="flag", is_portable=is_portable, device=device))
    if ports_tests:
        fixed = {site.point for site, _, repair in ported if repair}
        fixed.update(point for point, call in (*calls, *raising.items()) if call.is_portable)
        cuda_only = {point: point in fixed for point in survey.needing_cuda(trace)}
        others += cuda_tests.requirements(trace, cuda_only)
        others += cuda_tests.around_moves(trace, cuda_only)
        others += cuda_tests.unused(trace)
        others += checkpoints.loads(trace)
        others += dev019_float64_on_mps.late_casts(trace)
        for cpu in cuda_tests.fallbacks(trace):
            at, repair = trace.span(cpu), ports.fallback_repair(chooser, cpu)
            others.append(CudaTest(at, repairs=(repair,), role="fallback", is_portable=True))
    yield from (("DEV101", each) for each in others)


def _of_sites(trace: Trace, ported: Ported) -> Iterator[tuple[str, Verdict]]:
    for entry, found, port in ported:
        # If an alias is this file's alone, one finding covers all its uses.
        is_private = entry.alias is not None and all(
            each.function.module is trace.module and not bindings.is_exported(trace.project, each)
            for each in entry.alias.bindings
        )
        users = [entry]
        if entry.site.form == "alias":
            port, users = _drop_alias(trace, entry, ported) if is_private else ((), [])
            failures = [failure for each in users for failure in each.failures]
            machines = dev002_hard_coded_cuda.fails_on(entry._replace(failures=failures))
            candidate = found.candidate._replace(failures=failures, fails_on=machines)
            found = grade(trace, candidate) if failures else found
        if entry.site.form == "alias" or not is_private:
            yield found.candidate.rule, _verdict(trace, entry, found, port, users)


def _drop_alias(trace: Trace, entry: TracedSite, ported: Ported) -> tuple[Repair, list[TracedSite]]:
    """Removes an alias if every read of it can be rewritten. Also gives the sites that read it."""
    found = entry.alias.bindings if entry.alias else []
    through = ((e, port) for e, _, port in ported if e.alias and e.alias.bindings == found)
    uses = [(each, port) for each, port in through if each.site.form != "alias"]
    covered = {(each.function, each.at) for each, _ in uses}
    reads = {each for binding in found for each in bindings.readers(binding)}
    whole = [rewrite for _, port in uses for rewrite in port]
    whole += [Rewrite(trace.span(trace.point(*each)), "remove", Device("")) for each in found]
    is_whole = reads <= covered and all(port for _, port in uses)
    return tuple(whole) * is_whole, [each for each, _ in uses]


def _verdict(
    trace: Trace, entry: TracedSite, found: Grade, port: Repair, users: list[TracedSite]
) -> Verdict:
    site, frame = entry.site, entry.site.point.frame
    failures = trace.described([failure for each in users for failure in each.failures])
    uses = tuple(trace.span(each.point) for each in users if each is not entry)
    if site.origin and site.origin.names_device:
        uses += fixed_devices.uses(trace, entry.placed)
    head = _redundant_test(trace, entry, port[0].device) if port else None
    test = None if head is None else guards.test_span(trace, Point(frame, head))
    is_bare = head is not None or not any(guards.gpu_tests(site.point))
    merged = rewrites.merged(trace, site, port[0].device, head) if port and is_bare else ()
    is_name = site.form in ("literal", "variable", "default", "choice")
    at = trace.span(Point(frame, site.inner) if is_name and site.inner is not None else site.point)
    return facts.Site(
        at,
        found.rating,
        failures,
        repairs=(port,) if port else (),
        form=site.form,
        name=site.name,
        uses=uses,
        test=test,
        merged=merged,
    )


def _redundant_test(trace: Trace, entry: TracedSite, device: Device) -> int | None:
    """The `if` around a site, if the device is the CPU wherever that test fails."""
    site, function = entry.site, entry.site.function
    test, _ = next(guards.gpu_tests(site.point), (None, True))
    if test is None or test in function.validations or site.form in ("alias", "choice"):
        return None
    is_machine = guards.asks_for_cuda(trace, function, test)
    if value := dict(following.chosen_devices(trace, site.point)).get(device.code):
        is_automatic = choices.is_automatic(value) and not value.origins
        is_decided = choices.is_decided_by(function, test, value, device.code)
        is_pointless = (is_machine and is_automatic) or is_decided
    else:
        is_met = entry.failures or site.point.phase == "model"
        is_asked = device.code == f"{guards.asked_tensor(trace, function, test)}.device"
        is_pointless = is_machine or is_asked or bool(is_met and device.code.endswith(".device"))
    return guards.whole_test(function, test, site.point.at) if is_pointless else None
