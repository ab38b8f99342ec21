"""Computes a call on the CPU, and makes the checks that hold for any result on a GPU."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from devlint.simulation import places
from devlint.simulation.calls import names, precision
from devlint.simulation.failures import refuse
from devlint.simulation.machine import machine
from devlint.simulation.mode import Arguments, Function, Keywords
from devlint.simulation.places import Place
from devlint.simulation.tally import tally

_DOUBLES = (torch.float64, torch.complex128)


def compute(func: Function, args: Arguments, kwargs: Keywords, place: Place) -> Any:
    """The call's result, with its new tensors at the place."""
    if kwargs.get("generator") is not None and place.is_known:
        _check_generator(func, kwargs["generator"], place)
    if place.index < 0:
        return places.mark(func(*args, **kwargs), place)
    if machine.generator is None:
        result = precision.call(func, args, kwargs, place.is_known)
    else:
        with _drawing_from(machine.generator):
            result = precision.call(func, args, kwargs, place.is_known)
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


@contextmanager
def _drawing_from(own: torch.Generator) -> Iterator[None]:
    """Many operations, such as dropout, can't be given a generator."""
    default = torch.default_generator
    before = default.get_state()
    default.set_state(own.get_state())
    try:
        yield
    finally:
        own.set_state(default.get_state())
        default.set_state(before)
