"""Autocast's casts, for CPU tensors that stand for those on a GPU.

torch makes them in kernels of a dispatch key, where they also reach the operations that another is
composed of. The GPU's kernels pass CPU tensors by, so these take a key that nothing else uses.
"""

from __future__ import annotations

from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey, _IncludeDispatchKeyGuard, _SetExcludeDispatchKeyGuard
from torch.utils._pytree import tree_map_only

from devlint.knowledge import dtypes
from devlint.simulation import places
from devlint.simulation.calls.names import find
from devlint.simulation.failures import refuse
from devlint.simulation.machine import machine
from devlint.simulation.mode import Arguments, Function, Keywords

_KEY = DispatchKey.AutocastPrivateUse1  # type: ignore[attr-defined]
HALVES = (torch.float16, torch.bfloat16)


def is_out_of_reach() -> bool:
    """Autocast is on, inside `torch.func`, whose gradients wouldn't know of these casts."""
    return torch.is_autocast_enabled(machine.kind) and torch._C._are_functorch_transforms_active()


def call(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    if torch.is_autocast_enabled("cpu"):  # That leaves a GPU's tensors alone.
        with _SetExcludeDispatchKeyGuard(DispatchKey.AutocastCPU, True):
            return call(func, args, kwargs)
    if not torch.is_autocast_enabled(machine.kind) or is_out_of_reach():
        return func(*args, **kwargs)
    _register()
    with _IncludeDispatchKeyGuard(_KEY), _SetExcludeDispatchKeyGuard(_KEY, False):
        return func(*args, **kwargs)


def widened(values: Any) -> Any:
    return tree_map_only(Tensor, lambda t: t.float() if t.dtype in HALVES else t, values)


def narrowed(values: Any, dtype: torch.dtype) -> Any:
    return tree_map_only(Tensor, lambda t: t.to(dtype) if t.dtype is torch.float32 else t, values)


def _kernel(name: str, operator: Function, *args: Any, **kwargs: Any) -> Any:
    """It computes in float32, for which the CPU has every kernel and the fastest ones."""
    with _SetExcludeDispatchKeyGuard(_KEY, True):
        stem, given = name.partition(".")[0], places.tensors_in((*args, *kwargs.values()))
        is_recurrent = stem in dtypes.CUDNN_LAYERS and machine.kind == "cuda"
        is_promoted = stem in dtypes.PROMOTED and torch.float32 not in {t.dtype for t in given}
        if is_promoted or not (is_recurrent or _is_listed(name, machine.kind)):
            return operator(*args, **kwargs)
        if stem in dtypes.REFUSED_UNDER_AUTOCAST and machine.kind == "cuda":
            message = f"`{stem}` runs under autocast, which CUDA refuses"
            advice = f"give the logits to `{stem}_with_logits`, or turn autocast off for this call"
            refuse(
                RuntimeError(f"torch.nn.functional.{stem} is unsafe to autocast"), message, advice
            )
        args, kwargs = widened((args, kwargs))
        result = operator(*args, **kwargs)
        if is_recurrent:
            return narrowed(result, torch.float16)
        is_lowered = stem in dtypes.LOWERED
        return narrowed(result, torch.get_autocast_dtype(machine.kind)) if is_lowered else result


@cache
def _is_listed(name: str, kind: str) -> bool:
    key = f"Autocast{kind.upper()}"
    return torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", key)


@cache
def _register() -> object:
    """The kernels stay for as long as the result does."""
    others, library = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
    others.fallback(torch.library.fallthrough_kernel, _KEY.name)
    for qualified in torch._C._dispatch_get_all_op_names():
        namespace, _, name = qualified.partition("::")
        if namespace == "aten" and (
            _is_listed(name, "cuda")
            or _is_listed(name, "mps")
            or name.partition(".")[0] in dtypes.CUDNN_LAYERS
        ):
            operator = find(f"ops.aten.{name}" if "." in name else f"ops.aten.{name}.default")
            library.impl(name, partial(_kernel, name, operator), _KEY.name)
    return others, library
