"""Indexing, which copies a value into a slice from anywhere. Only reading checks the indices."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from devlint.simulation import places
from devlint.simulation.calls import operators
from devlint.simulation.calls.computing import compute
from devlint.simulation.calls.operators import Operand
from devlint.simulation.failures import refuse
from devlint.simulation.mode import Arguments, Function, Handler, Keywords
from devlint.simulation.places import Place

_BASIC = (int, slice, type(None), type(...))


def _is_basic(index: Any) -> bool:
    """Whether it selects a view. A 0-dim integer is read as a number."""
    if isinstance(index, Tensor):
        return index.dim() == 0 and index.dtype not in (torch.bool, torch.uint8)
    return isinstance(index, _BASIC) or getattr(index, "shape", None) == ()


def _check_indices(indices: Any, home: Place) -> None:
    for index in indices:
        if isinstance(index, Tensor) and index.dim():
            place = places.of(index)
            if place.index not in (-1, home.index) and place.is_known and home.is_known:
                refuse(
                    RuntimeError(
                        "indices should be either on cpu or on the same device as the indexed "
                        f"tensor ({home.device})"
                    ),
                    f"A tensor on {home} is indexed by one on {place}",
                    "move the indexed tensor to the index's device, or the index to the CPU",
                    home,
                )


def _get(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    tensor, index = args
    home = places.of(tensor)
    _check_indices(index if isinstance(index, tuple) else (index,), home)
    return compute(func, args, kwargs, home)


def _set(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    tensor, index, value = args
    indices = index if isinstance(index, tuple) else (index,)
    if not all(map(_is_basic, indices)):
        if isinstance(value, Tensor) and value.numel() != 1:
            operators.meet("tensor[index] = value", [Operand(tensor), Operand(value)])
    return compute(func, args, kwargs, places.of(tensor))


def _put(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    given = dict(zip(("input", "indices", "values"), args, strict=False)) | kwargs
    tensor, values = given["input"], given["values"]
    if values.dim():
        operators.meet("index_put", [Operand(tensor), Operand(values)])
    return compute(func, args, kwargs, places.of(tensor))


HANDLERS: dict[str, Handler] = {
    "Tensor.__getitem__": _get,
    "Tensor.__setitem__": _set,
    **{f"{home}index_put{ending}": _put for home in ("", "Tensor.") for ending in ("", "_")},
}
