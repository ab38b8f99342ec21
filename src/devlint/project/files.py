"""All that the analysis may ask about files, and a record of which answers it has used."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from devlint.facts import Span
from devlint.ir.code import ModuleCode

T = TypeVar("T")


class Files(ABC):
    used = 0  # A bit for each question that the current work has asked.

    @abstractmethod
    def exists(self, path: str) -> bool:
        """Whether the file exists, or the folder if `path` ends in a separator."""

    @abstractmethod
    def declares_package(self, path: str) -> bool:
        """Whether a `pyproject.toml` or `setup.cfg` says how to install, and not just settings."""

    @abstractmethod
    def code(self, path: str) -> ModuleCode | None:
        """None for a file that can't be read."""

    @abstractmethod
    def release(self, path: str) -> None:
        """Nothing holds this file's code any more."""

    @abstractmethod
    def importers(self, root: str, home: str, module: str, words: tuple[str, ...]) -> list[str]:
        """The project's files that may get `words[0]` from `module`, and hold all the words."""

    @abstractmethod
    def holding(self, root: str, home: str, phrases: tuple[str, ...]) -> list[str]:
        """The project's files that hold all the words of one phrase."""

    @abstractmethod
    def spans(self, path: str, function: int, index: int, part: str = "") -> list[Span]:
        """Where an operation is, or a part of it as in `Layout.find`."""

    def remember(self, table: dict[Any, Any], key: object, compute: Callable[[], T]) -> T:
        """Compute once. Each later call marks the same questions as used, for the cache."""
        known: tuple[T, int] | None = table.get(key)
        if known is None:
            outer, self.used = self.used, 0
            try:
                known = table[key] = (compute(), self.used)
            finally:
                self.used |= outer
        self.used |= known[1]
        return known[0]
