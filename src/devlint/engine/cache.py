"""Findings from earlier runs. It is plain JSON, and any trouble with it only costs time.

It is one file that is replaced atomically, so concurrent runs can at worst lose entries.

Reuse depends on the IR of the files that were used, and on which files exist or may hold callers.
So a new comment in one matters only if a finding points into it. Entries of deleted files are
dropped.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, cached_property
from typing import Any

from devlint.diagnostic import Diagnostic, Edit, Fix, Location, Related
from devlint.engine import ir_files, search_index
from devlint.engine.questions import Questions, file_behind, search_keys
from devlint.engine.results import Result, Task
from devlint.engine.search_index import Entries
from devlint.engine.store import Store
from devlint.settings import Options
from devlint.source import disk

_NAME = "findings.json"
_MIN_USED = 0.8  # The share of the table that entries must refer to.


class Cache:
    """An entry holds a file's options, its findings, and the answers used as rows of one table."""

    def __init__(self, folder: str) -> None:
        self._folder, self._store = folder, Store(folder)
        self._questions = Questions(self._store)
        self._answers: list[tuple[str, str]] = []
        self._entries: dict[str, Any] = {}
        self._new: list[tuple[Task, Result]] = []
        self._holds: dict[int, bool] = {}
        self._is_restamped = self._has_learnt = False
        if body := self._store.read(_NAME):
            self._answers, self._entries = json.loads(body)

    def get(self, task: Task) -> Result | None:
        options, findings, rows = self._entries.get(task.path, (None, [], []))
        if options != _signature(task.options):
            return None
        for row in [row for row in rows if row not in self._holds]:  # The file itself is first.
            if not self._holds.setdefault(row, self._still_holds(row)):
                return None
        if not all(map(self._holds.__getitem__, rows)):
            return None
        return Result(task.path, list(map(_diagnostic, findings)), self._seen(rows))

    def _still_holds(self, row: int) -> bool:
        question, recorded = self._answers[row]
        (stamp, _, answer), now = recorded.partition(" "), self._questions.stamp(question)
        if now == stamp:
            return True
        if not answer or self._files.answer(question) != answer:
            return False
        self._answers[row], self._is_restamped = (question, f"{now} {answer}"), True
        return True

    @cached_property
    def _files(self) -> Any:
        from devlint.engine.files import ProjectFiles  # Not needed while no file has changed.

        return ProjectFiles(self._folder, self._questions)

    def put(self, task: Task, result: Result) -> None:
        self._learn(result.learnt)
        if result.seen:
            self._new.append((task, result))

    def _learn(self, news: Entries) -> None:
        self._questions.index.merge(news)
        self._has_learnt |= bool(news)

    def save(self) -> None:
        """It also drops all that came from files that are gone."""
        exists = cache(os.path.exists)
        ir_files.prune(self._store, exists)
        gone = {
            row
            for row, (question, recorded) in enumerate(self._answers)
            if not self._holds.get(row) and _is_gone(question, recorded, exists)
        }
        kept = {path: entry for path, entry in self._entries.items() if gone.isdisjoint(entry[2])}
        if not (self._new or kept):
            self._answers = []
            self._store.remove(_NAME)
        elif self._new or gone or self._is_restamped:
            self._write(kept, is_pruned=bool(gone))
        self._save_index(exists, is_pruned=bool(gone))

    def _write(self, kept: dict[str, Any], is_pruned: bool) -> None:
        """Numbering the rows afresh is slow, so it waits until many are unused."""
        for task, _ in self._new:
            kept.pop(task.path, None)
        used = set[int]().union(*(rows for _, _, rows in kept.values()))
        if is_pruned or len(used) < len(self._answers) * _MIN_USED:
            numbers = {old: new for new, old in enumerate(sorted(used))}
            self._answers = [self._answers[row] for row in numbers]
            kept = {
                p: (*entry[:2], [numbers[row] for row in entry[2]]) for p, entry in kept.items()
            }
        table = {(question, answer): row for row, (question, answer) in enumerate(self._answers)}
        for task, new in self._new:
            for pair in (each for each in new.seen.items() if each not in table):
                table[pair] = len(self._answers)
                self._answers.append(pair)
            rows = [table[pair] for pair in new.seen.items()]
            kept[task.path] = (_signature(task.options), [*map(asdict, new.diagnostics)], rows)
        self._store.write(_NAME, json.dumps([self._answers, kept], separators=(",", ":")).encode())

    def _save_index(self, exists: Callable[[str], bool], is_pruned: bool) -> None:
        index = self._questions.index
        self._learn(index.take_news())
        if self._has_learnt or is_pruned or not all(map(exists, index.entries)):
            keys = search_keys(question for question, _ in self._answers)
            if keys:
                self._store.write(search_index.NAME, index.pruned(exists, keys))
            else:
                self._store.remove(search_index.NAME)

    def _seen(self, rows: list[int]) -> dict[str, str]:
        return dict(map(self._answers.__getitem__, rows))


def _is_gone(question: str, recorded: str, exists: Callable[[str], bool]) -> bool:
    """A file that was missing then too has no stamp."""
    path, stamp = file_behind(question), recorded.partition(" ")[0]
    return bool(path and stamp and not exists(path))


@cache
def _signature(options: Options) -> str:
    return disk.digest(ascii(options).encode())[:12]


def _placed(data: dict[str, Any]) -> dict[str, Any]:
    return data | {key: Location(**data[key]) for key in ("location", "end_location")}


def _diagnostic(data: dict[str, Any]) -> Diagnostic:
    fix = data["fix"]
    if fix:
        fix = Fix(**fix | {"edits": tuple(Edit(**_placed(edit)) for edit in fix["edits"])})
    related = tuple(Related(**_placed(step)) for step in data["related"])
    parts = {"fails_on": tuple(data["fails_on"]), "fix": fix, "related": related}
    return Diagnostic(**_placed(data | parts))
