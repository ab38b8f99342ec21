"""What names CUDA with no guard around it, and `device.type` used as a device."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from devlint import facts, ir
from devlint.diagnostic import TARGETS, Target
from devlint.facts import Verdict
from devlint.knowledge import layers, porting, words
from devlint.project import roles, targets
from devlint.verdicts.cuda import survey
from devlint.verdicts.cuda.calls import CudaUse
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.cuda.survey import TracedSite
from devlint.verdicts.grading import Candidate, Grade, Shown, Strength, excuse, fields, grade
from devlint.verdicts.repairs import fixed_devices
from devlint.verdicts.tracing import At, Failure, Trace, guards


def graded_sites(trace: Trace) -> Iterator[tuple[TracedSite, Grade]]:
    """Those to report. `porting` makes their verdicts, as their repairs share one device."""
    for site in survey.sites_in(trace):
        if found := grade(trace, Candidate("DEV002", site, site.failures, True, fails_on(site))):
            yield site, found


def raising_calls(trace: Trace) -> Iterator[CudaUse]:
    """Those such as `torch.cuda.synchronize()`, where the code may run on the CPU."""
    for use in survey.calls_in(trace, porting.RAISING):
        candidate = Candidate("DEV002", use, [Failure(use.point)], True, ("cpu", "mps"))
        if _raises(trace, use) and (found := grade(trace, candidate)):
            yield use._replace(call=replace(use.call, rating=found.rating))


def _raises(trace: Trace, use: CudaUse) -> bool:
    function, name = use.function, guards.library_call(use.function, use.at)
    if name == porting.SELECTING:  # It does nothing for -1, which a computed index may be.
        given = use.point.value(use.point.call.argument(0, "device") or use.at)
        return given.kind == "device" or (type(given.data) is int and given.data >= 0)
    if name.removeprefix("torch.cuda.") not in porting.RAISING:
        return False
    # A loop over `range(torch.cuda.device_count())` doesn't run where there is none.
    ranges = (function.sources(op.source) for at, op in function.ops(ir.Iterate) if at < use.at)
    return not any(guards.is_count(trace, function, n) for each in ranges for n in each)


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


@excuse("code-for-cuda", Strength.HABIT, "DEV002")
def code_for_cuda(trace: Trace, use: CudaUse) -> Shown:
    """It is a call into `torch.cuda` in code that shows no sign of running on the CPU."""
    if trace.targets:
        return "cpu" not in trace.targets
    if not _is_for_cpu_too(trace, use):
        return True
    if any(guards.own(trace, each.point) == "required" for each in survey.calls_in(trace)):
        return True
    fixed = (each for each in survey.sites_in(trace) if not survey.is_optional(trace, each))
    return next((each.point for each in fixed if not survey.is_guarded(trace, each)), None)


def _is_for_cpu_too(trace: Trace, use: CudaUse) -> bool:
    project, module = trace.project, trace.module
    is_imported = not use.function.index and not module.has_main and use.call.topic == "query"
    if is_imported and not any(use.function.order.blocks(use.at)):
        return True  # It keeps all of the file from being used.
    if _falls_back(trace, use):
        return True
    # Beside code for the CPU, a project may have kernels and helpers that are for CUDA alone.
    sent_to = (use.point.value(n) for op in use.function.calls(words("to")) for n in op.given)
    is_general = not use.function.index or any(each.has_basis("chosen") for each in sent_to)
    if not is_general or project.is_library(module):
        return False
    is_inferred = targets.is_inferred(project, module, "cpu")
    return is_inferred and targets.is_chosen_for(project, module, "cpu")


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
def gpu_guard(trace: Trace, site: TracedSite | CudaUse) -> Shown:
    """A test for the GPU, or `set_device(rank)`, comes first. DEV101 reports it."""
    tests = (At(site.function, test) for test, _ in guards.gpu_tests(site.point) if test >= 0)
    if isinstance(site, CudaUse):
        return bool(guards.of(trace, site.point)) and next(tests, True)
    return survey.is_guarded(trace, site) and next(tests, True)


@excuse("no-fallback-here", Strength.WEAK_HABIT, "DEV002")
def no_fallback_here(trace: Trace, use: CudaUse) -> Shown:
    """It is a call into `torch.cuda`, and no code near it falls back to the CPU."""
    return not (trace.targets or _falls_back(trace, use))


def _falls_back(trace: Trace, use: CudaUse) -> bool:
    """Whether its function, a caller in the file, or the file's top level may choose the CPU."""
    sites = (each.site for each in survey.sites_in(trace) if each.site.form == "choice")
    choosers = {each.function for each in sites if "cpu" in survey.other_kinds(each)}
    if not choosers.isdisjoint([use.function, use.function.outermost, trace.module.function(0)]):
        return True
    return bool(choosers) and any(
        s.function in choosers for s, _ in trace.callers.calls(use.function)
    )
