"""Tells when a run would give something new, by polling the files that it depends on."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Sequence

from devlint.engine.questions import Questions
from devlint.engine.results import Result, Task
from devlint.engine.store import Scratch

Stamp = tuple[int, int, int] | None


class Watcher:
    def __init__(self) -> None:
        self._tasks: Sequence[Task] | None = None
        self._questions: set[str] = set()
        self._stamps: dict[str, Stamp] = {}
        self._asked_at = 0

    def has_changed(self, tasks: Sequence[Task]) -> bool:
        """Since it was last asked. Fresh tasks show new files, settings and baseline entries."""
        before = (self._tasks, self._stamps)
        self._asked_at = time.time_ns()
        self._tasks, self._stamps = tasks, {path: _stamp(path) for path in self._paths(tasks)}
        return (self._tasks, self._stamps) != before

    def follow(self, results: Iterable[Result]) -> None:
        """From now on, watch the files that these results came from too."""
        self._questions = {question for result in results for question in result.seen}
        known, self._stamps = self._stamps, {}
        for path in self._paths(self._tasks or ()):
            stamp = _stamp(path)
            is_fresh = stamp and stamp[0] >= self._asked_at  # The run may have read it too early.
            self._stamps[path] = known.get(path, None if is_fresh else stamp)

    def _paths(self, tasks: Iterable[Task]) -> set[str]:
        return {task.path for task in tasks} | Questions(Scratch()).files_behind(self._questions)


def _stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    if os.path.isdir(path):  # Only its existence counts.
        return 0, 0, 0
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size
