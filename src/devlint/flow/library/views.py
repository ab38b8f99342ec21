"""Tracks the views that leave a tensor non-contiguous, for the sake of RNN states."""

from __future__ import annotations

from dataclasses import dataclass

import libcst as cst

from devlint.flow import meetings
from devlint.flow.facts import Cause, Operand, Origin
from devlint.flow.frame import Call, Frame
from devlint.flow.values import Kind, Value
from devlint.knowledge import operations


@dataclass
class View:
    operation: str
    with_one_layer: bool  # It is non-contiguous even if the first dimension has size 1.


def mark(
    frame: Frame, node: cst.CSTNode, operation: str, with_one_layer: bool = False
) -> tuple[Origin, ...]:
    if not frame.analysis.facts.module.mentions_rnn:
        return ()
    origin = frame.origin(Cause.VIEW, node)
    origin.detail = origin.detail or View(operation, with_one_layer)
    return (origin,)


def after_subscript(
    frame: Frame, node: cst.CSTNode, whole: Value, indices: list[Value]
) -> tuple[Origin, ...]:
    others = tuple(origin for origin in whole.marks if origin.cause is not Cause.VIEW)
    if len(indices) == 1 and (whole.kind is Kind.UNKNOWN or indices[0].data in (slice, range)):
        return whole.marks
    axes = [index for index in indices if index.kind is not Kind.NONE]
    while axes and axes[0].kind is Kind.PLAIN and axes[0].rank == 0:
        axes.pop(0)
    if not all(index.kind is Kind.PLAIN for index in axes):
        return others  # An index that may be a tensor makes a copy.
    cut = [at for at, index in enumerate(axes) if at and index.data not in (slice, ...)]
    if not cut:
        return whole.marks if len(axes) == len(indices) else others
    is_last = cut[-1] > 1 or axes[0].data is ... or indices[0].kind is Kind.NONE
    return others + mark(frame, node, "slice", is_last)


def after_method(frame: Frame, call: Call, value: Value, name: str) -> tuple[Origin, ...]:
    """The marks on the result of a one-tensor operation. `call` has its other arguments."""
    views = [origin for origin in value.marks if origin.cause is Cause.VIEW]
    numbers = [operand.value.data for operand in call.positional]
    transposed = tuple(origin for origin in views if origin.detail.operation == "transpose")
    if name in operations.TRANSPOSING:
        # A second transpose usually undoes the first.
        swaps_layers = numbers in ([0, 1], [1, 0], [1, 0, 2])
        is_known = all(type(number) is int for number in numbers) and not call.keywords
        return (
            () if transposed else mark(frame, call.node, "transpose", is_known and not swaps_layers)
        )
    if name in operations.EXPANDING:
        grows_batch = len(numbers) == 3 and numbers[0] in (1, -1) and numbers[1] not in (1, -1)
        return mark(frame, call.node, "expand", grows_batch)
    if name in ("narrow", *operations.SPLITTING):
        dim = call.value(0 if name in ("narrow", "unbind") else 1, "dim").data
        return mark(frame, call.node, "slice", dim != 1) if type(dim) is int and dim else ()
    if name == "unsqueeze" and numbers == [0]:
        for origin in views:
            origin.detail.with_one_layer = True  # The view was of the dimensions after the layers.
    if name in operations.KEEPS_STRIDES or name == "unsqueeze":
        return value.marks
    if name in operations.KEEPS_ORDER:
        return transposed
    kept = () if name in operations.CASTS else value.marks
    return tuple(origin for origin in kept if origin.cause is not Cause.VIEW)


def use_as_state(frame: Frame, node: cst.CSTNode, state: Operand, states: int | None) -> None:
    for part in meetings.flatten(frame, [state]):
        for origin in part.value.marks:
            if origin.cause is Cause.VIEW:
                origin.uses.append((frame.site(node), (part, states)))
