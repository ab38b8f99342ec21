"""The pretend machine, and what a device's name means on it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import torch

from devlint.knowledge.porting import VISIBLE_DEVICES
from devlint.simulation import places
from devlint.simulation.failures import refuse
from devlint.simulation.places import Place
from devlint.simulation.records import Setup

ABSENT: dict[str, Callable[[], Exception]] = {
    "cuda": partial(AssertionError, "Torch not compiled with CUDA enabled"),
    "mps": partial(RuntimeError, "PyTorch is not linked with support for mps devices"),
}
_CHOOSE = "choose the device with `torch.accelerator.current_accelerator()`"


class _Selection(threading.local):
    index = 0


class Machine:
    def start(self, setup: Setup) -> None:
        self.kind = setup.kind
        # A launcher tells its children how many of them share the machine.
        ranks = os.environ.get("LOCAL_WORLD_SIZE", "") if setup.kind == "cuda" else ""
        self.count = setup.gpus or int(ranks or 1)
        self.current = _Selection()
        self.is_used = False  # As CUDA is initialised by its first use.
        self.is_forked = False  # From a process that had used it.
        self.is_default = False  # By `set_default_tensor_type`.
        self.generator: torch.Generator | None = None  # Until it has one, it shares the CPU's.
        self.is_count_given = setup.gpus is not None
        self._names: dict[Any, tuple[str, int | None]] = {}
        self._shells_choice = setup.visible_devices
        self._visible: list[str] = []

    def visible(self) -> list[str]:
        """The GPUs that the program has left itself, before its first use of one.

        The shell's setting is about real GPUs.
        """
        if not self.is_used:
            chosen = os.environ.get(VISIBLE_DEVICES)
            if chosen is None or chosen == self._shells_choice or self.kind != "cuda":
                self._visible = [*map(str, range(self.count))]
            else:
                names = (each.strip() for each in chosen.split(","))
                self._visible = [each for each in names if each not in ("", "-1")][: self.count]
        return self._visible

    def visible_count(self) -> int:
        return len(self.visible())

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

    def checked_index(self, given: Any = None, is_needed: bool = False) -> int:
        """For an argument of a function of `torch.cuda` or `torch.accelerator`."""
        if isinstance(given, (str, torch.device)) and not places.guessed_by(given):
            if (device := self.device(given)).type != self.kind:
                error = ValueError(f"Expected a {self.kind} device, but got: {device}")
                message = f"This call gets {device}, and takes only a {self.kind} device"
                refuse(error, message, f"make it only where the device is {self.kind}")
            elif is_needed and device.index is None:
                error = ValueError(f"Expected a torch.device with a specified index, not {device}")
                message = f"This call gets {device}, and needs a device with an index"
                refuse(error, message, "give it the index, or leave the call out")
        return self.index(given)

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
        if kind not in ABSENT:
            return places.known(kind, -1, verb) if kind == "cpu" else None
        if kind != self.kind:
            message = f"This line asks for {kind}, and the machine's GPU is {self.kind}"
            refuse(ABSENT[kind](), message, _CHOOSE)
        if not self.is_used:
            self.visible()
            self.is_used = True
        return places.known(self.kind, self._existing(self.index(index)), verb)

    def _parsed(self, given: Any) -> tuple[str, int | None]:
        if given not in self._names:
            device = self.device(given)
            self._names[given] = device.type, device.index
        return self._names[given]

    def _existing(self, index: int) -> int:
        if not self.is_count_given or index < (count := self.visible_count()):
            return index
        message = f"There is no {self.kind}:{index} on a machine with {count} GPU"
        error = RuntimeError("CUDA error: invalid device ordinal")
        refuse(error, message + "s" * (count != 1), "take the index from the machine")
        return 0


machine = Machine()
