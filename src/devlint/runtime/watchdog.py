"""A process beside the program. It outlives one that is killed, to report what that had found."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

_SECONDS_BETWEEN_LOOKS = 0.25


def start(
    on_death: Callable[[], object], look: Callable[[], object] = lambda: None
) -> Callable[[], Any]:
    """Gives the function that calls it off, which gives the result of the last `look`.

    Without `fork`, there is no watchdog.
    """
    if not hasattr(os, "fork"):
        return lambda: None
    ours, theirs = Pipe()
    if child := os.fork():
        os.waitpid(child, 0)
        theirs.close()
        os.register_at_fork(after_in_child=ours.close)

        def call_off() -> Any:
            with suppress(OSError, EOFError), ours:
                ours.send(None)
                return ours.recv()
            return None

        return call_off
    try:
        os.setsid()  # Out of reach of the signals that the program's group gets.
        ours.close()
        if not os.fork():  # As a grandchild, it isn't the program's.
            seen = None
            while not theirs.poll(_SECONDS_BETWEEN_LOOKS):
                seen = look()
            try:
                theirs.recv()
            except EOFError:
                on_death()
            else:
                theirs.send(seen)
    finally:
        os._exit(0)
