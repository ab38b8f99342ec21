"""A view, or an `index_select` result, that becomes the hidden state of an RNN."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from devlint import facts, ir
from devlint.facts import Device, Repair, Rewrite, Verdict
from devlint.flow.values import Origin
from devlint.verdicts import grading
from devlint.verdicts.grading import Candidate, Shown, Strength, excuse, fields, grade, unsilenced
from devlint.verdicts.repairs.safety import edits
from devlint.verdicts.tracing import Failure, Trace


@dataclass(eq=False)
class StridedState(Failure):
    origin: Origin
    register: int | None  # That of the state at the RNN's call.
    states: int | None  # Layers times directions.


def check(trace: Trace) -> Iterator[Verdict]:
    for group in trace.by_operation("view"):
        origin, uses = group[0], ((o, use) for o in group for use in trace.uses(o, "state"))
        failures = [StridedState(u.point, each, u.operand.register, u.other) for each, u in uses]
        candidate = Candidate("DEV005", origin, failures, fails_on=grading.ONLY_CUDA)  # For cuDNN.
        if failures and (found := grade(trace, candidate)):
            repair = _copies(trace, origin, unsilenced(trace, failures))
            yield facts.Named(*fields(trace, found, repair), name=origin.name)


@excuse("one-layer", Strength.PROOF)
def one_layer(trace: Trace, state: StridedState) -> Shown:
    """The RNN has one layer and one direction, and for that the view is contiguous."""
    return state.states == 1 and not state.origin.role and state.origin.name != "index_select"


@excuse("may-be-contiguous", Strength.WEAK_HABIT)
def may_be_contiguous(trace: Trace, state: StridedState) -> Shown:
    """The number of layers isn't known, or it is an `index_select` result, which works today."""
    return not state.states or state.origin.name == "index_select"


@excuse("cudnn-disabled", Strength.WEAK_HABIT)
def cudnn_disabled(trace: Trace, state: StridedState) -> Shown:
    """The file switches cuDNN off, and torch's own kernels accept any state."""
    setters = (index for index, _ in trace.module.assigned.get("enabled", ()))
    for point in trace.points([*map(trace.module.function, setters)]):
        if isinstance(op := point.op, ir.Store) and op.name == "enabled":
            is_off = point.function.constants.get(op.value) is False
            if is_off and point.function.path(op.holder).endswith("cudnn"):
                return point
    return None


def _copies(trace: Trace, origin: Origin, uses: list[StridedState]) -> Repair:
    """Where the view is made, or else at each RNN."""
    view = trace.birth(origin)
    value, op = view.result, view.op
    is_sliced = isinstance(op, ir.Item) and len(op.indices) > 1
    is_tensor = is_sliced or not (value.is_container or value.doubtful)
    places = [trace.span(origin)] * is_tensor
    doubt = edits.copying_view(trace, view, [use.point for use in uses])
    if (doubt or not is_tensor) and all(_is_spelled(trace, use) for use in uses):
        at_calls = [(use.point, use.register or 0) for use in uses]
        places = [span for each in at_calls for span in trace.spans(*each)]
        doubt = next(filter(None, (edits.copying_state(trace, *each) for each in at_calls)), "")
    return tuple(Rewrite(at, "contiguous", Device("", doubt)) for at in dict.fromkeys(places))


def _is_spelled(trace: Trace, use: StridedState) -> bool:
    """Whether the RNN's call names the state itself, and it can't be None there."""
    point, register = use.point, use.register
    if register is None or not trace.is_here(point) or not trace.spans(point, register):
        return False
    value = point.frame.summary.value(register, point.at)
    return not value.doubtful and (value.is_tensor or not value.alias)
