"""Findings from earlier runs. It is plain JSON, and any trouble with it only costs time.

Each source folder has one shard, replaced atomically, so concurrent runs can at worst lose entries.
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
from devlint.source import disk

_SHARDS = "findings"
_OURS = re.compile(r"[0-9a-f]{32}\.json|\.devlint-.*\.tmp|\.gitignore")
_GITIGNORE = b"# Created by devlint.\n*\n"


def location(root: str) -> str:
    return os.path.abspath(
        os.environ.get("DEVLINT_CACHE_DIR") or os.path.join(root, ".devlint_cache")
    )


class Cache:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._shards: dict[str, dict[str, Any]] = {}
        self._changed: set[str] = set()
        self._states: dict[str, str] = {}

    def get(self, task: Task) -> Result | None:
        folder, name = os.path.split(task.path)
        entry = self._shard(folder).get(name)
        try:
            if entry is None or entry["options"] != repr(task.options):
                return None
            seen: dict[str, str] = entry["seen"]
            for key in seen.keys() - self._states.keys():
                self._states[key] = disk.state(key)
            if not seen.items() <= self._states.items():
                return None
            return Result(task.path, [_diagnostic(each) for each in entry["findings"]], seen)
        except (KeyError, TypeError, AttributeError):
            return None

    def put(self, task: Task, result: Result) -> None:
        if result.seen:
            folder, name = os.path.split(task.path)
            findings = [asdict(each) for each in result.diagnostics]
            entry = {"options": repr(task.options), "seen": result.seen, "findings": findings}
            self._shard(folder)[name] = entry
            self._changed.add(folder)

    def save(self) -> None:
        if not self._changed:
            return
        with contextlib.suppress(OSError):
            self._create()
            for folder in self._changed:
                shard = self._shards[folder]
                kept = {k: v for k, v in shard.items() if os.path.exists(os.path.join(folder, k))}
                body = json.dumps(kept, separators=(",", ":")).encode()
                disk.write_atomically(self._path(folder), _seal(body) + b"\n" + body)

    def _create(self) -> None:
        shards = os.path.join(self._folder, _SHARDS)
        # The folder may be one of the user's own, whose other files must stay visible to git.
        is_ours = not os.path.isdir(self._folder) or not os.listdir(self._folder)
        os.makedirs(shards, exist_ok=True)
        marker = os.path.join(self._folder if is_ours else shards, ".gitignore")
        if is_ours or not os.path.exists(marker):
            disk.write_atomically(marker, _GITIGNORE)

    def _path(self, folder: str) -> str:
        return os.path.join(self._folder, _SHARDS, disk.digest(os.fsencode(folder)) + ".json")

    def _shard(self, folder: str) -> dict[str, Any]:
        if folder not in self._shards:
            self._shards[folder] = {}
            with contextlib.suppress(OSError, ValueError), open(self._path(folder), "rb") as file:
                seal, _, body = file.read().partition(b"\n")
                if seal == _seal(body) and isinstance(shard := json.loads(body), dict):
                    self._shards[folder] = shard
        return self._shards[folder]


def clean(folder: str) -> bool:
    """Delete what the cache wrote, and nothing else. Returns whether there was anything."""
    shards, marker = os.path.join(folder, _SHARDS), os.path.join(folder, ".gitignore")
    if not os.path.isdir(shards):
        return False
    for name in os.listdir(shards):
        path = os.path.join(shards, name)
        if _OURS.fullmatch(name) and (name != ".gitignore" or _is_our_marker(path)):
            os.unlink(path)
    if _is_our_marker(marker):
        os.unlink(marker)
    with contextlib.suppress(OSError):
        os.rmdir(shards)
        os.rmdir(folder)
    return True


def _is_our_marker(path: str) -> bool:
    return disk.state(path) == disk.digest(_GITIGNORE)


def _seal(body: bytes) -> bytes:
    """Differs if the shard is damaged, or was written by another devlint."""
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
