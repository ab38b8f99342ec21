"""Ends a process once it has made as many optimizer steps as the run allows."""

from __future__ import annotations

from typing import Any

import torch.distributed as dist
from torch.nn import Module
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from devlint.simulation.events import Event, Events
from devlint.simulation.stubs.patches import Patches


class _Counter:
    """The end comes with the next step or forward pass, so the rest of the loop is checked too."""

    def __init__(self, patches: Patches, steps: int, events: Events) -> None:
        self._patches, self._left, self._events = patches, steps, events
        self._outermost: object = None  # An optimizer may wrap another.

    def before_step(self, optimizer: object, *given: Any) -> None:
        if not self._left:
            self._leave()
        if self._outermost is None:
            self._outermost = optimizer

    def after_step(self, optimizer: object, *given: Any) -> None:
        if optimizer is self._outermost:
            self._outermost, self._left = None, self._left - 1
            if not self._left:
                self._patches.wrap(Module, "_call_impl", self._leave)

    def _leave(self, *given: Any, **named: Any) -> None:
        self._events.announce(Event.LAST_STEP)
        if not (dist.is_available() and dist.is_initialized()):  # No other rank has to catch up.
            self._events.announce(Event.OVER)
        self._events.leave()


def install(patches: Patches, steps: int, events: Events) -> None:
    counter = _Counter(patches, steps, events)
    patches.enter_context(register_optimizer_step_pre_hook(counter.before_step))
    patches.enter_context(register_optimizer_step_post_hook(counter.after_step))
