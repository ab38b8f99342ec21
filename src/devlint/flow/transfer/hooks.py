"""What an inherited `forward` passes to a method that a subclass supplies."""

from __future__ import annotations

from functools import partial

from devlint import ir
from devlint.flow.placement import is_placed
from devlint.flow.summary import Call
from devlint.flow.transfer import project_calls
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import UNKNOWN, Value
from devlint.project import roles


def tensors_given(frame: Frame) -> dict[int, bool]:
    """The parameters that get a tensor, each with whether that is on the model's device."""
    hook, found = frame.function, dict[int, bool]()
    if not (frame.phase == "model" and hook.owner and hook.takes_self):
        return found
    for caller in roles.profile(hook.owner, frame.solver.extensions).hooks.get(hook, ()):
        summary = frame.solver.summary(caller)
        for event in summary.events:
            op = caller.op(event.at)
            if isinstance(op, ir.Call) and (op.callee, op.method) == (-1, hook.name):
                call = Call.of(op, partial(summary.value, at=event.at))
                for number, value in enumerate(project_calls.match(hook, call, UNKNOWN)):
                    if value and _is_placed(value):
                        found[number] = _is_models(value)
    return found


def _is_placed(value: Value) -> bool:
    return value.kind in ("tensor", "unknown") and is_placed(value) and not value.doubtful


def _is_models(value: Value) -> bool:
    return any(root.model_input or root.basis == "owner" for root in value.roots)
