"""What goes into a simulation and what comes out of it, as plain data."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from io import FileIO
from typing import NamedTuple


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
        self._path, self._offset = path, 0
        self._written: set[object] = set()

    def write(self, failure: Failure) -> None:
        key = failure.steps[:1], failure.message
        if key not in self._written and os.access(self._path, os.W_OK):  # It is gone at the end.
            self._written.add(key)
            with FileIO(self._path, "a") as file:  # A test may have mocked `open`.
                file.write(json.dumps(failure).encode() + b"\n")

    def take(self) -> list[Failure]:
        """Those since the last call. If one of them happens again, it counts as new."""
        self._written.clear()
        with FileIO(self._path) as file:
            file.seek(self._offset)
            entries = [each for each in file.readall().splitlines(True) if each.endswith(b"\n")]
        self._offset += sum(map(len, entries))
        return [
            Failure(message, advice, tuple(Step(Line(*at), label) for at, label in steps), flag)
            for message, advice, steps, flag in map(json.loads, entries)
        ]


@dataclass
class Setup:
    journal: Journal
    folder: str  # Where the run's processes keep their tally and their list of backups.
    roots: tuple[str, ...]  # The folders of the user's project.
    kind: str = "cuda"
    gpus: int | None = None  # If it isn't given, one is reported and any index is accepted.
    # The GPU that earlier runs saved a tensor from, by a digest of its data. This run adds to it.
    saved: dict[str, int] = field(default_factory=dict)
