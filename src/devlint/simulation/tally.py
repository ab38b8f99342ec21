"""Counts the operations on the pretend GPU, in all the processes of a run."""

from __future__ import annotations

import mmap
import os
from contextlib import suppress
from io import FileIO

_FILE = "operations"
_SLOTS = 4096  # Each process adds to one. If two share it, the total may come out a little low.
_BYTES = 8 * _SLOTS


class Tally:
    """It is kept in a mapped file, so it takes no system call and outlasts a killed process."""

    def start(self, folder: str) -> None:
        memory: bytearray | mmap.mmap = bytearray(_BYTES)  # For a child that starts after the end.
        with suppress(FileNotFoundError), FileIO(os.path.join(folder, _FILE), "r+") as file:
            memory = mmap.mmap(file.fileno(), _BYTES)
        self._counts = memoryview(memory).cast("Q")
        self.take_slot()

    def take_slot(self) -> None:
        self._slot = os.getpid() % _SLOTS

    def add(self) -> None:
        self._counts[self._slot] += 1


def create(folder: str) -> None:
    with FileIO(os.path.join(folder, _FILE), "x") as file:
        file.write(bytes(_BYTES))


def total(folder: str) -> int:
    with FileIO(os.path.join(folder, _FILE)) as file:
        return sum(memoryview(file.readall()).cast("Q"))


tally = Tally()
