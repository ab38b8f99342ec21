"""The steps of `SyncBatchNorm`, whose kernels only CUDA has. Each is named after its kernel."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from devlint.simulation.calls import operators
from devlint.simulation.calls.computing import compute
from devlint.simulation.mode import Arguments, Function, Handler, Keywords


def _by_channel(data: Tensor) -> Tensor:
    """A view with the channels last, so that a vector of them broadcasts, in full precision."""
    return data.movedim(1, -1).to(torch.promote_types(data.dtype, torch.float32))


def _like(data: Tensor, by_channel: Tensor) -> Tensor:
    return torch.empty_like(data).copy_(by_channel.movedim(-1, 1))


def batch_norm_stats(data: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(_by_channel(data).flatten(0, -2), 0, correction=0)
    return mean, (variance + eps).rsqrt()


def batch_norm_gather_stats_with_counts(
    data: Tensor,
    means: Tensor,
    inverse_stds: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    total = counts.float().sum()
    shares = counts[:, None] / total
    mean = (means * shares).sum(0)
    variance = ((inverse_stds**-2 - eps + (means - mean) ** 2) * shares).sum(0)
    for running, new in ((running_mean, mean), (running_var, variance * total / (total - 1))):
        if running is not None:
            running.data.lerp_(new.to(running.dtype), momentum)
    return mean, (variance + eps).rsqrt()


def batch_norm_elemt(
    data: Tensor, weight: Any, bias: Any, mean: Tensor, inverse_std: Tensor, eps: float
) -> Tensor:
    scale = inverse_std if weight is None else inverse_std * weight
    return _like(data, (_by_channel(data) - mean) * scale + (0 if bias is None else bias))


def batch_norm_backward_reduce(
    gradient: Tensor, data: Tensor, mean: Tensor, inverse_std: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    rows, centred = _by_channel(gradient).flatten(0, -2), _by_channel(data).flatten(0, -2) - mean
    total, weighted = rows.sum(0), (rows * centred).sum(0)
    return total, weighted, weighted * inverse_std, total.clone()


def batch_norm_backward_elemt(
    gradient: Tensor,
    data: Tensor,
    mean: Tensor,
    inverse_std: Tensor,
    weight: Any,
    total: Tensor,
    weighted: Tensor,
    counts: Tensor,
) -> Tensor:
    shared = (total + (_by_channel(data) - mean) * inverse_std**2 * weighted) / counts.sum()
    scale = inverse_std if weight is None else inverse_std * weight
    return _like(data, (_by_channel(gradient) - shared) * scale)


def _instead(kernel: Function, func: Function, args: Arguments, kwargs: Keywords) -> Any:
    tensors = [operators.Operand(each) for each in args if isinstance(each, Tensor)]
    place = operators.meet("SyncBatchNorm", tensors)
    return compute(kernel if place.index >= 0 else func, args, kwargs, place)


_KERNELS: tuple[Function, ...] = (
    batch_norm_stats,
    batch_norm_gather_stats_with_counts,
    batch_norm_elemt,
    batch_norm_backward_reduce,
    batch_norm_backward_elemt,
)
HANDLERS: dict[str, Handler] = {each.__name__: partial(_instead, each) for each in _KERNELS}
