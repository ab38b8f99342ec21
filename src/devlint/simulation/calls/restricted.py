"""Operations that ask more than a shared device: recurrent layers, packing, and the CPU's own."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from devlint.knowledge import execution, refusals
from devlint.simulation import places
from devlint.simulation.calls import names, operators
from devlint.simulation.calls.computing import compute
from devlint.simulation.failures import refuse
from devlint.simulation.machine import machine
from devlint.simulation.mode import Arguments, Function, Handler, Keywords
from devlint.simulation.places import Place


def _is_on_gpu(place: Place) -> bool:
    return place.is_known and place.index >= 0


def require_cpu(value: Any, subject: str, error: Exception) -> None:
    if isinstance(value, Tensor) and _is_on_gpu(place := places.of(value)):
        refuse(error, f"{subject} must be on the CPU, not on {place}", "call `.cpu()` on it", place)


def _recurrent(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    is_packed = isinstance(args[3], (list, tuple))
    data, state, weights = args[0], *args[1 + is_packed : 3 + is_packed]
    states = places.tensors_in([state])
    home = places.leading([data, *weights, *states])
    for name, tensors in (("hidden", states), ("parameter", weights)):
        if _mixes(places.of(data), name, tensors):
            return compute(func, args, kwargs, home)
    if _is_on_gpu(home) and machine.kind == "cuda" and torch.backends.cudnn.enabled:
        for name, tensor in zip(("hx", "cx"), states, strict=False):
            if not tensor.is_contiguous():
                refuse(
                    RuntimeError(f"rnn: {name} is not contiguous"),
                    f"The recurrent layer's state `{name}` isn't contiguous, which cuDNN requires",
                    "call `.contiguous()` on it",
                )
        result = compute(func, args, kwargs, home)
        is_training = args[6 + is_packed]
        for each in () if is_training else result:
            if each.requires_grad:
                each.register_hook(
                    partial(_refuse_backward, places.known(home.kind, home.index, "computed"))
                )
        return result
    return compute(func, args, kwargs, home)


def _refuse_backward(computed: Place, gradient: Tensor) -> None:
    refuse(
        RuntimeError("cudnn RNN backward can only be called in training mode"),
        "The backward pass goes through a recurrent layer in `eval()` mode, which cuDNN refuses",
        "call `.train()` on that layer, or `torch.backends.cudnn.flags(enabled=False)` around it",
        computed,
    )


def _mixes(data: Place, name: str, tensors: list[Tensor]) -> bool:
    for place in map(places.of, tensors):
        if place.index != data.index and place.is_known and data.is_known:
            torch_says = (
                f"Input and {name} tensors are not at the same device, "
                f"found input tensor at {data.device} and {name} tensor at {place.device}"
            )
            home, stray = (place, data) if data.index < 0 else (data, place)
            operators.refuse_mix("The recurrent layer", home, stray, torch_says)
            return True
    return False


def _with_cpu_argument(name: str, func: Function, args: Arguments, kwargs: Keywords) -> Any:
    at, keyword, torch_says = execution.CPU_ARGUMENTS[name]
    value = args[at] if args[at:] else kwargs.get(keyword)
    require_cpu(value, f"The {keyword} of `{names.short(func)}`", RuntimeError(torch_says))
    return (_packing if name in execution.PACKING else operators.operate)(func, args, kwargs)


def _packing(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    data, lengths = func(*args, **kwargs)
    return places.mark(data, places.of(args[0])), places.mark(lengths, places.known("cpu", -1))


def _only_on_cpu(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    name = names.short(func)
    error = TypeError(f"{name} is only implemented on CPU tensors")
    require_cpu(args[0], f"The input of `{name}`", error)
    return operators.operate(func, args, kwargs)


def _not_on_cuda(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    name = names.short(func)
    for tensor in places.tensors_in((*args, *kwargs.values())) if machine.kind == "cuda" else ():
        error = NotImplementedError(f"Could not run 'aten::{name}' on CUDA")
        require_cpu(tensor, f"The input of `{name}`", error)
    return operators.operate(func, args, kwargs)


def _where(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    """Only CUDA converts a number to the tensor's dtype first."""
    given = (*args, *kwargs.values())
    halves = [each for each in places.tensors_in(given) if each.dtype is torch.float16]
    numbers = (each for each in given if isinstance(each, (int, float)))
    if halves and places.of(halves[0]).kind == "cuda":
        for number in (each for each in numbers if refusals.HALF_MAX < abs(each) < math.inf):
            refuse(
                RuntimeError("value cannot be converted to type c10::Half without overflow"),
                f"`where` gets {number:g} beside a float16 tensor, which can't hold it",
                "use `torch.finfo(x.dtype).min`, or `.max`",
            )
    return operators.operate(func, args, kwargs)


def _unscale(func: Function, args: Arguments, kwargs: Keywords) -> Any:
    for each in args[0][:1]:
        if each.dtype is torch.bfloat16 and places.of(each).kind == "cuda":
            refuse(
                NotImplementedError("unscaling is not implemented for 'BFloat16'"),
                "A `GradScaler` gets bfloat16 gradients, which CUDA can't unscale",
                "turn the scaler off, as bfloat16 needs none",
            )
    return operators.operate(func, args, kwargs)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("where", "Tensor.where"), _where),
    "_amp_foreach_non_finite_check_and_unscale_": _unscale,
    **dict.fromkeys(execution.RECURRENT, _recurrent),
    **dict.fromkeys(execution.PACKING, _packing),
    **{name: partial(_with_cpu_argument, name) for name in execution.CPU_ARGUMENTS},
    **dict.fromkeys(execution.ONLY_ON_CPU, _only_on_cpu),
    **dict.fromkeys(execution.NOT_ON_CUDA, _not_on_cuda),
}
