"""A CPU tensor in a collective of a group that has only NCCL."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from devlint import facts, ir
from devlint.facts import Device, Repair, Rewrite, Verdict
from devlint.flow.values import Anchor, Operand, Origin, Value
from devlint.knowledge import factories, refusals
from devlint.project import bindings, loading
from devlint.verdicts import grading
from devlint.verdicts.grading import ONLY_CUDA, Candidate, Shown, Strength, excuse
from devlint.verdicts.repairs import spelling
from devlint.verdicts.tracing import At, Escape, Mismatch, Point, Trace, cached, process_groups

_GROUP = Operand(None, Value("tensor", (Anchor("chosen"),), rank=1))


@dataclass(eq=False)
class Collective(Mismatch):
    """`dist.all_reduce(torch.tensor(loss))`. The other side is the GPU that NCCL works on."""


def check(trace: Trace) -> Iterator[Verdict]:
    reported = set[Point]()
    for origin in trace.origins("factory", "brought back"):
        failures = _failures(trace, origin)
        # DEV001 or DEV016 has the tensor if it fails in some other way too.
        if failures and not grading.mismatches(trace, origin):
            candidate = Candidate("DEV021", origin, failures, fails_on=ONLY_CUDA)
            found = grading.grade(trace, candidate)
            points = {each.point for each in found.failures}
            if found and not points <= reported:  # Each rank may make its own, on a branch.
                reported |= points
                start = next(each for each in process_groups.starts(trace) if each.needs_gpu)
                fields = grading.fields(trace, found, _repair(trace, origin, failures))
                yield facts.Collective(*fields, started=trace.span(start.point))


@cached()
def _failures(trace: Trace, origin: Origin) -> list[Collective]:
    uses = trace.uses(origin, "passed", "beside")  # The second is for a scalar.
    given = {use.point: use.operand for use in uses if _is_sent(use.point, use.operand)}
    if given and any(each.needs_gpu for each in process_groups.starts(trace)):
        return [Collective(point, origin, each, [_GROUP]) for point, each in given.items()]
    return []


def _is_sent(point: Point, operand: Operand) -> bool:
    """Whether it goes to a collective of the default group."""
    function, op = point.function, point.op
    names = refusals.COLLECTIVES.get(bindings.qualified(function, point.at))
    if not (names and isinstance(op, ir.Call)) or op.starred or "" in dict(op.keywords):
        return False
    group = op.argument(len(names), "group")
    if group is not None and point.value(group).kind != "none":
        if bindings.qualified(function, group) != refusals.DEFAULT_GROUP:
            return False
    sent = (op.argument(n, name[:-1]) for n, name in enumerate(names) if name.endswith("!"))
    return operand.register in {*sent} - {None}


@excuse("backend-test", Strength.HABIT)
def backend_test(trace: Trace, failure: Collective) -> Shown:
    """A function on the way asks which backend the group has, or compares it with a name."""
    for function in (failure.origin.function, *(each.function for each in failure.point.stack())):
        compared = (n for _, op in function.ops(ir.Compare) for n in op.operands)
        said = (function.constants.get(n) or ir.member(function.op(n)) for n in compared)
        if function.mentions(refusals.BACKEND_QUESTIONS) or refusals.BACKENDS.intersection(said):
            return At(function)
    return None


@excuse("placed-on-other-paths", Strength.HABIT)
def placed_on_other_paths(trace: Trace, failure: Collective) -> Shown:
    """A helper's result follows a device, and is this tensor only in a special case."""
    origin, callers = failure.origin, (each.function for each in failure.point.stack())
    return bool(failure.operand.value.anchors and (origin.source or origin.function not in callers))


@excuse("data-may-be-tensor", Strength.WEAK_HABIT)
def data_may_be_tensor(trace: Trace, failure: Collective) -> Shown:
    """`torch.tensor` is given an unknown value, and would keep the device of a tensor."""
    birth = trace.birth(failure.origin, failure.point)
    if failure.origin.name not in factories.FROM_DATA or not isinstance(birth.op, ir.Call):
        return None
    return any(birth.value(each).kind == "unknown" for each in birth.op.arguments[:1]) and birth


@excuse("no-group-in-script", Strength.HABIT)
def no_group_in_script(trace: Trace, failure: Collective) -> Shown:
    """It is traced from the top level of a script that loads nothing which starts a group."""
    return not failure.entry.index and trace.module.has_main and not _is_start_loaded(trace)


@excuse("other-backend", Strength.WEAK_HABIT)
def other_backend(trace: Trace, failure: Collective) -> Shown:
    """The group may have another backend: the project has one, or leaves the start to callers."""
    others = (each.point for each in process_groups.starts(trace) if not each.needs_gpu)
    return next(others, None) or not _is_start_loaded(trace)


@cached()
def _is_start_loaded(trace: Trace) -> bool:
    homes = {each.point.function.module for each in process_groups.starts(trace)}
    return trace.module in homes or not homes.isdisjoint(loading.used_by(trace.module))


@excuse("reported-at-collective", Strength.PROOF)
def reported_at_collective(trace: Trace, escape: Escape) -> Shown:
    """The tensor goes to a collective, for which it has a finding of DEV021."""
    refused = grading.unsilenced(trace, _failures(trace, escape.origin))
    return refused[0].point if refused else None


def _repair(trace: Trace, origin: Origin, failures: list[Collective]) -> Repair:
    """Collectives write in place, so it is the variable that has to move, and not the argument."""
    beside = (use.other for use in trace.uses(origin, "beside"))
    if trace.uses(origin, "needs cpu") or any(v.rank and v.cpu_origins for v in beside):
        return ()
    point, birth = failures[0].point, trace.birth(origin, failures[0].point)
    if origin.cause == "factory" and birth.always_reaches(point, loops_run=True):
        device = birth.result.kind == "tensor" and _device(trace, birth)
        return (Rewrite(trace.span(origin), "result", device),) if device else ()
    name, device = point.function.path(failures[0].operand.register), _device(trace, point)
    is_own = point.function is origin.function and name.isidentifier()
    is_first = all(each.operand.register == failures[0].operand.register for each in failures)
    if device and is_own and is_first and all(point.precedes(f.point) for f in failures[1:]):
        return (Rewrite(trace.span(point), "before", device, name),)
    return ()


def _device(trace: Trace, point: Point) -> Device | None:
    """The current GPU is each process's own only if the project makes it so."""
    found = spelling.chosen(trace, point) or spelling.live(trace, point)
    if found or trace.module.resolve("torch") != "torch" or not trace.project_uses("selecting"):
        return found and Device(found.code)
    return Device("torch.cuda.current_device()", "that needs CUDA")
