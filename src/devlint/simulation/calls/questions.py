"""Questions about where a tensor is."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from devlint.simulation import places
from devlint.simulation.machine import machine
from devlint.simulation.mode import Arguments, Function, Handler, Keywords


def device(tensor: Tensor) -> torch.device:
    return places.of(tensor).device if tensor.is_cpu else tensor.device


def _is_on(kind: str) -> Handler:
    return lambda func, args, kwargs: device(args[0]).type == kind


def _named_device(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    """A bare index means the machine's GPU, and a guess stays one."""
    if len(args) == 1 and not kwargs:
        return args[0] if places.guessed_by(args[0]) else machine.device(args[0])
    return func(*args, **kwargs)


HANDLERS: dict[str, Handler] = {
    "device": _named_device,
    "Tensor.device.__get__": lambda func, args, kwargs: device(args[0]),
    **{f"Tensor.is_{kind}.__get__": _is_on(kind) for kind in ("cpu", "cuda", "mps")},
    **dict.fromkeys(
        ("get_device", "Tensor.get_device"), lambda func, args, kwargs: places.of(args[0]).index
    ),
    "Tensor.is_pinned": lambda func, args, kwargs: places.of(args[0]).is_pinned,
    "Tensor.record_stream": lambda func, args, kwargs: None,
}
