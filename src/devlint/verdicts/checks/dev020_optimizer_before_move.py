"""An optimizer whose state is made or loaded before its model is moved."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from devlint import facts, ir
from devlint.facts import Verdict
from devlint.flow.values import Origin
from devlint.knowledge import operations
from devlint.project.symbols import Function
from devlint.verdicts.grading import Candidate, Shown, Strength, excuse, fields, grade
from devlint.verdicts.tracing import At, Failure, Point, Trace, Use


class EarlyState(NamedTuple):
    function: Function
    at: int
    state: Use  # What makes the state.
    move: Point
    later: list[Use]  # The optimizer's uses after the move.


def check(trace: Trace) -> Iterator[Verdict]:
    for group in trace.by_operation("weights"):
        for early in (each for weights in group for each in _early_states(trace, weights)):
            if found := grade(trace, Candidate("DEV020", early, [Failure(early.move)])):
                yield facts.Named(*fields(trace, found), name=early.state.other)
                break


def _early_states(trace: Trace, weights: Origin) -> Iterator[EarlyState]:
    model, states = weights.source, trace.uses(weights, "optimized")
    moves = trace.uses(model, "moved") if model and model.role != "anywhere" else []
    # Accelerate moves the state of an optimizer that it prepares.
    for state in states if all(each.other != "placed" for each in states) else ():
        after = (use for use in moves if state.point.may_precede(use.point))
        if move := next((use.point for use in after if use.other.may_be_placed), None):
            here = next(filter(trace.is_here, state.point.stack()))
            later = [each for each in states if move.may_precede(each.point)]
            yield EarlyState(here.function, here.at, state, move, later)


@excuse("state-not-used", Strength.PROOF, "DEV020")
def state_not_used(trace: Trace, early: EarlyState) -> Shown:
    """After the move the state is loaded again, or the optimizer is no longer used."""
    loads = (use.point for use in early.later if use.other == "loaded")
    is_done = early.state.other == "stepped" and not early.later
    return next(
        filter(early.move.always_reaches, loads), is_done or early.state.point.context.no_gpu
    )


@excuse("state-moved-by-hand", Strength.HABIT, "DEV020")
def state_moved_by_hand(trace: Trace, early: EarlyState) -> Shown:
    """Some function of the project moves the entries of an optimizer's `state`."""
    for module in chain([trace.module], trace.project.holding(trace.module, ["state"])):
        for function in module.mentioning("state"):
            # As `optimizer.state.values()` and `optimizer.state[weight]` do.
            states = (at for at, op in enumerate(function.code.ops) if ir.member(op) == "state")
            users = (function.consumer(at) for at in states)
            is_read = any(
                type(op) is ir.Item or ir.member(op) in ("values", "items") for op in users
            )
            if is_read and function.mentions(operations.SENDING) and function.name != "step":
                return At(function)
    return None
