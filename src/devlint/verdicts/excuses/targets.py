"""A failure matters less on a machine, or in code, that the project doesn't use."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.flow.values import Origin, Value, leaves
from devlint.knowledge import names, operations
from devlint.project import reachability, targets
from devlint.project.iteration import breadth_first
from devlint.project.symbols import Function
from devlint.verdicts.grading import Candidate, Shown, Strength, excuse
from devlint.verdicts.tracing import At, CpuOnly, Failure, Mismatch, Trace, cached
from devlint.verdicts.tracing.callers import Parameter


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


@excuse("other-script", Strength.WEAK_HABIT)
def other_script(trace: Trace, candidate: Candidate) -> Shown:
    """The project runs on a machine where it fails, but not in the scripts that load this file."""
    project, module = trace.project, trace.module
    if trace.targets or "cuda" in candidate.fails_on or project.is_library(module):
        return None
    inferred = (t for t in candidate.fails_on if targets.is_inferred(project, module, t))
    is_chosen = any(targets.is_chosen_for(project, module, each) for each in inferred)
    return not is_chosen and reachability.has_entry_points(project, module)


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
    is_automatic = "is_available" in constructor.code.mentions
    return not any(_is_moved_elsewhere(each.function, at, is_automatic) for each, at, _ in built)


def _is_moved_elsewhere(function: Function, built: int, is_automatic: bool) -> bool:
    """`Net("cpu").to(device)`, and not `Net(args).to(args.device)`. Lightning moves its children.

    Where the module and its user both ask `is_available()`, they get the same answer.
    """
    call, user = function.op(built), function.consumer(built)
    given = {*map(function.path, call.given)} - {""} if isinstance(call, ir.Call) else set()
    name = function.path(user.slot) if isinstance(user, (ir.Bind, ir.Store)) else ""
    is_same_choice = is_automatic and "is_available" in function.code.mentions
    for move in () if is_same_choice else function.calls(operations.SENDING):
        if move.callee == built or (name and function.path(move.callee) == name):
            target = function.path(move.argument(0, "device"))
            if given.isdisjoint([target, target.rpartition(".")[0]]):
                return True
    owner = function.owner if isinstance(user, ir.Store) else None
    return bool(owner and any("Lightning" in base for base in owner.library_bases))


@excuse("unused-code", Strength.WEAK_HABIT)
def unused_code(trace: Trace, failure: Failure) -> Shown:
    """Nothing leads to it from the project's scripts, or from what a library makes public."""
    return not _is_used(trace, failure.entry) and At(failure.entry)


@cached()
def _is_used(trace: Trace, function: Function) -> bool:
    return reachability.is_used(trace.project, function)


@excuse("no-gpu-caller", Strength.WEAK_HABIT)
def no_gpu_caller(trace: Trace, failure: Mismatch | CpuOnly) -> Shown:
    """It needs an argument on a GPU, and no chain of calls brings one there or leads to the
    function from what a library exports."""
    sides, entry = failure.other_values, failure.entry
    is_fixed = isinstance(failure, Mismatch) and not failure.origin.is_cpu
    if is_fixed or any(map(trace.callers.is_sent_to_gpu, sides)):
        return None
    if failure.point.entry_phase == "model" or not reachability.has_entry_points(
        trace.project, entry.module
    ):
        return None
    return not any(_may_get_gpu(trace, each) for each in sides) and At(entry)


def _may_get_gpu(trace: Trace, value: Value) -> bool:
    def parameters(value: Value) -> list[Parameter]:
        roots = (root for leaf in leaves(value) for root in leaf.roots)
        return [(root.function, root.parameter) for root in roots if root.function]

    def further(parameter: Parameter) -> Iterator[Parameter]:
        return (each for _, v in trace.callers.arguments(parameter) for each in parameters(v))

    for parameter in breadth_first(parameters(value), further):
        given = (leaf for _, each in trace.callers.arguments(parameter) for leaf in leaves(each))
        if reachability.is_exported(trace.project, parameter[0].outermost):
            return True
        if any(map(trace.callers.is_sent_to_gpu, given)):
            return True
    return False


@excuse("unused-option", Strength.WEAK_HABIT)
def unused_option(trace: Trace, failure: Failure) -> Shown:
    """It needs an argument, such as `causal=True`, or a default that none of the project's calls
    uses."""
    *_, point = failure.point.stack()
    function, tests = point.function, point.context.tests
    if isinstance(failure, Mismatch) and failure.origin.function is function:
        tests += trace.birth(failure.origin).context.tests
    made = failure.origin if isinstance(failure, Mismatch) else None
    is_default = made and made.function is function and trace.birth(made).is_default
    if not (tests or is_default) or _is_exported(trace, function):
        return None
    calls = [*trace.callers.calls(function)]
    bindings = (trace.callers.bind(s, function, call.given or ()) for s, call in calls)
    given = (each for _, call in calls for each in call.given or () if each)
    is_replaced = is_default and not any(made in each.origins for each in given)
    is_off = calls and (is_replaced or all(each.decide(tests) is None for each in bindings))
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
    return reachability.is_exported(trace.project, function)
