"""Outlives a program that is killed or crashes, to report what it had found."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress


def start(on_death: Callable[[], object]) -> Callable[[], None]:
    """Gives the function that calls it off. Without `fork`, there is no watchdog."""
    if not hasattr(os, "fork"):
        return lambda: None
    reading, writing = os.pipe()
    if child := os.fork():
        os.waitpid(child, 0)
        os.close(reading)
        pipe = open(writing, "wb", buffering=0)  # noqa: SIM115  It is open for the process's life.
        os.register_at_fork(after_in_child=pipe.close)

        def call_off() -> None:
            with suppress(OSError):
                pipe.write(b".")

        return call_off
    try:
        os.setsid()  # Out of reach of the signals that the program's group gets.
        os.close(writing)
        if not os.fork() and not os.read(reading, 1):  # As a grandchild, it isn't the program's.
            on_death()
    finally:
        os._exit(0)
