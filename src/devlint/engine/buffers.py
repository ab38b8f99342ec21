"""Checks text that another program holds, such as an editor or flake8, as the command would."""

from __future__ import annotations

import os
from contextlib import suppress

from devlint.diagnostic import Diagnostic
from devlint.engine.explanation import Explanation, explain
from devlint.engine.pipeline import Checker
from devlint.engine.run import Run, reportable
from devlint.source.text import SourceError

UNNAMED = "-"  # The file name of text that has none, as for standard input. It is never excluded.


class Buffer:
    """Raises `UsageError` for bad settings."""

    def __init__(self, path: str, run: Run, checker: Checker) -> None:
        self.task, self._checker = run.task(path), checker
        is_named = os.path.basename(path) != UNNAMED
        self._is_excluded = is_named and run.resolver.for_file(path).excludes(path)

    def check(self, text: str) -> list[Diagnostic]:
        if self._is_excluded:
            return []
        return reportable(self.task, self._checker.check(self.task.path, text, self.task.options))

    def explain(self, text: str, row: int) -> Explanation | None:
        """None if the file is excluded, or can't be parsed as it stands."""
        with suppress(SourceError):
            if not self._is_excluded:
                return explain(self.task.path, text, self.task.options, None, row)
        return None
