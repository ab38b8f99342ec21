"""A file that several processes append to. It avoids `open`, which a test may have mocked."""

from __future__ import annotations

import json
from io import FileIO
from typing import Any


class JsonLines:
    def __init__(self, path: str) -> None:
        self.path, self._offset = path, 0

    def append(self, entry: object) -> None:
        with FileIO(self.path, "a") as file:
            file.write(json.dumps(entry).encode() + b"\n")

    def take(self) -> list[Any]:
        """The entries since the last call. One that is still being written waits for the next."""
        with FileIO(self.path) as file:
            file.seek(self._offset)
            lines = [each for each in file.readall().splitlines(True) if each.endswith(b"\n")]
        self._offset += sum(map(len, lines))
        return [*map(json.loads, lines)]
