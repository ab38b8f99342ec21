"""The pretend machine, and what a device's name means on it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import torch

from devlint.simulation import places
from devlint.simulation.failures import refuse
from devlint.simulation.places import Place
from devlint.simulation.records import Setup

_ABSENT: dict[str, Callable[[], Exception]] = {
    "cuda": partial(AssertionError, "Torch not compiled with CUDA enabled"),
    "mps": partial(RuntimeError, "PyTorch is not linked with support for mps devices"),
}
_VISIBLE = "CUDA_VISIBLE_DEVICES"
_CHOOSE = "choose the device with `torch.accelerator.current_accelerator()`"


class _Selection(threading.local):
    index = 0


class Machine:
    def start(self, setup: Setup) -> None:
        self.kind, self.count = setup.kind, setup.gpus or 1
        self.current = _Selection()
        self.is_used = False  # As CUDA is initialised by its first use.
        self.is_forked = False  # From a process that had used it.
        self.is_default = False  # By `set_default_tensor_type`.
        self._is_count_given = setup.gpus is not None
        self._names: dict[Any, tuple[str, int | None]] = {}
        self._visible_at_start = os.environ.get(_VISIBLE)

    def visible_count(self) -> int:
        """The program may hide CUDA from itself. The shell's setting is about real GPUs."""
        visible = os.environ.get(_VISIBLE)
        is_hidden = visible in ("", "-1") and visible != self._visible_at_start
        return 0 if is_hidden and self.kind == "cuda" and not self.is_used else self.count

    def after_fork(self) -> None:
        self.is_forked = self.is_used

    def device(self, given: Any) -> torch.device:
        if type(given) is torch.device:
            return given
        with places.unseen():
            is_index = isinstance(given, Integral)
            return torch.device(self.kind, int(given)) if is_index else torch.device(given)

    def index(self, given: Any = None) -> int:
        """That of a GPU, in any spelling."""
        index = given if given is None or type(given) is int else self.device(given).index
        return self.current.index if index is None else index

    def select(self, given: Any) -> int:
        """Makes a GPU the current one, and gives the one before."""
        before, index = self.current.index, self.index(given)
        if index >= 0:
            self.current.index = self._existing(index)
        return before

    def place(self, given: Any, verb: str = "created") -> Place | None:
        """Where a tensor goes that is sent to a device, unless that is a real one like `meta`."""
        if guessed := places.guessed_by(given):
            return guessed
        kind, index = self._parsed(given)
        if kind not in _ABSENT:
            return places.known(kind, -1, verb) if kind == "cpu" else None
        if kind != self.kind:
            message = f"This line asks for {kind}, and the machine's GPU is {self.kind}"
            refuse(_ABSENT[kind](), message, _CHOOSE)
        self.is_used = True
        return places.known(self.kind, self._existing(self.index(index)), verb)

    def _parsed(self, given: Any) -> tuple[str, int | None]:
        if given not in self._names:
            device = self.device(given)
            self._names[given] = device.type, device.index
        return self._names[given]

    def _existing(self, index: int) -> int:
        if index < self.count or not self._is_count_given:
            return index
        message = f"There is no {self.kind}:{index} on a machine with {self.count} GPU"
        error = RuntimeError("CUDA error: invalid device ordinal")
        refuse(error, message + "s" * (self.count > 1), "take the index from the machine")
        return 0


machine = Machine()
