"""What goes into a simulation and what comes out of it, as plain data."""

from __future__ import annotations

import json
import os
import tempfile
from dataclasses import asdict, dataclass
from functools import cached_property
from io import FileIO
from typing import NamedTuple

from devlint.knowledge.porting import VISIBLE_DEVICES
from devlint.simulation.events import Events
from devlint.simulation.json_lines import JsonLines


class Line(NamedTuple):
    """Where an expression is. Columns count bytes from 0, and Python 3.10 doesn't give them."""

    filename: str
    row: int
    end_row: int
    column: int | None
    end_column: int | None


class Step(NamedTuple):
    line: Line
    label: str


class Failure(NamedTuple):
    """Something that would raise on a GPU, or else that can't be simulated."""

    message: str
    advice: str
    steps: tuple[Step, ...]  # The first is the innermost line of the project.
    is_unsupported: bool = False


class Journal:
    """A file that the program's threads and processes all append their failures to."""

    def __init__(self, path: str) -> None:
        self.path, self._file = path, JsonLines(path)
        self._written: set[object] = set()

    def write(self, failure: Failure) -> None:
        key = failure.steps[:1], failure.message
        if key not in self._written and os.access(self.path, os.W_OK):  # It is gone at the end.
            self._written.add(key)
            self._file.append(failure)

    def take(self) -> list[Failure]:
        """Those since the last call. If one of them happens again, it counts as new."""
        self._written.clear()
        return [
            Failure(message, advice, tuple(Step(Line(*at), label) for at, label in steps), flag)
            for message, advice, steps, flag in self._file.take()
        ]


@dataclass(frozen=True)
class Setup:
    """It is kept in a file, for the program's children."""

    path: str
    roots: tuple[str, ...]  # The folders of the user's project.
    kind: str = "cuda"
    gpus: int | None = None  # If it isn't given, any index is accepted.
    max_steps: int | None = None
    visible_devices: str | None = None  # The shell's `CUDA_VISIBLE_DEVICES`.

    @staticmethod
    def create(
        folder: str, roots: tuple[str, ...], kind: str, gpus: int | None, steps: int | None = None
    ) -> Setup:
        """Several may share the run's folder, and each has a journal of its own."""
        handle, path = tempfile.mkstemp(".json", dir=folder)
        setup = Setup(path, roots, kind, gpus, steps, os.environ.get(VISIBLE_DEVICES))
        with open(handle, "w") as file:
            json.dump(asdict(setup), file)
        FileIO(setup.journal.path, "x").close()
        return setup

    @staticmethod
    def load(path: str) -> Setup:
        with open(path) as file:
            given = json.load(file)
        return Setup(**given | {"roots": tuple(given["roots"])})

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    @cached_property
    def journal(self) -> Journal:
        return Journal(f"{self.path}.journal")

    @cached_property
    def events(self) -> Events:
        return Events(self.folder)
