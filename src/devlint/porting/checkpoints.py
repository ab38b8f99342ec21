"""Weights that were saved on CUDA load elsewhere only with a `map_location`."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.facts import CudaCall, Topic
from devlint.knowledge import words
from devlint.project.symbols import Function
from devlint.verdicts.checks import dev014_load_without_map_location as unmapped
from devlint.verdicts.tracing import Trace

_WEIGHTS = words("state_dict load_state_dict")


def loads(trace: Trace) -> Iterator[CudaCall]:
    """`torch.load` in a function that deals in state dicts. Other files may hold CPU data."""
    for origin, *_ in trace.by_operation("load"):
        function = origin.function
        is_own = origin.name == "torch.load" and origin.register is None
        if is_own and function.mentions(_WEIGHTS) and not unmapped.guarded_load(trace, origin):
            topic: Topic = "weights" if _is_only_copied(function, origin.at) else "checkpoint"
            yield CudaCall(trace.span(origin), topic=topic, is_portable=True)


def _is_only_copied(function: Function, register: int) -> bool:
    """Whether it, and each part of it, goes to `load_state_dict`, which puts it in its place."""
    for at in function.users.get(register, ()):
        match function.op(at):
            case ir.Bind(slot) if slot == register:
                continue
            case ir.Bind(slot) if function.sole_bindings.get(slot) == register:
                is_shared = function.shares(function.path(slot))
                is_copied = not is_shared and _is_only_copied(function, slot)
            case ir.Item(holder) if holder == register:
                is_copied = _is_only_copied(function, at)
            case op:
                is_copied = ir.method(op) == "load_state_dict"
        if not is_copied:
            return False
    return True
