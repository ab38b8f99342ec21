"""A tensor with one element or none may only hold a variable's place."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.flow.values import Origin, leaves
from devlint.ir.order import Block
from devlint.project.symbols import Function
from devlint.verdicts.grading import Shown, Strength, excuse
from devlint.verdicts.tracing import Escape, Mismatch, Point, Trace


@excuse("placeholder", Strength.HABIT)
def placeholder(trace: Trace, failure: Mismatch | Escape) -> Shown:
    """A tensor with one element or none gives way to the real value before it is read.

    That is under `if step == 0: ... else:` in a loop, under a test of the tensor itself, or at
    the end of `if mode == a: ... elif mode == b:`.
    """
    origin, made = failure.origin, trace.first(failure.origin)
    if made.role not in ("single", "empty"):
        return None
    kept = origin.source or origin if origin.cause == "attribute" else made
    is_returned = made.function not in (each.function for each in failure.point.stack())
    is_met_outside = is_returned and isinstance(failure, Mismatch)
    if kept is made if made.role == "empty" else is_met_outside:
        for later in (p for p in _replacements(trace, made.function, made) if p.at > made.at):
            return later
    owner, functions = kept.function.owner, [made.function]
    if kept.cause == "attribute" and owner:
        functions = trace.profile(owner).writers(kept.name)
    for point in (each for function in functions for each in _replacements(trace, function, kept)):
        function = point.function
        blocks = [*function.order.blocks(point.at)]
        is_looped = kept is made and any(b.kind == "loop" and made.at not in b for b in blocks)
        for block in (each for each in blocks if isinstance(function.op(each.head), ir.If)):
            is_tested = _reads(point.to(block.head), function.test(block.head), kept)
            is_first_pass = is_looped and _has_else(function, block)
            if is_tested or is_first_pass or _ends_modes(function, block):
                return point
    return None


def _holds(point: Point, register: int, origin: Origin) -> bool:
    value = point.frame.summary.value(register, point.at)
    return any(origin in leaf.origins for leaf in leaves(value))


def _reads(point: Point, register: int, origin: Origin) -> bool:
    return any(_holds(point, each, origin) for each in point.function.subtree(register))


def _replacements(trace: Trace, function: Function, origin: Origin) -> Iterator[Point]:
    """The assignments that put something else, which isn't computed from it, in its place."""
    for point in trace.points([function]):
        if isinstance(op := point.op, (ir.Bind, ir.Store, ir.StoreItem)):
            target = op.holder if isinstance(op, ir.StoreItem) else op.slot
            is_own_attribute = isinstance(op, ir.Store) and op.name == origin.name
            if is_own_attribute or (target and _holds(point, target, origin)):
                yield from () if _reads(point, op.value, origin) else [point]


def _has_else(function: Function, block: Block) -> bool:
    op = function.op(block.head)
    return isinstance(op, ir.If) and block.head + 1 < op.otherwise < op.end


def _ends_modes(function: Function, block: Block) -> bool:
    outer = block.parent
    if not (outer and isinstance(function.op(outer.head), ir.If)) or outer.start == outer.head + 1:
        return False
    match [function.op(function.test(each.head)) for each in (block, outer)]:
        case [ir.Compare("Eq", (mode, *_)), ir.Compare("Eq", (other, *_))]:
            is_one_variable = function.path(mode) == function.path(other) != ""
            return is_one_variable and not _has_else(function, block)
    return False
