"""Calls whose dtypes the GPU refuses, or the CPU does."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from devlint.knowledge import dtypes, execution
from devlint.simulation import places
from devlint.simulation.calls import autocast, names
from devlint.simulation.failures import refuse, unsupported
from devlint.simulation.machine import machine
from devlint.simulation.mode import Arguments, Function, Keywords

_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_RESTRICTED = dtypes.NO_INTEGERS | dtypes.NO_MIXED_PRECISION
_FAILED: Any = object()
_CONVERT = "convert that tensor with `.float()` first"


def call(func: Function, args: Arguments, kwargs: Keywords, is_sure: bool) -> Any:
    """Makes a call that is on the GPU, or that may be."""
    if names.short(func) in _RESTRICTED and is_sure and machine.kind == "cuda":
        _check_kernel(names.short(func), places.tensors_in((*args, *kwargs.values())))
    try:
        return autocast.call(func, args, kwargs)
    except RuntimeError as error:
        failure = error
    return _in_float32(func, args, kwargs, failure)


def _spelled(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _check_kernel(name: str, given: list[Tensor]) -> None:
    used = dict.fromkeys(each.dtype for each in given)
    kinds = " and ".join(map(_spelled, used))
    if name in dtypes.NO_INTEGERS:
        is_integral = len(used) == 1 and given[0].dtype in _INTEGERS
        if is_integral and all(each.dim() and each.numel() for each in given):
            error = NotImplementedError(f'"{name}_cuda" not implemented for {kinds}')
            refuse(
                error, f"`{name}` gets {kinds} tensors, and CUDA has it only for floats", _CONVERT
            )
    elif len(used) > 1 and not torch.is_autocast_enabled("cuda"):
        message = f"`{name}` gets {kinds} tensors, and CUDA needs one dtype"
        refuse(RuntimeError("expected scalar type"), message, "convert the input to the weight's")


def _listed(numbers: Any) -> Any:
    return [numbers] if isinstance(numbers, int) else numbers


def _why_cuda_lacks(name: str, args: Arguments, kwargs: Keywords) -> str | None:
    """For a call in half precision that the CPU has no kernel for."""
    if machine.kind != "cuda":
        return None
    if name in dtypes.TRANSFORMED_AXES and len(args) == 1 and args[0].dtype is torch.float16:
        axes = _listed(kwargs.get("dim", dtypes.TRANSFORMED_AXES[name])) or range(args[0].dim())
        sizes = _listed(kwargs.get("n", kwargs.get("s"))) or map(args[0].size, axes)
        if any(size.bit_count() > 1 for size in sizes):
            return "cuFFT then takes only sizes that are powers of two"
    return "CUDA has no kernel for that" if name.startswith(dtypes.NO_HALF_PRECISION) else None


def _in_float32(func: Function, args: Arguments, kwargs: Keywords, error: RuntimeError) -> Any:
    """If a failed call works so, half precision was to blame, and the program can go on."""
    said = str(error).strip().partition("\n")[0].partition(". ")[0]
    lacks_kernel = any(words in str(error) for words in execution.NO_CPU_KERNEL)
    given = [t for t in places.tensors_in((*args, *kwargs.values())) if t.is_floating_point()]
    half = next((each.dtype for each in given if each.dtype in autocast.HALVES), None)
    wide_args, wide_kwargs = autocast.widened((args, kwargs)) if half else (args, kwargs)
    result = _FAILED
    if half:
        with suppress(RuntimeError):
            result = autocast.call(func, wide_args, wide_kwargs)
    if half is None or result is _FAILED:
        raise unsupported(f"an operation that the CPU lacks ({said})") if lacks_kernel else error
    name = names.short(func)
    cause = _why_cuda_lacks(name, args, kwargs) if lacks_kernel else said
    if cause and not autocast.is_out_of_reach():
        subject = "tensor[index] = value" if func is Tensor.__setitem__ else name
        refuse(error, f"`{subject}` fails with a {_spelled(half)} tensor: {cause}", _CONVERT)
    is_in_place = func is Tensor.__setitem__ or (name.endswith("_") and not name.endswith("__"))
    if args and wide_args[0] is not args[0] and is_in_place:
        return args[0].copy_(wide_args[0])
    return autocast.narrowed(result, half) if given[0].dtype is half else result
