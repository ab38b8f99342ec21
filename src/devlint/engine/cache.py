"""Findings from earlier runs. It is plain JSON, and any trouble with it only costs time.

It is one file that is replaced atomically, so concurrent runs can at worst lose entries.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
from dataclasses import asdict
from functools import cache
from typing import Any

import devlint
from devlint.diagnostic import Diagnostic, Edit, Fix, Location, Related
from devlint.engine.results import Result, Task
from devlint.settings import Options
from devlint.source import disk

_SUBFOLDER = "devlint"
_OURS = re.compile(r"findings\.json|\.devlint-.*\.tmp|\.gitignore")
_GITIGNORE = b"# Created by devlint.\n*\n"


def location(root: str) -> str:
    return os.path.abspath(
        os.environ.get("DEVLINT_CACHE_DIR") or os.path.join(root, ".devlint_cache")
    )


class Cache:
    """An entry holds a file's options, its findings, and its dependencies as rows of one table."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._path = os.path.join(folder, _SUBFOLDER, "findings.json")
        self._dependencies: list[tuple[str, str]] = []  # Each is a key and its `disk.state`.
        self._entries: dict[str, Any] = {}
        self._new: list[tuple[Task, Result]] = []
        self._holds: dict[int, bool] = {}
        with contextlib.suppress(OSError, ValueError), open(self._path, "rb") as file:
            seal, _, body = file.read().partition(b"\n")
            if seal == _seal(body):
                self._dependencies, self._entries = json.loads(body)

    def get(self, task: Task) -> Result | None:
        options, findings, rows = self._entries.get(task.path, (None, [], []))
        if options != _signature(task.options):
            return None
        for row in set(rows).difference(self._holds):
            key, state = self._dependencies[row]
            self._holds[row] = disk.state(key) == state
        if not all(map(self._holds.__getitem__, rows)):
            return None
        return Result(task.path, list(map(_diagnostic, findings)), self._seen(rows))

    def put(self, task: Task, result: Result) -> None:
        if result.seen:
            self._new.append((task, result))

    def save(self) -> None:
        if not self._new:
            return
        table: dict[tuple[str, str], int] = {}

        def rows(seen: dict[str, str]) -> list[int]:
            return [table.setdefault(pair, len(table)) for pair in seen.items()]

        entries = {
            task.path: (_signature(task.options), [*map(asdict, new.diagnostics)], rows(new.seen))
            for task, new in self._new
        }
        for path, (options, findings, old) in self._entries.items():
            if path not in entries and os.path.exists(path):
                entries[path] = (options, findings, rows(self._seen(old)))
        body = json.dumps([list(table), entries], separators=(",", ":")).encode()
        with contextlib.suppress(OSError):
            self._create()
            disk.write_atomically(self._path, _seal(body) + b"\n" + body)

    def _seen(self, rows: list[int]) -> dict[str, str]:
        return dict(map(self._dependencies.__getitem__, rows))

    def _create(self) -> None:
        own = os.path.join(self._folder, _SUBFOLDER)
        # The folder may be one of the user's own, whose other files must stay visible to git.
        is_ours = not os.path.isdir(self._folder) or not os.listdir(self._folder)
        os.makedirs(own, exist_ok=True)
        marker = os.path.join(self._folder if is_ours else own, ".gitignore")
        if is_ours or not os.path.exists(marker):
            disk.write_atomically(marker, _GITIGNORE)


def clean(folder: str) -> bool:
    """Delete what the cache wrote, and nothing else. Returns whether there was anything."""
    own, marker = os.path.join(folder, _SUBFOLDER), os.path.join(folder, ".gitignore")
    if not os.path.isdir(own):
        return False
    for name in os.listdir(own):
        path = os.path.join(own, name)
        if _OURS.fullmatch(name) and (name != ".gitignore" or _is_our_marker(path)):
            os.unlink(path)
    if _is_our_marker(marker):
        os.unlink(marker)
    with contextlib.suppress(OSError):
        os.rmdir(own)
        os.rmdir(folder)
    return True


def _is_our_marker(path: str) -> bool:
    return disk.state(path) == disk.digest(_GITIGNORE)


@cache
def _signature(options: Options) -> str:
    return disk.digest(ascii(options).encode())[:12]


def _seal(body: bytes) -> bytes:
    """Differs if the file is damaged, or was written by another devlint."""
    return disk.digest(_build() + body).encode()


@cache
def _build() -> bytes:
    """Installs from git share a version number, so the source files count too."""
    stamps = [devlint.__version__, sys.version]
    for folder, _, names in os.walk(os.path.dirname(devlint.__file__)):
        statuses = (os.stat(os.path.join(folder, name)) for name in names if name.endswith(".py"))
        stamps += [f"{status.st_size} {status.st_mtime_ns}" for status in statuses]
    return disk.digest(repr(sorted(stamps)).encode()).encode()


def _placed(data: dict[str, Any]) -> dict[str, Any]:
    return data | {key: Location(**data[key]) for key in ("location", "end_location")}


def _diagnostic(data: dict[str, Any]) -> Diagnostic:
    fix = data["fix"]
    if fix:
        fix = Fix(**fix | {"edits": tuple(Edit(**_placed(edit)) for edit in fix["edits"])})
    related = tuple(Related(**_placed(step)) for step in data["related"])
    return Diagnostic(**_placed({**data, "fix": fix, "related": related}))
