"""Calls that take a tensor to another device, or out of torch. A move copies."""

from __future__ import annotations

from dataclasses import replace
from numbers import Integral
from typing import Any

import torch
from torch import Tensor

from devlint.simulation import places
from devlint.simulation.calls import questions
from devlint.simulation.calls.computing import check_result, compute
from devlint.simulation.failures import refuse
from devlint.simulation.machine import machine
from devlint.simulation.mode import Arguments, Function, Handler, Keywords
from devlint.simulation.places import Place
from devlint.simulation.tally import tally

_TARGETS = (torch.device, str, Tensor, Integral)


def arrived(result: Tensor, source: Tensor, target: Place) -> Tensor:
    """`result` is what converting `source` on the CPU gave, and so may share its memory."""
    origin = places.of(source)
    if origin.index >= 0 or target.index >= 0:
        tally.add()
    stays = origin.index == target.index and (target.is_known or not origin.is_known)
    if stays:
        places.mark(result, origin if origin.is_known else target)
    elif places.of(places.mark(result, target)) is not target:
        result = places.mark(result.clone(), target)
    return result


def _move(tensor: Tensor, result: Tensor, target: Place) -> Tensor:
    check_result(result, target, [tensor])
    return arrived(result, tensor, target)


def _split_target(args: Arguments, kwargs: Keywords) -> tuple[Any, Arguments, Keywords]:
    """The device among the arguments of `to`, and the arguments with the CPU in its place."""
    given: Any
    if args and isinstance(args[0], _TARGETS):
        given, args = args[0], args if isinstance(args[0], Tensor) else (places.CPU, *args[1:])
    elif (given := kwargs.get("device")) is not None:
        kwargs = kwargs | {"device": places.CPU}
    else:
        given = kwargs.get("tensor")
    return questions.device(given) if isinstance(given, Tensor) else given, args, kwargs


def _to(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    device, rest, on_cpu = _split_target(args[1:], kwargs)
    if device is None or device is places.of(args[0]).device:
        return compute(func, (args[0], *rest), on_cpu, places.of(args[0]))
    if not (target := machine.place(device, "put")):
        return func(*args, **kwargs)
    return _move(args[0], func(args[0], *rest, **on_cpu), target)


def _parse_to(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    """`Module.to` reads its arguments with this."""
    device, args, kwargs = _split_target(args, kwargs)
    parsed = func(*args, **kwargs)
    if device is None:
        return parsed
    return device if isinstance(device, torch.device) else machine.device(device), *parsed[1:]


def _type_as(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    result = func(*args, **kwargs)
    if not result.is_cpu:
        return result
    other = places.of(args[1] if args[1:] else kwargs["other"])
    return _move(args[0], result, machine.place(other.device, "put") or other)


def _cuda(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    given = args[1] if args[1:] else kwargs.get("device")
    if isinstance(given, (str, torch.device)) and machine.device(given).type != "cuda":
        raise RuntimeError("Invalid device, must be cuda device")
    layout = {name: kwargs[name] for name in ("memory_format",) if name in kwargs}
    device = given if places.guessed_by(given) else f"cuda:{machine.index(given)}"
    return _to(Tensor.to, (args[0], device), layout)


def _cpu(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    return _move(args[0], func(*args, **kwargs), places.known("cpu", -1, "put"))


def _type(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    """A legacy type names a kind of device, and a dtype leaves the device alone."""
    tensor, place = args[0], places.of(args[0])
    wanted = args[1] if args[1:] else kwargs.get("dtype")
    if wanted is None:
        name: str = func(tensor)
        return name.replace("torch.", f"torch.{place.kind}.") if place.index >= 0 else name
    if isinstance(wanted, torch.dtype):
        return compute(func, args, kwargs, place)
    name = wanted if isinstance(wanted, str) else f"{wanted.__module__}.{wanted.__name__}"
    kind = next((each for each in ("cuda", "mps") if f".{each}." in name), "cpu")
    if wanted is Tensor and machine.is_default:
        kind = machine.kind
    if kind == "mps":
        refuse(
            ValueError(f"invalid type: '{name}'"),
            f"`type` gets `{name}`, and torch knows no such types for mps",
            "use `.to(other)`, or `.to(other.dtype)`",
        )
    result = func(tensor, name.replace(f".{kind}.", "."))
    target = place if kind == place.kind else machine.place(kind, "put")
    return _move(tensor, result, target or place)


def _set_data(func: Function, args: Arguments, kwargs: Keywords) -> None:
    func(*args)
    places.put(args[0], places.of(args[1]))  # A sparse tensor has no storage to bring it along.


def check_pinning(place: Place) -> None:
    if place.index >= 0 and place.is_known:
        refuse(
            RuntimeError("cannot pin a GPU tensor: only dense CPU tensors can be pinned"),
            f"A tensor on {place} is pinned, which only works on the CPU",
            "keep it on the CPU until it is pinned, or drop `pin_memory`",
            place,
        )


def _pin_memory(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    place = places.of(args[0])
    check_pinning(place)
    if place.is_pinned:
        return args[0]
    pinned = args[0].clone()
    places.put(pinned, replace(place, is_pinned=True))
    return pinned


def _to_array(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    place = places.of(args[0])
    if place.index >= 0 and place.is_known and not kwargs.get("force"):
        refuse(
            TypeError(
                f"can't convert {place.device} device type tensor to numpy. "
                "Use Tensor.cpu() to copy the tensor to host memory first."
            ),
            f"A tensor on {place} is converted to a NumPy array",
            "call `.cpu()` on it first",
            place,
        )
    array = func(*args, **kwargs)
    return array.copy() if place.index >= 0 and kwargs.get("force") else array


HANDLERS: dict[str, Handler] = {
    "Tensor.to": _to,
    "_C._nn._parse_to": _parse_to,
    "Tensor.type_as": _type_as,
    "Tensor.cuda": _cuda,
    "Tensor.cpu": _cpu,
    "Tensor.type": _type,
    "Tensor.data.__set__": _set_data,
    "Tensor.pin_memory": _pin_memory,
    "Tensor.numpy": _to_array,
    "Tensor.__array__": _to_array,
}
