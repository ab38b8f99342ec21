"""Reads the files that imports lead to, and remembers which ones a result depends on."""

from __future__ import annotations

import os
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from devlint.source import disk
from devlint.source.outline import Outline
from devlint.source.text import SourceError, decode, encoding_of, split_lines

T = TypeVar("T")
# Memory is bounded by shrinking the files that were used longest ago, and then dropping them.
_WHOLE_LINES = 200_000
_KEPT_LINES = 1_000_000


class Files:
    """Lives for one run, in which it takes imported files to stay as they are."""

    def __init__(self) -> None:
        # What the current file's analysis has seen, in the terms of `disk.state`.
        self.seen: dict[str, str] = {}
        self._states: dict[str, str] = {}
        self._outlines: OrderedDict[str, Outline | None] = OrderedDict()
        self._whole: OrderedDict[Outline, None] = OrderedDict()
        self._whole_lines = self._kept_lines = 0
        self._memos: dict[Hashable, tuple[Any, dict[str, str]]] = {}

    def exists(self, path: str) -> bool:
        """Whether the file exists, or the folder if `path` ends in a separator."""
        key = disk.PROBE + path
        if key not in self._states:
            self._states[key] = disk.state(key)
        self.seen[key] = self._states[key]
        return bool(self._states[key])

    def outline(self, path: str) -> Outline | None:
        """An imported file, or None if it can't be read."""
        if path not in self._outlines:
            self._states[path], self._outlines[path] = "", None
            try:
                data = disk.read(path)
                self._states[path] = disk.digest(data)
                lines = split_lines(decode(data, encoding_of(data)))
                self._outlines[path] = Outline(lines)
                self._kept_lines += len(lines)
            except SourceError:
                pass
        self._outlines.move_to_end(path)
        if outline := self._outlines[path]:
            self._whole_lines += 0 if outline in self._whole else outline.size
            self._whole[outline] = None
            self._whole.move_to_end(outline)
        self.seen[path] = self._states[path]
        return self._outlines[path]

    def outline_of(self, path: str, lines: list[str]) -> Outline:
        """The file being checked, whose text may differ from what is on disk."""
        if os.path.isfile(path) and path.endswith(".py"):
            known = self.outline(path)
            if known and known.lines == lines:
                return known
        return Outline(lines)

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute once per run, but depend on the same files each time."""
        if key not in self._memos:
            outer, self.seen = self.seen, {}
            try:
                self._memos[key] = (compute(), self.seen)
            finally:
                self.seen = outer
        result: T = self._memos[key][0]
        self.seen.update(self._memos[key][1])
        return result

    def trim(self) -> None:
        while self._whole_lines > _WHOLE_LINES:
            oldest, _ = self._whole.popitem(last=False)
            oldest.shrink()
            self._whole_lines -= oldest.size
        while self._kept_lines > _KEPT_LINES:
            _, dropped = self._outlines.popitem(last=False)
            self._kept_lines -= dropped.size if dropped else 0
