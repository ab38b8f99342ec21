"""Facts about sites, each with its port and the test that the port makes pointless."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from devlint import facts
from devlint.facts import Device, Fact, Port, Rewrite
from devlint.flow.verdicts import fixed_devices
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.porting import bindings, choices, following, gates, rewrites, sites
from devlint.flow.verdicts.porting.sites import Site
from devlint.flow.verdicts.porting.survey import Entry
from devlint.flow.verdicts.scenes import Point

Ported = Sequence[tuple[Entry, Port]]


def of(case: Case, ported: Ported) -> Iterator[Fact]:
    for entry, port in ported:
        is_kept = _is_kept_here(case, entry)
        if entry.site.form == "alias":
            yield _alias(case, entry, ported) if is_kept else _fact(case, entry, (), [])
        elif not is_kept:
            yield _fact(case, entry, port, [entry])


def _is_kept_here(case: Case, entry: Entry) -> bool:
    """Whether it has an alias that is this file's alone, so that one finding covers all uses."""
    return entry.alias is not None and all(
        each.function.module is case.module
        and not bindings.is_exported(case.evidence.project, each)
        for each in entry.alias.bindings
    )


def _alias(case: Case, entry: Entry, ported: Ported) -> Fact:
    """It goes, if every read of it can be rewritten."""
    found = entry.alias.bindings if entry.alias else []
    through = ((e, port) for e, port in ported if e.alias and e.alias.bindings == found)
    uses = [(each, port) for each, port in through if each.site.form != "alias"]
    covered = {(each.site.function, each.site.point.at) for each, _ in uses}
    reads = {each for binding in found for each in bindings.readers(binding)}
    whole = [rewrite for _, port in uses for rewrite in port]
    whole += [
        Rewrite(case.span(sites.point_at(case, *each)), "remove", Device("")) for each in found
    ]
    is_whole = reads <= covered and all(port for _, port in uses)
    return _fact(case, entry, tuple(whole) * is_whole, [each for each, _ in uses])


def _fact(case: Case, entry: Entry, port: Port, users: list[Entry]) -> Fact:
    site, scene = entry.site, entry.site.point.scene
    meetings = case.meetings([conflict for each in users for conflict in each.conflicts])
    uses = tuple(case.span(each.site.point) for each in users if each is not entry)
    if site.origin and site.origin.names_device:
        uses += fixed_devices.uses(case, entry.placed)
    head = _pointless(case, entry, port[0].device) if port else None
    test = None if head is None else gates.test_span(case, Point(scene, head))
    is_bare = head is not None or not any(gates.gpu_tests(site.point))
    merged = rewrites.merged(case, site, port[0].device, head) if port and is_bare else ()
    is_name = site.form in ("literal", "variable", "default", "choice")
    at = case.span(Point(scene, site.inner) if is_name and site.inner is not None else site.point)
    kind = facts.FailingSite if entry.standing == "failing" else facts.GuardedSite
    return kind(at, site.form, site.name, meetings, _fails_on(site), uses, port, test, merged)


def _pointless(case: Case, entry: Entry, device: Device) -> int | None:
    """The `if` around a site, if the device is the CPU wherever that test fails."""
    site, function = entry.site, entry.site.function
    test, _ = next(gates.gpu_tests(site.point), (None, True))
    if test is None or test in function.validations or site.form in ("alias", "choice"):
        return None
    is_machine = gates.asks_for_cuda(case, function, test)
    if value := dict(following.chosen_devices(case, site.point)).get(device.code):
        is_automatic = choices.is_automatic(value) and not value.origins
        is_pointless = (is_machine and is_automatic) or choices.is_decided_by(
            function, test, value, device.code
        )
    else:
        is_met = entry.conflicts or site.point.scene.summary.phase == "model"
        is_asked = device.code == f"{gates.asked_tensor(case, function, test)}.device"
        is_pointless = is_machine or is_asked or bool(is_met and device.code.endswith(".device"))
    return gates.whole_test(function, test, site.point.at) if is_pointless else None


def _fails_on(site: Site) -> facts.Elsewhere:
    point = site.point
    if point.context.gpu - {"hardware"}:  # That there is a GPU doesn't say that it is in use.
        return "gpu"
    # A tensor type leaves a tensor on the GPU that it is on.
    return (
        "cpu" if site.form == "cast" and point.value(point.call.callee).follows_device else "both"
    )
