"""Tracks the views that leave a tensor non-contiguous, for the sake of RNN states.

A view's origin is named after its operation. With the role "always", it is non-contiguous even if
the first dimension has size 1.
"""

from __future__ import annotations

from devlint.flow.summary import Call, Contiguous
from devlint.flow.transfer import meetings
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import Operand, Origin, Value
from devlint.knowledge import operations

_WHOLE = ((None, None, None), ...)
MAKING = operations.TRANSPOSING | operations.EXPANDING | operations.SPLITTING | {"narrow"}


def mark(frame: Frame, operation: str, always: bool = False) -> tuple[Origin, ...]:
    return (Origin("view", frame.function, frame.at, operation, "always" if always else ""),)


def after_subscript(frame: Frame, whole: Value, indices: list[Value]) -> tuple[Origin, ...]:
    if len(indices) == 1 and (whole.kind == "unknown" or type(indices[0].data) is tuple):
        return whole.marks
    others = tuple([origin for origin in whole.marks if origin.cause != "view"])
    axes = [index for index in indices if index.kind != "none"]
    while axes and axes[0].kind == "plain" and axes[0].rank == 0:
        axes.pop(0)
    if not all(index.kind == "plain" for index in axes):
        return others  # An index that may be a tensor makes a copy.
    cut = [at for at, index in enumerate(axes) if at and index.data not in _WHOLE]
    if not cut:
        return whole.marks if len(axes) == len(indices) else others
    is_last = cut[-1] > 1 or axes[0].data is ... or indices[0].kind == "none"
    return others + mark(frame, "slice", is_last)


def after_method(frame: Frame, call: Call, value: Value, name: str) -> tuple[Origin, ...]:
    """The marks on the result of a one-tensor operation. `call` has its other arguments."""
    numbers = [each.data for each in call.values]
    transposed = tuple([origin for origin in value.marks if origin.name == "transpose"])
    if name in operations.TRANSPOSING:
        # A second transpose usually undoes the first.
        swaps_layers = numbers in ([0, 1], [1, 0], [1, 0, 2])
        is_known = all(type(number) is int for number in numbers) and not call.keywords
        return () if transposed else mark(frame, "transpose", is_known and not swaps_layers)
    if name in operations.EXPANDING:
        grows_batch = len(numbers) == 3 and numbers[0] in (1, -1) and numbers[1] not in (1, -1)
        return mark(frame, "expand", grows_batch)
    if name in MAKING:
        dim = call.value(0 if name in ("narrow", "unbind") else 1, "dim").data
        return mark(frame, "slice", dim != 1) if type(dim) is int and dim else ()
    if name == "unsqueeze" and numbers == [0]:  # The view was of the dimensions after the layers.
        return tuple([o._replace(role="always") if o.cause == "view" else o for o in value.marks])
    if name in operations.KEEPS_STRIDES or name == "unsqueeze":
        return value.marks
    if name in operations.KEEPS_ORDER:
        return transposed
    return tuple([o for o in value.marks if o.cause != "view" and name not in operations.CASTS])


def use_as_state(frame: Frame, state: Operand, states: int | None) -> None:
    frame.traits.add("rnn")
    parts = meetings.flatten(frame, [state])
    frame.events += [Contiguous(frame.at, part, states) for part in parts]
