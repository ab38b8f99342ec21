"""Ends a run at `--max-steps` or `--timeout`, and one that hangs after it has failed."""

from __future__ import annotations

import _thread
import math
import signal
import threading
import time
from collections.abc import Callable

from devlint.report import count
from devlint.runtime.outcome import Ending
from devlint.runtime.trial import Trial
from devlint.simulation.events import LEAVE, Event

_SECONDS_TO_UNWIND = 10
_SECONDS_BETWEEN_LOOKS = 0.1


class Bounds:
    """Each process gets a `SystemExit`, so that it closes its files. Force comes after that."""

    def __init__(self, trial: Trial, steps: int | None, seconds: float | None) -> None:
        self._trial, self._steps, self._seconds = trial, steps, seconds
        self._is_late = False
        self._has_ended = False
        self._force: Callable[[], object] = lambda: None

    def ending(self) -> Ending | None:
        """That of a run which has come to a bound. Its processes then exit with any status."""
        if self._steps and self._trial.events.has_happened(Event.LAST_STEP):
            bound = f"{count(self._steps, 'optimizer step')} (`--max-steps`)"
        elif self._is_late:
            bound = f"{self._seconds:g} second{'s' * (self._seconds != 1)} (`--timeout`)"
        else:
            return None
        return Ending(int(self._trial.events.has_happened(Event.FAILURE)), bound=bound)

    def start(self, force: Callable[[], object]) -> None:
        self._force = force
        if self._steps or self._seconds:
            signal.signal(LEAVE, self._leave)
            _thread.start_new_thread(self._watch, ())  # `threading` would show it to the program.

    def note_end(self, has_failed: bool) -> None:
        """Python waits for its children as it exits, and they may be waiting for this rank."""
        self._has_ended = True
        if has_failed and self._trial.processes.running():
            _thread.start_new_thread(self._force_later, ())

    def _watch(self) -> None:
        deadline = time.monotonic() + (self._seconds or math.inf)
        while not self.ending():
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            self._is_late = time.monotonic() >= deadline
        deadline = min(deadline, time.monotonic() + _SECONDS_TO_UNWIND)
        while time.monotonic() < deadline and not self._trial.events.has_happened(Event.OVER):
            time.sleep(_SECONDS_BETWEEN_LOOKS)  # The other ranks are making their last step.
        self._trial.events.announce(Event.OVER)
        if hasattr(signal, "pthread_kill"):
            signal.pthread_kill(threading.main_thread().ident or 0, LEAVE)
            self._trial.processes.tell(lambda each: each.send_signal(LEAVE))
        else:
            _thread.interrupt_main(LEAVE)
        self._force_later()

    def _force_later(self) -> None:
        time.sleep(_SECONDS_TO_UNWIND)
        self._force()

    def _leave(self, *given: object) -> None:
        if not self._has_ended:
            self._trial.events.leave_if_over()
