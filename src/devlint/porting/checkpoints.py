"""Weights that were saved on CUDA load elsewhere only with a `map_location`."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.facts import CudaCall, Topic
from devlint.knowledge import words
from devlint.verdicts.checks import dev014_load_without_map_location as unmapped
from devlint.verdicts.tracing import Trace

_WEIGHTS = words("state_dict load_state_dict")


def loads(trace: Trace) -> Iterator[CudaCall]:
    """`torch.load` in a function that deals in state dicts. Other files may hold CPU data."""
    for origin, *_ in trace.by_operation("load"):
        function = origin.function
        is_own = origin.name == "torch.load" and origin.register is None
        if is_own and function.mentions(_WEIGHTS) and not unmapped.guarded_load(trace, origin):
            # `load_state_dict` copies to wherever the model is.
            is_copied = ir.method(function.consumer(origin.at)) == "load_state_dict"
            topic: Topic = "weights" if is_copied else "checkpoint"
            yield CudaCall(trace.span(origin), topic=topic, is_portable=True)
