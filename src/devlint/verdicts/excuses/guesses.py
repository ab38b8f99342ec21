"""A step of the trace may be a guess, which makes the finding a warning."""

from __future__ import annotations

from devlint import ir
from devlint.flow.values import CERTAIN, Tag
from devlint.knowledge import ecosystem, operations
from devlint.project import bindings
from devlint.project.symbols import Function
from devlint.verdicts.grading import Shown, Strength, excuse
from devlint.verdicts.tracing import Conversion, Mismatch, Trace, cached, guards


@excuse("open-branch", Strength.WEAK_HABIT)
def open_branch(trace: Trace, failure: Mismatch) -> Shown:
    """A helper makes or uses the value on a branch that this call may not take."""
    birth = trace.birth(failure.origin, failure.point)
    return guards.open_test(birth) or guards.open_test(failure.point)


@excuse("generate-may-move", Strength.WEAK_HABIT)
def generate_may_move(trace: Trace, failure: Mismatch) -> Shown:
    """`generate` moves its inputs for some models."""
    is_input = failure.opaque and failure.origin.cause != "layer"
    return is_input and ir.member(failure.point.op) in ecosystem.MAY_MOVE_INPUTS


@excuse("library-may-move", Strength.WEAK_HABIT)
def library_may_move(trace: Trace, failure: Mismatch) -> Shown:
    """It is given to code that may move its inputs itself: a hub model, a library's object, or a
    model that is given a device too."""
    point, op = failure.point, failure.point.op
    if not (failure.opaque and isinstance(op, ir.Call)):
        return None
    is_told = failure.origin.cause != "layer" and "device" in (
        point.value(n).kind for n in op.given
    )
    return is_told or any(each.data is Tag.FOREIGN for each in failure.other_values)


@excuse("mask-may-move", Strength.WEAK_HABIT)
def mask_may_move(trace: Trace, failure: Mismatch) -> Shown:
    """transformers 5 moves an `attention_mask` of two dimensions, and the model may be from it."""
    op, (register, mask) = failure.point.op, failure.operand
    given = op.argument(None, ecosystem.MODEL_MASK) if isinstance(op, ir.Call) else None
    return given is not None and given == register and (mask.rank or 0) <= 2


@excuse("mask-is-moved", Strength.HABIT)
def mask_is_moved(trace: Trace, failure: Mismatch) -> Shown:
    """It is an `attention_mask` of two dimensions, for a transformers model that is built here."""
    if not mask_may_move(trace, failure):
        return None
    point = failure.point
    for each in bindings.of(point.function, point.call.callee):
        names = (bindings.qualified(each.function, n) for n in each.function.subtree(each.value))
        if each.function is point.function and any(n.startswith("transformers.") for n in names):
            return each
    return None


@excuse("guessed-device", Strength.WEAK_HABIT)
def guessed_device(trace: Trace, failure: Mismatch | Conversion) -> Shown:
    """The GPU side comes from code that devlint can't read, or is only named like a model."""
    sides = failure.other_values
    return all(map(trace.callers.is_guessed, sides))


@excuse("assumed-argument", Strength.WEAK_HABIT)
def assumed_argument(trace: Trace, failure: Mismatch | Conversion) -> Shown:
    """An argument is only assumed to be on a GPU, and is converted, or met on only some runs."""
    if isinstance(failure, Conversion):
        return not trace.callers.is_sent_to_gpu(failure.operand.value)
    birth = trace.birth(failure.origin, failure.point)
    return not (trace.is_shown(failure) or birth.always_reaches(failure.point, loops_run=True))


@excuse("result-is-moved", Strength.WEAK_HABIT)
def result_is_moved(trace: Trace, failure: Mismatch) -> Shown:
    """The function sends the result to a device afterwards, so it takes the other side to be on
    the CPU too."""
    point, roots = failure.point, [root for each in failure.other_values for root in each.roots]
    if not failure.origin.is_cpu or any(root.basis != "input" for root in roots):
        return None
    for call in (point.to(at) for at in _moves(trace, point.function) if at > point.at):
        if call.result.has_basis("chosen") and point.at in point.function.sources(call.call.callee):
            return call
    return None


@cached()
def _moves(trace: Trace, function: Function) -> list[int]:
    return [at for at, op in function.ops(ir.Call) if op.method in operations.SENDING]


@excuse("may-be-array", Strength.WEAK_HABIT)
def may_be_array(trace: Trace, failure: Conversion) -> Shown:
    """It is a model's result that nothing shows to be a tensor, and may be an array already."""
    return not failure.is_explicit and failure.operand.value.evidence < CERTAIN


@excuse("unknown-call-order", Strength.WEAK_HABIT)
def unknown_call_order(trace: Trace, failure: Mismatch) -> Shown:
    """One method leaves the value for another, and nothing shows in which order they are called."""
    origin = failure.origin
    if not (origin.is_creation and origin.function.outermost.owner):
        return None
    return trace.birth(origin, failure.point).frame.root is not failure.point.frame.root and origin
