"""Everyday uses of kernels that only CUDA has, computed with those of the CPU."""

from __future__ import annotations

from typing import Any

import torch

from devlint.simulation import places
from devlint.simulation.calls.operators import operate
from devlint.simulation.mode import Arguments, Function, Handler, Keywords


def _attention(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    """The program may have allowed only kernels that the CPU doesn't have."""
    was_allowed = torch.backends.cuda.math_sdp_enabled()
    torch.backends.cuda.enable_math_sdp(True)
    try:
        return operate(func, args, kwargs)
    finally:
        torch.backends.cuda.enable_math_sdp(was_allowed)


def _histc(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    """Only CUDA's kernel counts integers."""
    if not args or args[0].is_floating_point() or places.of(args[0]).kind != "cuda":
        return operate(func, args, kwargs)
    counts = func(args[0].double(), *args[1:], **kwargs)
    return places.mark(counts.to(args[0].dtype), places.of(args[0]))


HANDLERS: dict[str, Handler] = {
    "nn.functional.scaled_dot_product_attention": _attention,
    **dict.fromkeys(("histc", "Tensor.histc"), _histc),
}
