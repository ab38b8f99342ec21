"""A plain attribute that meets a tensor on a device, and a parameter that a move unwraps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from devlint import facts, ir
from devlint.facts import Verdict
from devlint.flow.summary import Same
from devlint.flow.values import GIVEN, PARAMETER, Origin, Value
from devlint.verdicts.grading import Candidate, Shown, Strength, candidate_of, excuse, fields, grade
from devlint.verdicts.repairs import moves
from devlint.verdicts.tracing import Mismatch, Trace, cached


def check(trace: Trace) -> Iterator[Verdict]:
    for origin in filter(trace.mismatches, trace.origins("attribute", "placed attribute")):
        if found := grade(trace, candidate_of(trace, "DEV008", origin)):
            owner = (origin.source or origin).function.owner
            verdict = facts.PlainAttribute(
                *fields(trace, found, moves.at_use(trace, origin)),
                name=origin.name,
                is_placed=origin.cause == "placed attribute",
                in_module=bool(owner and trace.profile(owner).is_module),
                can_be_buffer=_can_be_buffer(trace, origin),
            )
            left = _left_on_cpu(_given(trace, origin))
            source = trace.span(trace.first(left.origins[0])) if left else verdict.source
            yield replace(verdict, source=source)
    for origin in trace.origins("moved parameter"):
        for use in trace.uses(origin, "assigned")[:1]:
            if found := grade(trace, Candidate("DEV008", origin, is_plain=True)):
                yield facts.Named(*fields(trace, found), name=use.other)


@cached()
def _given(trace: Trace, origin: Origin) -> list[Value] | None:
    """If it holds an argument of the constructor, what each call that builds the class passes."""
    first = trace.first(origin)
    if first.role != "given":
        return None
    kept = trace.solver.summary(first.function).arguments_kept[first]
    calls = trace.callers.constructions(first.function)
    found = (trace.callers.bind(c, first.function, given)(kept) for c, _, given in calls)
    return [each for each in found if each.kind != "none"]


def _left_on_cpu(given: list[Value] | None) -> Value | None:
    """A parameter moves with the module. Another module's argument is where its callers have it."""
    for value in (each for each in given or () if each.data is not PARAMETER):
        if any((each.source or each).role != "given" for each in value.cpu_origins):
            return value
    return None


@excuse("argument-not-on-cpu", Strength.HABIT, "DEV008")
def argument_not_on_cpu(trace: Trace, origin: Origin) -> Shown:
    """It holds an argument of the constructor, and no caller is seen to pass a CPU tensor."""
    given, first = _given(trace, origin), trace.first(origin)
    if given and _has_moved_sibling(trace, first):
        return any(each.has_basis("chosen", "owner") for each in given)
    if given == []:  # What follows the argument's device is where the caller wants it.
        kept = trace.solver.summary(first.function).arguments_kept[first]
        return kept.kind != "tensor" or first.name != origin.name
    return given is not None and not _left_on_cpu(given)


def _has_moved_sibling(trace: Trace, given: Origin) -> bool:
    """A plain object's argument has an origin only if the object moves another one."""
    return given.function.owner is not None and not trace.profile(given.function.owner).is_module


@excuse("only-sibling-moved", Strength.WEAK_HABIT, "DEV008")
def only_sibling_moved(trace: Trace, origin: Origin) -> Shown:
    """Nothing shows that the argument is on the CPU, except that the object moves another one."""
    given = _given(trace, origin)
    return bool(given) and not _left_on_cpu(given)


@excuse("scalar-argument", Strength.HABIT)
def scalar_argument(trace: Trace, failure: Mismatch) -> Shown:
    """It holds an argument of the constructor that may be 0-dim, and the operation allows that."""
    point, (register, value) = failure.point, failure.operand
    given = _given(trace, failure.origin) if value.rank == GIVEN else None
    if given is None or any(each.rank for each in given):
        return None
    events = (e for e in point.frame.summary.events if isinstance(e, Same) and e.at == point.at)
    return not any(register in (each.register, None) for e in events for each in e.strict)


@excuse("never-built", Strength.WEAK_HABIT, "DEV008")
def never_built(trace: Trace, origin: Origin) -> Shown:
    """It holds a tensor argument, and nothing in the project builds the module."""
    return _given(trace, origin) == []


def _can_be_buffer(trace: Trace, origin: Origin) -> bool:
    point, owner = trace.birth(origin), origin.function.owner
    if not (isinstance(point.op, ir.Store) and owner and trace.profile(owner).is_module):
        return False
    ops = (op for writer in trace.profile(owner).writers(origin.name) for op in writer.code.ops)
    is_set_once = sum(isinstance(op, ir.Store) and op.name == origin.name for op in ops) == 1
    is_built = "__init__" in map(ir.member, origin.function.code.ops[: origin.at])
    return is_set_once and is_built and point.value(point.op.value).kind == "tensor"
