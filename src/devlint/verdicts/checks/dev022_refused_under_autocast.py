"""Binary cross-entropy, or a fill that float16 can't hold, where CUDA's autocast is on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from devlint import facts, ir
from devlint.facts import Verdict
from devlint.flow.values import Layer
from devlint.knowledge import refusals
from devlint.project import bindings
from devlint.verdicts.grading import ONLY_CUDA, Candidate, Shown, Strength, excuse, fields, grade
from devlint.verdicts.tracing import Failure, Point, Trace, autocasts

_FUNCTION = refusals.REFUSED_FUNCTION.rpartition(".")[2]
_ARITHMETIC = (ir.Unary, ir.Operate)


@dataclass(eq=False)
class Refusal(Failure):
    region: autocasts.Region


def check(trace: Trace) -> Iterator[Verdict]:
    module = trace.module
    functions = module.mentioning(_FUNCTION, "autocast", *refusals.FILLS)
    for point in trace.points(
        module.functions() if refusals.REFUSED_LAYER in module.mentions else functions
    ):
        if not isinstance(point.op, ir.Call):
            continue
        lowered = _filled(trace, point)
        if not (lowered or _is_refused_loss(trace, point)) or not _has_autocast(trace):
            continue
        regions = autocasts.around(trace, lowered or point)
        failures = [Refusal(point, each) for each in regions if each.is_half or not lowered]
        if found := grade(trace, Candidate("DEV022", point, failures, fails_on=ONLY_CUDA)):
            region = min((each.region for each in failures), key=lambda each: each.is_optional)
            enabled, product = trace.span(region.start), lowered and trace.span(lowered)
            yield facts.Autocast(*fields(trace, found), enabled=enabled, lowered=product)


def _has_autocast(trace: Trace) -> bool:
    """For speed, as following callers reads many files."""
    phrases = ["autocast", "Trainer precision"]
    is_own = "autocast" in trace.module.mentions or "Trainer" in trace.module.mentions
    return is_own or bool(trace.project.files_holding(trace.module, phrases))


def _runs_layer(trace: Trace, point: Point, names: frozenset[str]) -> bool:
    found = (each.data for each in autocasts.callees(trace, point))
    return any(type(each) is Layer and each.name in names for each in found)


def _is_refused_loss(trace: Trace, point: Point) -> bool:
    first = point.call.argument(0, "input")
    if first is None or not point.call.given[1:] or _is_on_cpu(point, first):
        return False
    if name := bindings.qualified(point.function, point.at):
        return name == refusals.REFUSED_FUNCTION
    return _runs_layer(trace, point, frozenset([refusals.REFUSED_LAYER]))


def _is_on_cpu(point: Point, register: int) -> bool:
    value = point.value(register)
    return point.context.no_gpu or value.on_cpu or bool(value.cpu_origins)


def _filled(trace: Trace, point: Point) -> Point | None:
    """The `q @ k` of `(q @ k).masked_fill(mask, -1e9)`, if the value is a literal."""
    function, op = point.function, point.call
    value = op.argument(*refusals.FILLS[op.method]) if op.method in refusals.FILLS else None
    if value is None or _is_on_cpu(point, op.callee):
        return None
    parts = function.subtree(value)
    if all(n in function.constants or type(function.op(n)) in _ARITHMETIC for n in parts):
        return _lowering(trace, point, op.callee)
    return None


def _lowering(trace: Trace, point: Point, register: int) -> Point | None:
    """The operation, in this function, from which a tensor would have autocast's dtype."""
    function = point.function
    while True:
        if register < 0:
            found = bindings.in_function(function, function.path(register))
            last = next((each for each in reversed(found) if each.at < point.at), None)
            if last is None or not function.order.precedes(last.at, point.at):
                return None
            point, register = point.to(last.at), last.value
            continue
        match (point := point.to(register)).op:
            case ir.Operate("MatMult"):
                return point
            case ir.Operate("Mult" | "Div", left, right) | ir.Augment("Mult" | "Div", left, right):
                if not _is_number(point, right):  # A float32 tensor would promote it.
                    return None
                register = left
            case ir.Call(receiver, method) if method in refusals.KEEPING_DTYPE:
                register = receiver
            case ir.Call() as call:
                name = bindings.qualified(function, register)
                is_torch = name.startswith("torch.") or point.value(call.callee).is_tensor
                if is_torch and (name.rpartition(".")[2] or call.method) in refusals.LOWERED:
                    return point
                return point if _runs_layer(trace, point, refusals.LOWERED_LAYERS) else None
            case _:
                return None


def _is_number(point: Point, register: int) -> bool:
    value = point.value(register)
    return value.kind == "plain" or value.rank == 0


@excuse("optional-autocast", Strength.WEAK_HABIT)
def optional_autocast(trace: Trace, failure: Refusal) -> Shown:
    """A setting turns autocast on, or decides whether this runs."""
    region = failure.region
    if region.is_optional:
        return region.start
    outer = region.start.guards()
    for point in (failure.point, *region.calls):
        tests = (test for _, test, _ in point.guards() - outer)
        if not point.function.validations.issuperset(tests):
            return point
    return None
