"""Stands between the program and torch, and hands each call to its handler."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.overrides import (
    TorchFunctionMode,
    _get_current_function_mode,
    _get_current_function_mode_stack,
    _pop_mode_temporarily,
)

Function = Callable[..., Any]
Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
Handler = Callable[[Function, Arguments, Keywords], Any]  # It runs with the mode off.
_PLAIN_TYPES = frozenset({Tensor, torch.nn.Parameter})


class Mode(TorchFunctionMode):
    handlers: ClassVar[dict[Function, Handler]] = {}
    choose: ClassVar[Callable[[Function], Handler]]  # For a function that has none yet.

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if types and not _PLAIN_TYPES.issuperset(types) and _overrides(types):
            return NotImplemented  # Their class goes first, and its own calls come back here.
        handler = self.handlers.get(func) or self.handlers.setdefault(func, Mode.choose(func))
        return handler(func, args, kwargs or {})


def _overrides(types: tuple[Any, ...]) -> bool:
    disabled = torch._C._disabled_torch_function_impl
    return torch._C._is_torch_function_enabled() and any(
        each is not Tensor and each.__torch_function__ is not disabled for each in types
    )


def is_active() -> bool:
    return any(isinstance(each, Mode) for each in _get_current_function_mode_stack())


def active() -> AbstractContextManager[object]:
    """Turns the mode on for this thread, unless it is. A generator would turn it off when freed."""
    return nullcontext() if is_active() else Mode()


@contextmanager
def paused() -> Iterator[None]:
    """Turns it off, and leaves torch's other modes and tensor subclasses on."""
    is_on = isinstance(_get_current_function_mode(), Mode)
    with _pop_mode_temporarily() if is_on else nullcontext():
        yield
