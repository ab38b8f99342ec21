"""Which GPU each saved tensor was on, by a digest of its data, in any process of a run."""

from __future__ import annotations

import os
from contextlib import suppress

from devlint.simulation.json_lines import JsonLines


class Saved:
    def __init__(self, folder: str) -> None:
        self._file = JsonLines(os.path.join(folder, "saved.jsonl"))
        self._indices: dict[str, int] = {}

    def add(self, indices: dict[str, int]) -> None:
        with suppress(FileNotFoundError):
            self._file.append(indices)

    def all(self) -> dict[str, int]:
        with suppress(FileNotFoundError):
            for each in self._file.take():
                self._indices |= each
        return self._indices
