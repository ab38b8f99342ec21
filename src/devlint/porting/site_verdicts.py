"""Verdicts on sites, each with its repair and the test that the repair makes pointless."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from devlint import facts
from devlint.facts import Device, Repair, Rewrite, Verdict
from devlint.porting import choices, following, rewrites
from devlint.project import bindings
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.cuda.survey import TracedSite
from devlint.verdicts.grading import Grade, grade
from devlint.verdicts.repairs import fixed_devices
from devlint.verdicts.tracing import Point, Trace, guards

Ported = Sequence[tuple[TracedSite, Grade, Repair]]


def of(trace: Trace, ported: Ported) -> Iterator[tuple[str, Verdict]]:
    for entry, found, port in ported:
        is_kept, users = _is_kept_here(trace, entry), [entry]
        if entry.site.form == "alias":
            port, users = _alias(trace, entry, ported) if is_kept else ((), [])
            failures = [failure for each in users for failure in each.failures]
            found = grade(trace, found.candidate._replace(failures=failures)) if failures else found
        if entry.site.form == "alias" or not is_kept:
            yield found.candidate.rule, _verdict(trace, entry, found, port, users)


def _is_kept_here(trace: Trace, entry: TracedSite) -> bool:
    """Whether it has an alias that is this file's alone, so that one finding covers all uses."""
    return entry.alias is not None and all(
        each.function.module is trace.module and not bindings.is_exported(trace.project, each)
        for each in entry.alias.bindings
    )


def _alias(trace: Trace, entry: TracedSite, ported: Ported) -> tuple[Repair, list[TracedSite]]:
    """It goes, if every read of it can be rewritten. Those come with the repair."""
    found = entry.alias.bindings if entry.alias else []
    through = ((e, port) for e, _, port in ported if e.alias and e.alias.bindings == found)
    uses = [(each, port) for each, port in through if each.site.form != "alias"]
    covered = {(each.site.function, each.site.point.at) for each, _ in uses}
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
    uses = tuple(trace.span(each.site.point) for each in users if each is not entry)
    if site.origin and site.origin.names_device:
        uses += fixed_devices.uses(trace, entry.placed)
    head = _pointless(trace, entry, port[0].device) if port else None
    test = None if head is None else guards.test_span(trace, Point(frame, head))
    is_bare = head is not None or not any(guards.gpu_tests(site.point))
    merged = rewrites.merged(trace, site, port[0].device, head) if port and is_bare else ()
    is_name = site.form in ("literal", "variable", "default", "choice")
    at = trace.span(Point(frame, site.inner) if is_name and site.inner is not None else site.point)
    return facts.Site(
        at,
        found.severity or "warning",
        failures,
        None,
        (port,) if port else (),
        form=site.form,
        name=site.name,
        fails_on=_fails_on(site),
        uses=uses,
        test=test,
        merged=merged,
    )


def _pointless(trace: Trace, entry: TracedSite, device: Device) -> int | None:
    """The `if` around a site, if the device is the CPU wherever that test fails."""
    site, function = entry.site, entry.site.function
    test, _ = next(guards.gpu_tests(site.point), (None, True))
    if test is None or test in function.validations or site.form in ("alias", "choice"):
        return None
    is_machine = guards.asks_for_cuda(trace, function, test)
    if value := dict(following.chosen_devices(trace, site.point)).get(device.code):
        is_automatic = choices.is_automatic(value) and not value.origins
        is_pointless = (is_machine and is_automatic) or choices.is_decided_by(
            function, test, value, device.code
        )
    else:
        is_met = entry.failures or site.point.phase == "model"
        is_asked = device.code == f"{guards.asked_tensor(trace, function, test)}.device"
        is_pointless = is_machine or is_asked or bool(is_met and device.code.endswith(".device"))
    return guards.whole_test(function, test, site.point.at) if is_pointless else None


def _fails_on(site: Site) -> facts.Elsewhere:
    point = site.point
    if point.context.gpu - {"hardware"}:  # That there is a GPU doesn't say that it is in use.
        return "gpu"
    # A tensor type leaves a tensor on the GPU that it is on.
    return (
        "cpu" if site.form == "cast" and point.value(point.call.callee).follows_device else "both"
    )
