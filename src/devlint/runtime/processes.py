"""Finds the processes that a run has started, and ends them."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from devlint.knowledge import execution
from devlint.simulation.events import Events

_SECONDS_TO_OBEY = 2
_CLOCK_ERROR = 1  # In seconds, of the time at which the system says that a process began.


class Processes:
    def __init__(self, events: Events) -> None:
        self._events = events
        self._older = set(psutil.Process().children(recursive=True))

    def running(self) -> list[psutil.Process]:
        """Those below this process, and those that have enrolled, with theirs."""
        own = psutil.Process()
        found = set(own.children(recursive=True))
        for pid, seen_at in self._events.enrolled().items():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.create_time() <= seen_at + _CLOCK_ERROR and process not in found:
                    found.update([process, *process.children(recursive=True)])
        return [each for each in found - self._older - {own} if _is_at_work(each)]

    def wait(self, seconds: float) -> list[psutil.Process]:
        """Gives those that are still running after that time."""
        deadline = time.monotonic() + seconds
        with suppress(KeyboardInterrupt):  # The user has waited enough, and still gets a report.
            while self.running() and time.monotonic() < deadline:
                time.sleep(0.05)
        return self.running()

    def tell(self, order: Callable[[psutil.Process], object]) -> None:
        for each in self.running():
            with suppress(psutil.Error):
                order(each)

    def end(self) -> None:
        for order in (psutil.Process.terminate, psutil.Process.kill):
            self.tell(order)
            if not self.wait(_SECONDS_TO_OBEY):
                return


def _is_at_work(process: psutil.Process) -> bool:
    """Python's and torch's helpers end with their last client, and have to clean up after it."""
    with suppress(psutil.Error):
        command, parent = process.cmdline(), process.parent()
        if any(name in " ".join(command) for name in execution.HELPER_PROCESSES):
            return parent is not None and parent.cmdline() == command  # A fork server's child.
        return process.status() != psutil.STATUS_ZOMBIE
    return False
