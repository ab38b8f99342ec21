"""Keeps the mode on in a backward pass, for hooks, custom functions and checkpointing."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.utils import checkpoint

from devlint.simulation import mode, places
from devlint.simulation.calls import gradients
from devlint.simulation.mode import Function
from devlint.simulation.stubs.patches import Patches


def _run_backward(real: Function, outputs: Any, *args: Any, **kwargs: Any) -> Any:
    with places.unseen():
        home = places.leading(places.tensors_in(outputs))
    with mode.active(), places.guessing(home):
        return real(outputs, *args, **kwargs)


def _forward(apply: Any, cls: type, *args: Any, **kwargs: Any) -> Any:
    """Notes where each output is, as its gradient will be there too."""
    result = apply.__get__(None, cls)(*args, **kwargs)
    with places.unseen():
        for each in result if isinstance(result, tuple) else (result,):
            if isinstance(each, Tensor) and isinstance(each.grad_fn, BackwardCFunction):
                vars(each.grad_fn).setdefault("devlint_places", {})[each.output_nr] = places.of(
                    each
                )
    return result


def _backward(real: Function, context: Any, *given: Any) -> Any:
    homes = vars(context).get("devlint_places", {})
    return real(context, *(gradients.at(each, homes.get(at)) for at, each in enumerate(given)))


def _describe(real: Function, tensor: Tensor) -> Any:
    """Checkpointing compares this, from inside an operation and from outside."""
    with places.unseen():
        return real(tensor)


def _offload(real: Function, hooks: Any, *args: Any, **kwargs: Any) -> None:
    """Its hook runs inside an operation, where nothing stands in for pinned memory."""
    real(hooks)


def install(patches: Patches) -> None:
    patches.wrap(torch.autograd.graph.save_on_cpu, "__init__", _offload)
    checks = checkpoint._allowed_determinism_checks_to_fns
    described = checks | {"default": partial(_describe, checks["default"])}
    patches.set(checkpoint, "_allowed_determinism_checks_to_fns", described)
    patches.wrap(torch.autograd, "_engine_run_backward", _run_backward)
    apply = vars(torch.autograd.Function)["apply"]
    noting: Any = classmethod(lambda cls, *args, **kwargs: _forward(apply, cls, *args, **kwargs))
    patches.set(torch.autograd.Function, "apply", noting)
    patches.wrap(BackwardCFunction, "apply", _backward)
