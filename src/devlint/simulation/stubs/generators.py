"""Random numbers. A GPU draws from the CPU's stream, so that a seed gives a CPU run's results.

It gets a stream of its own when it is seeded apart from the CPU.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from devlint.simulation import places
from devlint.simulation.calls.restricted import require_cpu
from devlint.simulation.machine import machine
from devlint.simulation.mode import Function
from devlint.simulation.stubs.patches import Patches, stand_in

_Generator = torch.Generator


class _OnGpu(_Generator):
    """It is saved as a CPU generator, which loads anywhere."""

    def __new__(cls, device: torch.device) -> Any:
        return super().__new__(cls)

    def __init__(self, device: torch.device) -> None:
        self._device = device

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return self._device

    def clone_state(self, *memo: Any) -> Any:
        return _OnGpu(self._device).set_state(self.get_state())

    __deepcopy__ = __copy__ = clone_state

    def __reduce__(self) -> Any:
        return _Generator().set_state(self.get_state()).__reduce__()


def _generator(device: Any = "cpu") -> torch.Generator:
    place = machine.place(device or "cpu")
    if place is None or place.index < 0:
        return _Generator(device)
    return _OnGpu(
        place.device if machine.device(device).index is not None else machine.device(device)
    )


def _drawn_from() -> torch.Generator:
    return machine.generator or torch.default_generator


def _seed_gpu(seed: int) -> None:
    own = _Generator().manual_seed(int(seed))
    with places.unseen():
        is_in_step = torch.equal(own.get_state(), torch.default_generator.get_state())
    machine.generator = None if is_in_step else own


def _seed_all(real: Function, seed: int) -> Any:
    result = real(seed)
    machine.generator = None
    return result


def _get_state(device: Any = None) -> Tensor:
    with places.unseen():
        state: Tensor = places.mark(_drawn_from().get_state(), places.known("cpu", -1))
    return state


def _check_state(state: Tensor) -> None:
    with places.unseen():
        require_cpu(state, "A generator's state", TypeError("RNG state must be a torch.ByteTensor"))


def _set_cpu_state(real: Function, new_state: Tensor) -> None:
    _check_state(new_state)
    real(new_state)


def _set_gpu_state(new_state: Tensor, device: Any = None) -> None:
    _check_state(new_state)
    if new_state.shape == _get_state().shape:  # One from a real GPU means nothing here.
        _drawn_from().set_state(new_state)


def install(patches: Patches) -> None:
    patches.set(torch, "Generator", stand_in(_Generator, _generator))
    for home in (torch, torch.random):
        patches.wrap(home, "set_rng_state", _set_cpu_state)
        patches.wrap(home, "manual_seed", _seed_all)
    functions = {
        "get_rng_state": _get_state,
        "set_rng_state": _set_gpu_state,
        "initial_seed": lambda: _drawn_from().initial_seed(),
        **dict.fromkeys(("manual_seed", "manual_seed_all"), _seed_gpu),
    }
    if machine.kind == "cuda":
        own = tuple(_OnGpu(machine.device(index)) for index in range(machine.count))
        patches.set(torch.cuda, "default_generators", own)
    for home in (torch.cuda, torch.cuda.random) if machine.kind == "cuda" else (torch.mps,):
        patches.update(home, functions)
