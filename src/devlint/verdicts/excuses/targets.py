"""A failure matters less on a machine, or in code, that the project doesn't use."""

from __future__ import annotations

from devlint import ir
from devlint.flow.values import Origin
from devlint.knowledge import names, operations
from devlint.project import targets
from devlint.project.symbols import Function
from devlint.verdicts.grading import Candidate, Shown, Strength, excuse
from devlint.verdicts.tracing import At, CpuOnly, Failure, Mismatch, Trace


@excuse("not-a-target", Strength.PROOF)
def not_a_target(trace: Trace, candidate: Candidate) -> Shown:
    """It fails on none of the `targets` that are set."""
    return bool(trace.targets) and set(trace.targets).isdisjoint(candidate.fails_on)


@excuse("other-machine", Strength.WEAK_HABIT)
def other_machine(trace: Trace, candidate: Candidate) -> Shown:
    """It fails only on a kind of machine that the project shows no sign of running on."""
    if trace.targets or "cuda" in candidate.fails_on:
        return None
    return not any(targets.is_inferred(trace.project, trace.module, t) for t in candidate.fails_on)


@excuse("never-moved", Strength.WEAK_HABIT, "DEV004", "DEV008")
def never_moved(trace: Trace, candidate: Candidate) -> Shown:
    """It goes stale only if the module is moved after it is built, and no such move is seen."""
    origin = candidate.pattern
    if not isinstance(origin, Origin) or origin.cause not in ("captured", "placed attribute"):
        return None
    constructor = (origin.source or origin).function
    if constructor.owner and "lightning" in trace.profile(constructor.owner).traits:
        return None
    built = trace.callers.constructions(constructor)
    return not any(_is_moved_elsewhere(summary.function, at) for summary, at, _ in built)


def _is_moved_elsewhere(function: Function, built: int) -> bool:
    """`Net("cpu").to(device)`, and not `Net(device).to(device)`. Lightning moves its children."""
    call, user = function.op(built), function.consumer(built)
    given = {*map(function.path, call.given)} - {""} if isinstance(call, ir.Call) else set()
    name = function.path(user.slot) if isinstance(user, (ir.Bind, ir.Store)) else ""
    for move in function.calls(operations.SENDING):
        if move.callee == built or (name and function.path(move.callee) == name):
            if function.path(move.argument(0, "device")) not in given:
                return True
    owner = function.owner if isinstance(user, ir.Store) else None
    return bool(owner and any("Lightning" in base for base in owner.library_bases))


@excuse("unused-code", Strength.WEAK_HABIT)
def unused_code(trace: Trace, candidate: Candidate) -> Shown:
    """The project runs as scripts, and none of its code mentions the function."""
    entries = [*dict.fromkeys(each.entry for each in candidate.failures)]
    return all(targets.is_unused(trace.project, each) for each in entries) and At(entries[0])


@excuse("unused-option", Strength.WEAK_HABIT)
def unused_option(trace: Trace, failure: Failure) -> Shown:
    """It needs an argument, such as `causal=True`, that none of the project's calls gives."""
    *_, point = failure.point.stack()
    function, tests = point.function, point.context.tests
    if isinstance(failure, Mismatch) and failure.origin.function is function:
        tests += trace.birth(failure.origin).context.tests
    if not tests or _is_exported(trace, function):
        return None
    calls = [*trace.callers.calls(function)]
    bindings = (trace.callers.bind(s, function, call.given or ()) for s, call in calls)
    is_off = calls and all(each.decide(tests) is None for each in bindings)
    return bool(is_off) and At(calls[0][0].function, calls[0][1].at)


@excuse("built-for-cpu", Strength.WEAK_HABIT)
def built_for_cpu(trace: Trace, failure: Mismatch | CpuOnly) -> Shown:
    """Its object sends tensors to a device that it is given, and is only ever given the CPU."""
    sides = failure.other_values
    roots, owner = [root for each in sides for root in each.roots], failure.entry.owner
    constructor = owner and owner.method("__init__")
    if not (owner and constructor and roots) or any(
        root.named or root.model_input for root in roots
    ):
        return None
    numbers = [n for n, p in enumerate(constructor.code.parameters) if names.is_device(p.name)]
    if not numbers or _is_exported(trace, constructor) or trace.profile(owner).is_module:
        return None
    built = [*trace.callers.constructions(constructor)]
    is_cpu = built and all(given[n].on_cpu for _, _, given in built for n in numbers)
    return bool(is_cpu) and At(built[0][0].function, built[0][1])


def _is_exported(trace: Trace, function: Function) -> bool:
    """Whether a library's users may call it as they like."""
    is_private = names.is_private(function.name) and function.name != "__init__"
    return not is_private and trace.project.is_library(function.module)
