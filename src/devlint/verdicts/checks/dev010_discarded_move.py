"""`x.to(device)` as a statement, where `x` is no module."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import facts, ir
from devlint.facts import Verdict
from devlint.flow.values import CERTAIN, Origin, Value
from devlint.knowledge import names
from devlint.project.symbols import Class
from devlint.verdicts import grading
from devlint.verdicts.grading import Shown, Strength, candidate_of, excuse, fields, grade
from devlint.verdicts.tracing import Mismatch, Point, Trace


def check(trace: Trace) -> Iterator[Verdict]:
    for origin, *_ in trace.by_operation("discarded move"):
        if found := grade(trace, candidate_of(trace, "DEV010", origin, is_plain=True)):
            can_assign = _can_assign(trace, _move(trace, origin))
            yield facts.Named(*fields(trace, found), name=origin.name * can_assign)


def _move(trace: Trace, origin: Origin) -> Point:
    statement = trace.birth(origin)
    assert isinstance(statement.op, ir.Discard)
    return statement.to(statement.op.call)


@excuse("may-be-module", Strength.HABIT, "DEV010")
def may_be_module(trace: Trace, origin: Origin) -> Shown:
    """Nothing shows that it is a tensor, and a module moves in place."""
    if not all(map(_is_field_for_unseen_code, grading.mismatches(trace, origin))):
        return None
    move = _move(trace, origin)
    before, after = move.value(move.call.callee), trace.birth(origin).value(move.at)
    is_tensor = _is_tensor(before) or (after.kind == "unknown" and _is_tensor(after))
    # Other methods may assign something else to an attribute.
    attributes = move.function.own_attributes([origin.name])
    is_shared = not before.origins and not move.frame.summary.late_reads.isdisjoint(attributes)
    is_open = before.doubtful or is_shared or names.is_model(origin.name)
    return is_open or not (is_tensor or origin.role == "copy")


def _is_field_for_unseen_code(failure: Mismatch) -> bool:
    """`model(sample.features)` shows an object, whose own `to` may move its fields."""
    op = failure.point.function.op(failure.operand.register)
    return failure.opaque and isinstance(op, ir.Attribute)


def _is_tensor(value: Value) -> bool:
    if any(origin.cause == "batch" for origin in value.origins):  # A whole one may move in place.
        return any(origin.role == "part" for origin in value.origins)
    return value.kind == "tensor" or bool(value.ref and value.ref.evidence == CERTAIN)


def _can_assign(trace: Trace, move: Point) -> bool:
    """A parameter, a property and a record's field refuse it, and a global would become local."""
    receiver = move.call.callee
    op = move.function.op(receiver)
    if not isinstance(op, ir.Attribute):
        return receiver < 0 or not move.function.index
    known = move.value(op.holder).data
    if type(known) is not Class or known.method(op.name) or move.value(receiver).has_basis("owner"):
        return False
    ops = (each for writer in trace.profile(known).writers(op.name) for each in writer.code.ops)
    return any(isinstance(each, ir.Store) and each.name == op.name for each in ops)
