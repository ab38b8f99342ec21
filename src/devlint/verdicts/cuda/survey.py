"""The sites that tie a file to CUDA, and whether each fails on a machine without it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from devlint import ir
from devlint.flow.values import Origin
from devlint.knowledge import ecosystem, names
from devlint.project import choosers
from devlint.project.symbols import Function
from devlint.verdicts.cuda import calls, sites, tensor_types
from devlint.verdicts.cuda.calls import CudaUse
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.cuda.tensor_types import Alias
from devlint.verdicts.grading import mismatches
from devlint.verdicts.tracing import Mismatch, Point, Trace, cached, guards


class TracedSite(NamedTuple):
    function: Function
    at: int
    site: Site
    alias: Alias | None  # The alias of a tensor type that it defines or goes through.
    placed: list[Origin]  # The origins of the values that it puts on its device.
    failures: list[Mismatch]  # Theirs, apart from the excused ones.

    @property
    def point(self) -> Point:
        return self.site.point


@cached()
def sites_in(trace: Trace) -> list[TracedSite]:
    if not trace.module.uses_torch and trace.module.packages & ecosystem.OTHER_FRAMEWORKS:
        return []  # They have `.cuda()` too.
    finders = (sites.moves, sites.literals, sites.omissions, sites.current_devices)
    direct, found = [(site, None) for find in finders for site in find(trace)], []
    for site, alias in (*direct, *tensor_types.found_in(trace)):
        placed = []
        if origin := site.origin:
            placed = trace.placements(origin) if origin.names_device else [origin]
        found.append(traced(trace, site, alias, placed))
    return found


def calls_in(trace: Trace, names: Iterable[str] = ()) -> list[CudaUse]:
    """Those that aren't sites too, as `x.to(torch.cuda.current_device())` is."""
    taken = {each.point for each in sites_in(trace)}
    found = calls.named(trace, names) if names else calls.found_in(trace)
    return [e for e in found if e.point.to(sites.wrapped(e.function, e.at)[0]) not in taken]


def traced(trace: Trace, site: Site, alias: Alias | None, placed: list[Origin]) -> TracedSite:
    failures = mismatches_of(trace, placed)
    return TracedSite(site.function, site.point.at, site, alias, placed, failures)


def mismatches_of(trace: Trace, origins: list[Origin]) -> list[Mismatch]:
    return [failure for each in origins for failure in mismatches(trace, each)]


def needing_cuda(trace: Trace) -> list[Point]:
    """All that would fail on another accelerator, if a test for CUDA let that pass."""
    found = [each.point for each in sites_in(trace) if each.site.kind == "cuda"]
    found += [each.point for each in calls.found_in(trace) if each.call.topic != "precision"]
    others = (each for each in found if not choosers.is_chooser(each.function))
    return [each for each in others if not guards.compares_devices(each)]


def other_kinds(choice: Site) -> set[str]:
    """The kinds of device on the other paths of a choice. An unknown one is empty."""
    ops = map(choice.function.op, sites.alternatives(choice))
    return {sites.device_name(op).partition(":")[0] for op in ops}


def is_optional(trace: Trace, traced: TracedSite) -> bool:
    """Whether the user or the machine may choose another device in its place."""
    site = traced.site
    if site.form != "choice":
        is_query = site.form == "literal" and site.inner is None  # `torch.cuda.current_device()`.
        has_cpu_type = bool(traced.alias and traced.alias.is_chosen)
        return site.form in ("default", "type test") or is_query or has_cpu_type
    kinds, guard = other_kinds(site), guards.of(trace, site.point)
    if kinds == {"cpu"}:  # `"cuda" if x.is_cuda else "cpu"` chooses the wrong GPU.
        return not (guard == "input" and site.origin)
    # Where the other paths read a tensor's device, nothing chooses between machines.
    others = map(site.function.op, sites.alternatives(site))
    holders = (op.holder for op in others if isinstance(op, ir.Attribute) and op.name == "device")
    follows_tensor = any(not names.is_settings(site.function.path(each)) for each in holders)
    return bool(guard) or not (kinds == {"cuda"} or follows_tensor)


def is_guarded(trace: Trace, traced: TracedSite) -> bool:
    """Whether a guard keeps it from failing. No guard shows which GPU another tensor is on."""
    point = traced.point
    if traced.site.form == "choice" or not guards.of(trace, point):
        return False
    own = guards.own(trace, point)
    if not traced.site.origin and traced.site.form != "device type":
        return True
    if own == "input":
        return False
    if point.phase == "model" and (point.context.gpu or own != "flag"):
        # A free function that asks for the hardware serves the model as well as its data.
        is_free = "hardware" in point.context.gpu and point.function.outermost.owner is None
        if not (is_free or (point.context.gpu and _moves_model_under_guard(trace))):
            return False
    elif own != "hardware":
        return True
    return not _meets_argument(trace, traced)


@cached()
def _moves_model_under_guard(trace: Trace) -> bool:
    """As `if args.cuda: model.cuda()` does, which puts it on the current GPU."""
    moved = trace.callers.effects(trace.module.functions(), "model moved")
    return any(summary.context(event.at).gpu for summary, event in moved)


def _meets_argument(trace: Trace, traced: TracedSite) -> bool:
    """Whether a free function makes a tensor to go with one that it is given."""
    point, function = traced.point, traced.function
    if function.owner or traced.site.form != "method" or _moves_model_under_guard(trace):
        return False
    made = (each for each in point.value(point.call.callee).origins if each.function is function)
    own = (f for f in traced.failures if not f.opaque and f.point.frame.root.function is function)
    met = (value for failure in own for value in failure.other_values)
    return any(each.is_creation for each in made) and any(each.is_tensor for each in met)
