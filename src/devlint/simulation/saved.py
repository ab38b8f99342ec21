"""Which GPU each saved tensor was on, by a digest of its data, in any process of a run."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from io import FileIO


class Saved:
    def __init__(self, folder: str) -> None:
        self._path, self._offset = os.path.join(folder, "saved.jsonl"), 0
        self._indices: dict[str, int] = {}

    def add(self, indices: dict[str, int]) -> None:
        with suppress(FileNotFoundError), FileIO(self._path, "a") as file:
            file.write(json.dumps(indices).encode() + b"\n")

    def all(self) -> dict[str, int]:
        with suppress(FileNotFoundError), FileIO(self._path) as file:
            file.seek(self._offset)
            for line in file.readall().splitlines(keepends=True):
                if line.endswith(b"\n"):
                    self._indices |= json.loads(line)
                    self._offset += len(line)
        return self._indices
