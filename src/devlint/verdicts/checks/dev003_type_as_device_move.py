"""`type_as`, or `.type(x.type())`, that takes a CPU tensor to a device."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from devlint import facts, ir
from devlint.diagnostic import TARGETS
from devlint.facts import Device, Repair, Rewrite, Verdict
from devlint.flow.values import MANY, Value
from devlint.knowledge import operations, porting
from devlint.project import bindings, callers, loading, usage
from devlint.project.symbols import Function
from devlint.verdicts.excuses import expectations
from devlint.verdicts.grading import ACCELERATORS, Candidate, Shown, Strength, excuse, grade
from devlint.verdicts.repairs.safety import edits
from devlint.verdicts.tracing import At, Failure, Point, Trace, Use

_OTHER_USES = "other uses may need the dtype that it copies"
_ACCEPTED = {"bool": ("bool", "index"), "int": ("int", "index")}


class Cast(NamedTuple):
    function: Function
    at: int
    point: Point
    source: Value
    target: Value
    uses: list[Use]  # Those of its result.
    needing_dtype: list[Use]  # Those that need the dtype which it had.


def check(trace: Trace) -> Iterator[Verdict]:
    for group in trace.by_operation("cast"):
        origin = next((each for each in group if each.source), group[0])
        uses = [use for each in group for use in trace.record(each).uses]
        casts = (use for use in trace.uses(origin, "cast") if use.point.at == origin.at)
        made = next(casts, None)
        if made is None:
            continue
        source, target = made.other
        families = [*_ACCEPTED.get(source.dtype, ())] * (target.dtype != source.dtype)
        families += ["class"] * ("int" in families and source.rank in (1, MANY))
        needing = [use for use in uses if use.effect == "needs dtype" and use.other in families]
        cast = Cast(origin.function, origin.at, made.point, source, target, uses, needing)
        makes_floats = target.dtype in ("float", "double")
        failures = [Failure(use.point) for use in needing if makes_floats]
        candidate = Candidate("DEV003", cast, failures, True, TARGETS if failures else ACCELERATORS)
        if not (origin.source or failures):  # It moves nothing, but its type's name has to parse.
            candidate = Candidate("DEV003", cast, [Failure(made.point)], True, ("mps",))
        if origin.role == "keyword":  # `type_as` takes no `device`, wherever the tensors are.
            candidate = Candidate("DEV003", origin, [Failure(made.point)], fails_on=TARGETS)
        if found := grade(trace, candidate):
            first = trace.first(origin)
            yield facts.CastMove(
                trace.span(origin),
                found.rating,
                source=None if first is origin else trace.span(first),
                repairs=tuple(filter(None, [_without_cast(trace, cast)])),
                needing_dtype=tuple(trace.span(use.point) for use in needing),
                makes_floats=makes_floats,
                doubt=_OTHER_USES if needing else _doubt(trace, made.point),
            )


@excuse("cast-on-cpu", Strength.HABIT, "DEV003")
def cast_on_cpu(trace: Trace, cast: Cast) -> Shown:
    """The cast is for the dtype: its result is moved later, or both tensors are on the CPU."""
    moved = (u.point for u in cast.uses if u.effect == "moved" and ir.member(u.point.op) == "to")
    target, no_gpu = cast.target.placed_like(), cast.point.context.no_gpu
    return next(moved, no_gpu or not expectations.may_be_on_gpu(trace, target))


@excuse("scalar-cast", Strength.PROOF, "DEV003")
def scalar_cast(trace: Trace, cast: Cast) -> Shown:
    """A 0-dim tensor needs no move, so `type_as` is there for its dtype."""
    if cast.point.call.method != "type_as":
        return None
    is_matched = any(use.effect == "needs dtype" and use.other == "same" for use in cast.uses)
    rank = cast.source.rank
    return not cast.needing_dtype and (rank == 0 or (rank is None and is_matched))


@excuse("traced-cast", Strength.HABIT, "DEV003")
def traced_cast(trace: Trace, cast: Cast) -> Shown:
    """Its package, or a script that loads it, traces or exports models, and in a traced graph
    `type_as(x)` goes on following `x`."""
    is_working = not cast.needing_dtype and cast.point.call.method == "type_as"
    project, module = trace.project, trace.module
    for function in usage.users_of(project, module, "trace") if is_working else ():
        is_run = not function.index or any(callers.possible_callers(project, function))
        if project.share_package(module, function.module):
            return At(function)
        if is_run and module in chain([function.module], loading.loaded_by(function.module)):
            return At(function)
    return None


def _without_cast(trace: Trace, cast: Cast) -> Repair:
    """For `arange(n).type_as(x).long()`, whose detour through `x`'s dtype may round the numbers."""
    function, call = cast.function, cast.point.call
    made, name = function.op(call.callee), function.path(call.argument(0))
    is_cast_back = operations.CASTS.get(ir.method(function.consumer(cast.at))) == "int"
    if not (is_cast_back and cast.source.dtype == "int" and name and call.method == "type_as"):
        return ()
    factory = bindings.qualified(function, call.callee).removeprefix("torch.")
    if not isinstance(made, ir.Call) or factory not in porting.EXACT_FACTORIES or call.given[1:]:
        return ()
    device = Device(f"{name}.device", "the numbers are no longer rounded to that dtype")
    creation = Rewrite(trace.span(cast.point.to(call.callee)), "creation", device)
    is_plain = {"device", "out", "pin_memory", ""}.isdisjoint(dict(made.keywords))
    return (creation, Rewrite(trace.span(cast), "unmove", device)) if is_plain else ()


def _doubt(trace: Trace, cast: Point) -> str:
    """`.type(x.type())` sends a tensor to the current GPU, and `.to(x)` to that of `x`."""
    if trace.project_uses("trace"):  # There `type_as(x)` goes on following `x`.
        return edits.TRACED
    if cast.call.method == "type_as":
        return edits.calling_method(trace, cast, cast.call.callee)
    given = cast.function.op(cast.call.argument(0))
    name = cast.function.path(given.callee) if isinstance(given, ir.Call) else ""
    return edits.placing(trace, cast)(Device(f"{name}.device")).doubt
