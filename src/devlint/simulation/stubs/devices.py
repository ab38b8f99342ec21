"""`torch.cuda`, `torch.mps` and `torch.accelerator`."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn

import torch

from devlint.knowledge import execution, porting
from devlint.simulation import places
from devlint.simulation.calls.names import find
from devlint.simulation.failures import refuse, unsupported
from devlint.simulation.machine import ABSENT, machine
from devlint.simulation.mode import Function
from devlint.simulation.stubs import statistics
from devlint.simulation.stubs.patches import Patches, stand_in


class Stream(torch.Stream):
    """Everything has run by the time that it is queued, so there is nothing to wait for."""

    cuda_stream = priority = 0

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return super().__new__(cls, "cpu")

    def __init__(self, device: Any = None, *args: Any, **kwargs: Any) -> None:
        self._device = machine.device(machine.index(device))

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return self._device

    def _do_nothing(self, *args: Any, **kwargs: Any) -> Any:
        return None

    wait_stream = wait_event = synchronize = __exit__ = _do_nothing

    def __enter__(self) -> Any:
        return self

    def query(self) -> bool:
        return True

    def record_event(self, event: Any = None) -> Any:
        event = event or Event()
        event.record()
        return event


class Event(torch.Event):
    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return super().__new__(cls, "cpu")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._time = time.perf_counter()

    def record(self, stream: Any = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end_event: Any) -> float:
        return float(end_event._time - self._time) * 1000

    def _do_nothing(self, *args: Any, **kwargs: Any) -> Any:
        return None

    wait = synchronize = _do_nothing

    def query(self) -> bool:
        return True


@contextmanager
def _selecting(device: Any) -> Iterator[None]:
    before = machine.select(device)
    try:
        yield
    finally:
        machine.select(before)


def _select(device: Any) -> None:
    machine.select(machine.checked_index(device, is_needed=True))


def _synchronize(device: Any = None) -> None:
    machine.checked_index(device)


def _properties(device: Any = None) -> object:
    machine.checked_index(device)
    return SimpleNamespace(**execution.CARD)


def _accelerator(check_available: bool = False) -> torch.device | None:
    return None if check_available and not machine.visible_count() else machine.device(machine.kind)


def _real_cuda() -> NoReturn:
    raise unsupported("this use of CUDA")


def _profile(real: Function, *args: Any, **kwargs: Any) -> None:
    real(*args, **kwargs | {"use_device": None})


_COMMON: dict[str, Function] = {
    "device_count": machine.visible_count,
    "is_available": lambda: machine.visible_count() > 0,
    "current_stream": Stream,
    "default_stream": Stream,
    "stream": lambda stream: nullcontext(),
    "synchronize": _synchronize,
    **statistics.FUNCTIONS,
}
_OF_CUDA: dict[str, Function] = {
    "current_device": machine.index,
    "set_device": _select,
    "_exchange_device": machine.select,
    "_maybe_exchange_device": machine.select,
    "get_device_properties": _properties,
}


_ON_A_MAC = {
    **{name: each for name, each in execution.ANSWERS["cuda"].items() if name in porting.RAISING},
    **dict.fromkeys(("set_device", "synchronize")),
    **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated")),
    "current_device": 0,
    "get_device_properties": SimpleNamespace(**execution.CARD),
}


def install(patches: Patches) -> None:
    for name, answers in execution.ANSWERS.items():
        if (home := find(name)) is None:
            continue
        if name == "accelerator" or machine.kind in name.replace("cudnn", "cuda").split("."):
            patches.answer(home, answers)
        else:  # The real machine may have that other kind of GPU.
            patches.answer(home, {"is_available": False, "device_count": 0})
    patches.update(find(machine.kind), _COMMON)
    for name, kind in (("Stream", Stream), ("Event", Event)):
        patches.set(torch, name, stand_in(getattr(torch, name), kind))
        if hasattr(find(machine.kind), name):
            patches.set(find(machine.kind), name, kind)
    patches.update(
        find("accelerator"),
        {
            **_COMMON,
            "current_accelerator": _accelerator,
            **dict.fromkeys(("current_device_index", "current_device_idx"), machine.index),
            **dict.fromkeys(("set_device_index", "set_device_idx"), _select),
            "device_index": _selecting,
        },
    )
    patches.update(torch._C, {"_get_accelerator": lambda: _accelerator(True) or places.CPU})
    patches.wrap(torch, "get_device_module", lambda real, device=None: real(device or machine.kind))
    patches.wrap(torch.autograd.profiler.profile, "__init__", _profile)
    patches.answer(torch.backends.cudnn, {"is_acceptable": False})
    if machine.kind == "cuda":
        _install_cuda(patches)
    else:
        _remove_cuda(patches)


def _install_cuda(patches: Patches) -> None:
    # torch calls this before any real use of CUDA, so it catches all that has no stand-in.
    patches.set(torch.cuda, "_lazy_init", _real_cuda)
    patches.update(torch.cuda, _OF_CUDA)
    patches.update(torch.cuda.memory, statistics.FUNCTIONS)
    patches.set(torch.version, "cuda", torch.version.cuda or execution.CUDA_VERSION)


def _remove_cuda(patches: Patches) -> None:
    """The common calls are noted and answered. Any other raises, as it does on a Mac."""
    patches.update(torch.cuda, {"_lazy_init": _lack_cuda})
    for name, answer in _ON_A_MAC.items():
        patches.update(torch.cuda, {name: partial(_refuse_cuda, name, answer)})


def _lack_cuda() -> NoReturn:
    raise ABSENT["cuda"]()


def _refuse_cuda(name: str, answer: object, *args: Any, **kwargs: Any) -> object:
    message = f"`torch.cuda.{name}` raises on a machine without CUDA"
    advice = "call it only if `torch.cuda.is_available()`"
    refuse(ABSENT["cuda"](), message, advice, is_probe=True)
    return answer
