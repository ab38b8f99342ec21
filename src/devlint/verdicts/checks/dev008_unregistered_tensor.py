"""A plain attribute that meets a tensor on a device, and a parameter that a move unwraps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from devlint import facts, ir
from devlint.facts import Verdict
from devlint.flow.values import PARAMETER, Origin, Value
from devlint.verdicts.grading import Candidate, Shown, Strength, candidate_of, excuse, fields, grade
from devlint.verdicts.repairs import moves
from devlint.verdicts.tracing import Trace, cached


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
            left = next(filter(_is_left_on_cpu, _given(trace, origin) or ()), None)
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


def _is_left_on_cpu(value: Value) -> bool:
    """A parameter is registered when it is stored, and so moves with the module."""
    return bool(value.cpu_origins) and value.data is not PARAMETER


@excuse("argument-not-on-cpu", Strength.HABIT, "DEV008")
def argument_not_on_cpu(trace: Trace, origin: Origin) -> Shown:
    """It holds an argument of the constructor, and no caller is seen to pass a CPU tensor."""
    given, first = _given(trace, origin), trace.first(origin)
    if given == []:  # What follows the argument's device is where the caller wants it.
        kept = trace.solver.summary(first.function).arguments_kept[first]
        return kept.kind != "tensor" or first.name != origin.name
    return given is not None and not any(map(_is_left_on_cpu, given))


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
