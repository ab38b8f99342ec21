"""A function's argument is only assumed to be on a GPU, and the project may show otherwise."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from devlint import ir
from devlint.flow.values import UNSHOWN, Anchor, Value
from devlint.project.symbols import Function
from devlint.verdicts.excuses import expectations
from devlint.verdicts.grading import Shown, Strength, excuse
from devlint.verdicts.tracing import At, Conversion, Escape, Mismatch, Trace, cached
from devlint.verdicts.tracing.callers import Parameter

_Any = Mismatch | Conversion | Escape


@excuse("stored-device", Strength.HABIT)
def stored_device(trace: Trace, failure: Mismatch) -> Shown:
    """It meets only an argument of a method, and callers put that on the device that the object
    keeps."""
    return failure.origin.cause in ("captured", "placed attribute") and not trace.is_shown(failure)


@excuse("other-argument", Strength.HABIT)
def other_argument(trace: Trace, failure: Mismatch) -> Shown:
    """A tensor that is brought to the CPU meets only another argument, which may well be there."""
    if failure.origin.cause != "brought back" or trace.is_shown(failure):
        return None
    birth = trace.birth(failure.origin, failure.point)
    given = (birth.op.callee, *birth.op.arguments[:1]) if isinstance(birth.op, ir.Call) else ()
    roots = {root for each in given for root in birth.value(each).roots}
    return all(roots.isdisjoint(value.roots) for value in failure.other_values)


@excuse("cpu-model", Strength.HABIT)
def cpu_model(trace: Trace, failure: Mismatch) -> Shown:
    """A model that nothing moves is given only an argument of another function."""
    origin = failure.origin
    if origin.cause != "layer" or trace.is_shown(failure):
        return None
    homes = {root.function for value in failure.other_values for root in value.roots}
    is_script = failure.point.entry_phase == "other"
    return bool(origin.source) or (is_script and not homes <= {origin.function, None})


@excuse("also-converted", Strength.PROOF)
def also_converted(trace: Trace, failure: Mismatch) -> Shown:
    """Each run that gets there hands the other side to NumPy too, so that is on the CPU."""
    point, roots = failure.point, {root for value in failure.other_values for root in value.roots}
    for each in trace.cpu_only if failure.origin.is_cpu and not trace.is_shown(failure) else ():
        value, there = each.operand.value, each.point
        is_tried = any(call.context.catches_errors for call in there.stack())
        if value.evidence > UNSHOWN and not (is_tried or roots.isdisjoint(value.roots)):
            if there.precedes(point) or point.always_reaches(there, loops_run=True):
                return there
    return None


@excuse("number-in-batch", Strength.HABIT)
def number_in_batch(trace: Trace, failure: Mismatch) -> Shown:
    """It meets only a field of an argument, and every call in the project puts a number there."""
    roots = [root for value in failure.other_values for root in value.roots]
    return bool(roots) and all(_is_number(trace, root, False) for root in roots)


@cached(recursive=False)
def _is_number(trace: Trace, path: Anchor, is_field: bool) -> bool:
    is_field = is_field or path.depth > 0
    if path.function is None or path.basis != "input" or path.is_batch:
        return False
    found = False
    for caller, call in trace.callers.calls(path.function):
        given = trace.callers.bind(caller, path.function, call.given or ()).lookup(path)
        is_number = given and given.kind == "plain" and is_field
        if not (is_number or (given and given.path and _is_number(trace, given.path, is_field))):
            return False
        found = True
    return found


@cached()
def _cpu_sides(trace: Trace, failure: _Any) -> list[Value] | None:
    """The values that would have to be on a GPU for it to fail, or None if one of them may be."""
    if_shown = or_cpu = False
    if isinstance(failure, Mismatch):
        frame, sides = failure.point.frame, failure.other_values
        or_cpu = failure.origin.cause == "cuda"
        # A callee assumes that its arguments are on a GPU, but this caller has made one on the CPU.
        is_passed_in = frame.is_called and failure.origin.function is frame.root.function
        if if_shown := is_passed_in and frame.root.summary.phase != "model":
            sides = [each for each in sides if _is_shown_by(frame.root.function, each)]
        if failure.opaque:
            sides = [each.placed_like() if each.has_basis("chosen") else each for each in sides]
    elif isinstance(failure, Conversion):
        value = failure.operand.value
        sides = [value._replace(kind="tensor") if failure.is_explicit else value]
    elif not (sides := [*failure.beside]):
        return None
    may_fail = any(expectations.may_be_on_gpu(trace, each, if_shown, or_cpu) for each in sides)
    return None if may_fail else sides


def _is_shown_by(caller: Function, value: Value) -> bool:
    own = caller.owner.ancestors if caller.owner else ()
    homes = (each.function if each.basis != "owner" else None for each in value.roots)
    return any(not f or f.outermost is caller or f.outermost.owner in own for f in homes)


def _cpu_parameters(trace: Trace, failure: _Any) -> Iterator[Parameter]:
    roots = chain(*map(expectations.placed_roots, _cpu_sides(trace, failure) or ()))
    return ((root.function, root.parameter) for root in roots if root.function)


@excuse("numpy-argument", Strength.HABIT)
def numpy_argument(trace: Trace, failure: _Any) -> Shown:
    """The argument also goes to a bare `.numpy()`, which works only on the CPU."""
    found = (expectations.ends_in_numpy(trace, each) for each in _cpu_parameters(trace, failure))
    return next(filter(None, found), None)


@excuse("cpu-callers", Strength.HABIT)
def cpu_callers(trace: Trace, failure: _Any) -> Shown:
    """The project calls the function, and no call is seen to give it a tensor on a GPU."""
    found = (call for f, _ in _cpu_parameters(trace, failure) for call in trace.callers.calls(f))
    return next((At(summary.function, event.at) for summary, event in found), None)


@excuse("argument-moved-later", Strength.HABIT)
def argument_moved_later(trace: Trace, failure: _Any) -> Shown:
    """The function itself sends the argument to a device, so it arrives on the CPU."""
    found = (p for p in _cpu_parameters(trace, failure) if expectations.expects_cpu(trace, p))
    return next((At(function) for function, _ in found), None)


@excuse("no-sign-of-gpu", Strength.HABIT)
def no_sign_of_gpu(trace: Trace, failure: _Any) -> Shown:
    """Nothing shows a tensor that may be on a GPU: no move, model, annotation or caller.

    An argument of a private function, a closure or a plain object's method needs such a sign.
    """
    return _cpu_sides(trace, failure) is not None
