"""What the processes of a run tell each other, through its folder."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress
from enum import Enum
from io import FileIO
from typing import NoReturn

_PROCESSES = "processes"
# It says that the run is over. Programs leave it alone, and those that aren't Python ignore it.
LEAVE = getattr(signal, "SIGURG", signal.SIGABRT)


class Event(Enum):
    LAST_STEP = "a process has made its last optimizer step"
    OVER = "every process is to leave"
    FAILURE = "an error has ended a process"
    UNSUPPORTED = "the simulation was to blame for such an error"


class Events:
    """A process may outlive the folder, and then has nobody to tell."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._is_leaving = False

    def announce(self, event: Event) -> None:
        self._append(event.name, "")

    def has_happened(self, event: Event) -> bool:
        return os.path.exists(os.path.join(self._folder, event.name))

    def leave_if_over(self, *given: object) -> None:
        """A second `SystemExit` would break into the cleaning up after the first."""
        if self.has_happened(Event.OVER) and not self._is_leaving:
            self.leave()

    def leave(self) -> NoReturn:
        self._is_leaving = True
        raise SystemExit(0)

    def is_ending(self) -> bool:
        return self.has_happened(Event.LAST_STEP) or self.has_happened(Event.OVER)

    def enrol(self, pid: int | None = None) -> None:
        """Makes a process known, so that it is found even after its parent has gone."""
        self._append(_PROCESSES, f"{pid or os.getpid()} {time.time()}\n")

    def enrolled(self) -> dict[int, float]:
        """Each process's number, and a time at which it had that number."""
        with suppress(FileNotFoundError), FileIO(os.path.join(self._folder, _PROCESSES)) as file:
            return {
                int(pid): float(at) for pid, at in map(bytes.split, file.readall().splitlines())
            }
        return {}

    def _append(self, name: str, text: str) -> None:
        with suppress(OSError), FileIO(os.path.join(self._folder, name), "a") as file:
            file.write(text.encode())
