"""Tells a tensor that only holds a variable's place from one that is meant to be used."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.flow.solver import Solver
from devlint.flow.summary import Summary
from devlint.flow.values import Origin, leaves
from devlint.ir.order import Block
from devlint.project import roles
from devlint.project.symbols import Function


def is_placeholder(solver: Solver, made: Origin, kept: Origin) -> bool:
    """Whether a one-element tensor is sure to give way before it is read.

    `kept` is the attribute that holds it, or else `made` again.
    """
    if made.role not in ("single", "empty"):
        return False
    if made.role == "empty" and kept is made and is_replaced(solver, made):
        return True
    owner, functions = kept.function.owner, [made.function]
    if kept.cause == "attribute" and owner:
        functions = roles.profile(owner, solver.extensions).writers(kept.name)
    for summary in filter(None, map(solver.finished, functions)):
        order = summary.function.order
        for at in _replacements(summary, kept):
            blocks = [*order.blocks(at)]
            is_looped = any(b.kind == "loop" and made.at not in b for b in blocks)
            for block in (
                each for each in blocks if isinstance(summary.function.op(each.head), ir.If)
            ):
                is_first_pass = is_looped and kept is made and _has_else(summary.function, block)
                if is_first_pass or _inspects(summary, block, kept) or _ends_modes(summary, block):
                    return True
    return False


def is_replaced(solver: Solver, made: Origin) -> bool:
    """Whether the function that makes it goes on, on some path, to put something in its place."""
    summary = solver.finished(made.function)
    return bool(summary and any(at > made.at for at in _replacements(summary, made)))


def _holds(summary: Summary, register: int, at: int, origin: Origin) -> bool:
    return any(origin in leaf.origins for leaf in leaves(summary.value(register, at)))


def _replacements(summary: Summary, origin: Origin) -> Iterator[int]:
    """The assignments that put something else, which isn't computed from it, in its place."""
    function = summary.function
    for at, op in enumerate(function.code.ops):
        if isinstance(op, (ir.Bind, ir.Store, ir.StoreItem)):
            target = op.holder if isinstance(op, ir.StoreItem) else op.slot
            is_own_attribute = isinstance(op, ir.Store) and op.name == origin.name
            if is_own_attribute or (target and _holds(summary, target, at, origin)):
                if not any(
                    _holds(summary, each, at, origin) for each in function.subtree(op.value)
                ):
                    yield at


def _has_else(function: Function, block: Block) -> bool:
    op = function.op(block.head)
    return isinstance(op, ir.If) and block.head + 1 < op.otherwise < op.end


def _inspects(summary: Summary, block: Block, origin: Origin) -> bool:
    """Whether the test asks about the tensor itself, as a check of its shape does."""
    test = summary.function.test(block.head)
    return any(_holds(summary, each, block.head, origin) for each in summary.function.subtree(test))


def _ends_modes(summary: Summary, block: Block) -> bool:
    """Whether it is the last of `if mode == a: ... elif mode == b: ...`, which lists them all."""
    function, outer = summary.function, block.parent
    if (
        outer is None
        or not isinstance(function.op(outer.head), ir.If)
        or outer.start == outer.head + 1
    ):
        return False
    tests = [function.op(function.test(each.head)) for each in (block, outer)]
    subjects = [
        function.path(op.operands[0])
        if (isinstance(op, ir.Compare) and op.operator == "Eq")
        else ""
        for op in tests
    ]
    return bool(subjects[0]) and subjects[0] == subjects[1] and not _has_else(function, block)
