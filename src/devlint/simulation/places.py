"""Where each tensor would be. That is kept on its storage, so that views share it."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from devlint.simulation import sites
from devlint.simulation.memory import Allocation

CPU = torch.device("cpu")
unseen = torch._C.DisableTorchFunction  # Inside it, torch is plain CPU torch.
_without_storage: Any = WeakIdKeyDictionary()
_guesses: dict[tuple[str, int], Place] = {}
_by_device: dict[int, Place] = {}  # The same, by the identity of their device.


@dataclass(slots=True)
class Place:
    """A device, and how a tensor came to be there. Tensors computed from it share the object."""

    kind: str
    index: int  # The CPU's is -1.
    device: torch.device  # What `.device` answers.
    is_known: bool = True  # If it is a guess, the tensor goes with any other.
    site: sites.Site = ()
    verb: str = "created"
    is_pinned: bool = False

    def __str__(self) -> str:
        return "the CPU" if self.index < 0 else f"{self.kind}:{self.index}"

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.is_known:
            return guess, (self.kind, self.index)
        return Place, (self.kind, self.index, self.device, True, sites.lines(self.site), self.verb)


def known(kind: str, index: int, verb: str = "created") -> Place:
    """For a tensor that the running line puts there."""
    return Place(kind, index, _device(kind, index), True, sites.here(), verb)


def guess(kind: str, index: int) -> Place:
    """It has a device object of its own, so that a tensor made to follow it is a guess too."""
    if (kind, index) not in _guesses:
        with unseen():
            device = torch.device(str(_device(kind, index)))
        _guesses[kind, index] = _by_device[id(device)] = Place(kind, index, device, is_known=False)
    return _guesses[kind, index]


def doubted(place: Place) -> Place:
    return guess(place.kind, place.index)


def guessed_by(device: object) -> Place | None:
    return _by_device.get(id(device))


@cache
def _device(kind: str, index: int) -> torch.device:
    with unseen():
        return CPU if index < 0 else torch.device(kind, index)


class _Thread(threading.local):
    unmarked = guess("cpu", -1)


_thread = _Thread()


@contextmanager
def guessing(place: Place) -> Iterator[None]:
    """Takes the tensors that turn up without a place to be there."""
    before, _thread.unmarked = _thread.unmarked, doubted(place)
    try:
        yield
    finally:
        _thread.unmarked = before


def unmarked() -> Place:
    """Where a tensor is guessed to be that turns up now without a place."""
    return _thread.unmarked


def _inner_tensors(tensor: Any) -> list[Tensor]:
    """Those of a subclass that only wraps them, such as `DTensor`. The first has its data."""
    if not hasattr(tensor, "__tensor_flatten__"):
        return []
    try:
        return tensors_in(getattr(tensor, name) for name in tensor.__tensor_flatten__()[0])
    except AttributeError:  # It is being built.
        return []


def _holder(tensor: Tensor) -> Any:
    if type(tensor) is not Tensor and (inner := _inner_tensors(tensor)):
        return _holder(inner[0])
    try:
        return tensor.untyped_storage()
    except RuntimeError:  # It is sparse, or `vmap` or `grad` has wrapped it.
        if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            return _holder(torch._C._functorch.get_unwrapped(tensor))
        return _without_storage.setdefault(tensor, SimpleNamespace())


def of(tensor: Tensor) -> Place:
    place: Place = _holder(tensor).__dict__.setdefault("devlint_place", _thread.unmarked)
    return place


def of_storage(storage: Any) -> Place:
    return getattr(storage, "devlint_place", _thread.unmarked)


def put(tensor: Tensor, place: Place) -> None:
    """Every tensor that shares its storage goes with it."""
    for each in _inner_tensors(tensor)[1:]:
        if of(each).index == of(tensor).index:
            put(each, doubted(place))
    put_storage(_holder(tensor), place)


def put_storage(storage: Any, place: Place) -> None:
    storage.devlint_place = place
    vars(storage).pop("devlint_memory", None)
    if place.index >= 0 and isinstance(storage, torch.UntypedStorage):
        vars(storage)["devlint_memory"] = Allocation(place.index, storage.nbytes())


def mark(result: Any, place: Place) -> Any:
    """Gives a place to the new tensors in a result. Views have theirs already."""
    if place.is_pinned:
        place = replace(place, is_pinned=False)
    if isinstance(result, Tensor):
        if "devlint_place" not in (holder := _holder(result)).__dict__:
            put_storage(holder, place)
        if type(result) is not Tensor:  # A wrapper may keep some of them on the CPU by design.
            mark(_inner_tensors(result)[1:], doubted(place))
    elif isinstance(result, (tuple, list)):
        for each in result:
            mark(each, place)
    return result


def settled(tensor: Tensor, place: Place) -> Tensor:
    """The tensor at a place. If it is known to be at another, that takes a copy."""
    current = of(mark(tensor, place))
    if current.is_known and current.index == place.index and place.is_known:
        return tensor
    tensor = tensor.clone() if current.is_known and current is not place else tensor
    put(tensor, place)
    return tensor


def tensors_in(values: Any) -> list[Tensor]:
    """Those among some arguments, and in their lists."""
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, (tuple, list)):
            found += tensors_in(value)
    return found


def leading(tensors: list[Tensor]) -> Place:
    """Where their result would be: on a GPU if one may be, and on the CPU if all surely are."""

    return of(max(tensors, key=_weight)) if tensors else known("cpu", -1)


def _weight(tensor: Tensor) -> tuple[bool, bool, bool]:
    place = of(tensor)
    return place.index >= 0, place.is_known == (place.index >= 0), tensor.dim() > 0
