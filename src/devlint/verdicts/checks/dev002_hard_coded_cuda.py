"""What names CUDA with no guard around it, and `device.type` used as a device."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import facts
from devlint.diagnostic import TARGETS, Target
from devlint.facts import Verdict
from devlint.knowledge import layers
from devlint.project import roles
from devlint.verdicts.cuda import survey
from devlint.verdicts.cuda.calls import CudaUse
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.cuda.survey import TracedSite
from devlint.verdicts.grading import Candidate, Grade, Shown, Strength, excuse, fields, grade
from devlint.verdicts.repairs import fixed_devices
from devlint.verdicts.tracing import At, Trace, guards


def graded_sites(trace: Trace) -> Iterator[tuple[TracedSite, Grade]]:
    """Those to report. `porting` makes their verdicts, as their repairs share one device."""
    for site in survey.sites_in(trace):
        if found := grade(trace, Candidate("DEV002", site, site.failures, True, fails_on(site))):
            yield site, found


def fails_on(traced: TracedSite) -> tuple[Target, ...]:
    """The machines without its device, and those where it may meet a tensor on another GPU."""
    site, point = traced.site, traced.point
    if site.kind != "cuda":
        return tuple(each for each in TARGETS if each != site.kind)
    if point.context.gpu - {"hardware"}:  # That there is a GPU doesn't say that it is in use.
        return ("multi-gpu",)
    # A tensor type leaves a tensor on the GPU that it is on, and so does `.cuda(x.device)`.
    is_cast = site.form == "cast" and point.value(point.call.callee).follows_device
    is_mixed = traced.failures and not (is_cast or site.form == "following")
    return ("cpu", "multi-gpu", "mps") if is_mixed else ("cpu", "mps")


def check(trace: Trace) -> Iterator[Verdict]:
    for origin in trace.origins("device type"):
        if placed := trace.placements(origin):
            site = survey.traced(trace, Site(trace.birth(origin), "device type"), None, placed)
            if found := grade(
                trace, Candidate("DEV002", site, site.failures, True, ("multi-gpu",))
            ):
                yield facts.DeviceType(
                    *fields(trace, found, fixed_devices.replace_uses(trace, placed)),
                    uses=fixed_devices.uses(trace, placed),
                    direct=fixed_devices.without_type(trace, origin, placed),
                )


# They are tried in this order. `guards.of` searches the callers, so those that need it come last.
@excuse("user-can-choose", Strength.HABIT, "DEV002")
def user_can_choose(trace: Trace, site: TracedSite) -> Shown:
    """CUDA is a default, or one side of a choice. DEV101 reports it."""
    return survey.is_optional(trace, site)


@excuse("device-name-in-test", Strength.HABIT, "DEV002", "DEV101")
def device_name_in_test(trace: Trace, site: TracedSite) -> Shown:
    """A unit test names the device, and no failure is traced from that."""
    is_name = site.site.form in ("literal", "variable", "omitted", "default", "choice", "type test")
    return is_name and not site.failures and roles.is_test_code(site.function)


@excuse("other-accelerator", Strength.PROOF, "DEV002", "DEV101")
def other_accelerator(trace: Trace, site: TracedSite) -> Shown:
    """It names MPS or XPU behind a test for that, or chooses among several accelerators."""
    if site.site.kind != "cuda" and guards.is_tested_for(site.point, site.site.kind):
        return True
    if site.site.form != "choice" or (kinds := survey.other_kinds(site.site)) == {"cpu"}:
        return None
    is_guarded = guards.of(trace, site.point) not in ("", "selected")
    return is_guarded or not kinds <= {"cuda", "cpu", ""} or site.site.kind != "cuda"


@excuse("move-override", Strength.PROOF, "DEV002", "DEV101")
def move_override(trace: Trace, site: TracedSite | CudaUse) -> Shown:
    """It is in the class's own `cuda` or `to`, whose caller asks for that device."""
    method = site.function.outermost
    own = site.site if isinstance(site, TracedSite) else None
    is_handed_on = own and (own.gpu is None or own.form == "device type")
    if is_handed_on and method.name in layers.MOVING_METHODS:
        return At(method)
    return guards.of(trace, site.point) == "override" and At(method)


@excuse("skipped-test", Strength.PROOF, "DEV002", "DEV101")
def skipped_test(trace: Trace, site: TracedSite | CudaUse) -> Shown:
    """It is in a test that is skipped where there is no GPU."""
    return guards.of(trace, site.point) == "skipped" and At(site.function.outermost)


@excuse("cpu-fallback", Strength.HABIT, "DEV002", "DEV101")
def cpu_fallback(trace: Trace, site: TracedSite | CudaUse) -> Shown:
    """It is in a `try` whose handler goes on with the CPU, or that only asks if there is a GPU."""
    return guards.of(trace, site.point) == "fallback"


@excuse("gpu-guard", Strength.PROOF, "DEV002")
def gpu_guard(trace: Trace, site: TracedSite) -> Shown:
    """A test for the GPU, or `set_device(rank)`, comes first. DEV101 reports it."""
    tests = (At(site.function, test) for test, _ in guards.gpu_tests(site.point) if test >= 0)
    return survey.is_guarded(trace, site) and next(tests, True)
