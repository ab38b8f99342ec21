"""Calls that create a tensor from nothing, or from data that may be anywhere."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.overrides import _get_current_function_mode_stack
from torch.utils import _device
from torch.utils._pytree import tree_map_only

from devlint.knowledge import factories
from devlint.simulation import places
from devlint.simulation.calls import moves, operators
from devlint.simulation.calls.computing import check_result, compute
from devlint.simulation.machine import machine
from devlint.simulation.mode import Arguments, Function, Handler, Keywords


def follows_default_device(function: Function) -> bool:
    return function in _device._device_constructors()


def _wanted(kwargs: Keywords) -> Any:
    """The device that a factory is asked for, if any."""
    if kwargs.get("device") is not None:
        return kwargs["device"]
    if _device.CURRENT_DEVICE is not None:
        for mode in _get_current_function_mode_stack():
            if isinstance(mode, _device.DeviceContext):
                return mode.device
    return machine.kind if machine.is_default else None


def create(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    out, device = kwargs.get("out"), _wanted(kwargs)
    if device is None:
        place = places.known("cpu", -1) if out is None else places.of(out)
    elif not (given := machine.place(device)):
        return func(*args, **kwargs)
    else:
        place, kwargs = given, kwargs | {"device": places.CPU}
    if not kwargs.get("pin_memory"):
        return compute(func, args, kwargs, place)
    moves.check_pinning(place)
    result = compute(func, args, kwargs | {"pin_memory": False}, place)
    places.put(result, replace(place, is_pinned=True))
    return result


def _from_data(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    """These give a tensor's own device by default, and share memory where they can."""
    data, device = args[0] if args else kwargs.get("data", kwargs.get("obj")), _wanted(kwargs)
    if not isinstance(data, Tensor):
        result = create(func, args, kwargs)
        is_copy = func is torch.tensor or isinstance(data, (list, tuple, int, float))
        return result if is_copy or places.of(result).index < 0 else _detached_copy(result)
    if device is None:
        return compute(func, args, kwargs, places.of(data))
    if not (place := machine.place(device, "put")):
        return func(*args, **kwargs)
    result = func(*args, **kwargs | {"device": places.CPU})
    check_result(result, place, [data])
    return moves.arrived(result, data, place)


def _detached_copy(tensor: Tensor) -> Tensor:
    copy = tensor.detach().clone().requires_grad_(tensor.requires_grad)
    places.put(copy, places.of(tensor))
    return copy


def _sparse(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    """The result holds on to the tensors that it is given, so those are moved first."""
    device, given = _wanted(kwargs), (*args, *kwargs.values())
    operands = [operators.Operand(each) for each in given if torch.is_tensor(each)]
    home = operators.meet(func.__name__, operands) if device is None else machine.place(device)
    if home is None:
        return func(*args, **kwargs)
    args, kwargs = tree_map_only(Tensor, lambda t: moves.arrived(t, t, home), (args, kwargs))
    return compute(func, args, kwargs | ({} if device is None else {"device": places.CPU}), home)


def _new(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    """Given a tensor, it makes a view, so that must be on the same kind of device."""
    if len(args) == 2 and isinstance(args[1], Tensor):
        home, other = map(places.of, args)
        if home.kind != other.kind and home.is_known and other.is_known:
            operators.refuse_mix("`new`", home, other)
    return operators.following_first(func, args, kwargs)


def _like(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    handler = operators.HANDLERS.get(func.__name__, operators.operate)
    return handler(func, args, kwargs | {"pin_memory": False} if "pin_memory" in kwargs else kwargs)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(factories.FROM_DATA, _from_data),
    **dict.fromkeys({*factories.SPARSE, "sparse_compressed_tensor"}, _sparse),
    **dict.fromkeys(factories.LIKE, _like),
    "Tensor.new": _new,
}
