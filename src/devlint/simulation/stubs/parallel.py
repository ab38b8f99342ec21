"""The copies between GPUs that `DataParallel` makes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.parallel import comm

from devlint.simulation.stubs.patches import Patches


def _scatter(
    tensor: Tensor, devices: Sequence[int], sizes: Any, dim: int, streams: Any
) -> list[Tensor]:
    chunks = tensor.split(list(sizes), dim) if sizes else tensor.chunk(len(devices), dim)
    return [chunk.to(device) for chunk, device in zip(chunks, devices, strict=False)]


def _gather(tensors: Sequence[Tensor], dim: int, destination: int) -> Tensor:
    return torch.cat([each.to("cpu" if destination < 0 else destination) for each in tensors], dim)


def _broadcast(tensors: Sequence[Tensor], devices: Sequence[int], *size: int) -> list[list[Tensor]]:
    return [[each.to(device) for each in tensors] for device in devices]


def _reduce_add(inputs: Sequence[Sequence[Tensor]], destination: int) -> tuple[Tensor, ...]:
    rows = zip(*inputs, strict=True)
    return tuple(torch.stack([each.to(destination) for each in row]).sum(0) for row in rows)


def install(patches: Patches) -> None:
    patches.set(torch._C, "_scatter", _scatter)
    patches.set(torch._C, "_gather", _gather)
    patches.set(torch._C, "_broadcast_coalesced", _broadcast)
    patches.set(comm, "reduce_add_coalesced", _reduce_add)
