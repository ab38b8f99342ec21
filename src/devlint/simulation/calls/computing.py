"""Computes a call on the CPU, and makes the checks that hold for any result on a GPU."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from devlint.knowledge import execution
from devlint.simulation import places
from devlint.simulation.calls import names
from devlint.simulation.failures import refuse, unsupported
from devlint.simulation.machine import machine
from devlint.simulation.mode import Arguments, Function, Keywords
from devlint.simulation.places import Place
from devlint.simulation.tally import tally

_DOUBLES = (torch.float64, torch.complex128)
_HALVES = (torch.float16, torch.bfloat16)


def compute(func: Function, args: Arguments, kwargs: Keywords, place: Place) -> Any:
    """The call's result, with its new tensors at the place."""
    if kwargs.get("generator") is not None and place.is_known:
        _check_generator(func, kwargs["generator"], place)
    if place.index < 0:
        return places.mark(func(*args, **kwargs), place)
    try:
        result = func(*args, **kwargs)
    except RuntimeError as error:
        if any(words in str(error) for words in execution.NO_CPU_KERNEL):
            cause = str(error).splitlines()[0].partition(". ")[0]
            raise unsupported(f"an operation that the CPU lacks ({cause})") from None
        if not _is_autocast(args, kwargs):
            raise
        args, kwargs = tree_map_only(Tensor, _widened, (args, kwargs))
        result = func(*args, **kwargs)
    tally.add()
    if machine.is_forked or machine.kind == "mps":
        check_result(result, place, places.tensors_in((*args, *kwargs.values())))
    return places.mark(result, place)


def check_result(result: Any, place: Place, operands: list[Tensor]) -> None:
    made = places.tensors_in([result])
    if not (made and place.is_known and place.index >= 0):
        return
    if machine.is_forked:
        machine.is_forked = False  # All that follows in this process would fail too.
        refuse(
            RuntimeError("Cannot re-initialize CUDA in forked subprocess"),
            "A forked process, such as a loader's worker, uses the GPU after its parent has",
            "keep the data on the CPU until it has left the worker",
            place,
        )
    if machine.kind == "mps" and any(each.dtype in _DOUBLES for each in made):
        # One that is there already has had its own finding.
        if not any(each.dtype in _DOUBLES and places.of(each).index >= 0 for each in operands):
            doubles = (places.of(each) for each in operands if each.dtype in _DOUBLES)
            refuse(
                TypeError("Cannot convert a MPS Tensor to float64 dtype"),
                "A float64 tensor goes to mps, which has no float64",
                "convert it with `.float()` first",
                next(doubles, None),
            )


def _check_generator(func: Function, generator: torch.Generator, place: Place) -> None:
    wanted, found = place.kind, generator.device.type
    if wanted != found:
        refuse(
            RuntimeError(f"Expected a '{wanted}' device type for generator but found '{found}'"),
            f"`{names.short(func)}` draws on {place} with a {found} generator",
            "create the generator on the device that it draws for",
        )


def _is_autocast(args: Arguments, kwargs: Keywords) -> bool:
    """Autocast leaves CPU tensors as they are, so dtypes that it would unify may meet."""
    dtypes = {each.dtype for each in places.tensors_in((*args, *kwargs.values()))}
    is_mixed = len(dtypes & {*_HALVES, torch.float32}) > 1
    return is_mixed and torch.is_autocast_enabled(machine.kind)


def _widened(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in _HALVES else tensor
