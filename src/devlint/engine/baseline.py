"""A record of accepted findings, so that only new ones are reported."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from devlint import rules
from devlint.diagnostic import Diagnostic
from devlint.engine.results import Result, Task
from devlint.settings import UsageError
from devlint.source import disk

VERSION = 1
_FIELDS = ("path", "code", "fingerprint")


class Baseline:
    """Paths are relative to the baseline file. An entry stands once for each finding it accepts."""

    def __init__(self, path: str, must_exist: bool = True) -> None:
        self.path = os.path.abspath(path)
        self._folder = os.path.dirname(self.path)
        self._entries: dict[str, list[tuple[str, str]]] = {}
        is_new = not os.path.exists(path) or os.path.getsize(path) == 0
        for entry in [] if is_new and not must_exist else _read(path):
            file = os.path.normpath(os.path.join(self._folder, entry["path"]))
            self._entries.setdefault(file, []).append((entry["code"], entry["fingerprint"]))

    def accepted(self, path: str) -> tuple[str, ...]:
        return tuple(fingerprint for _, fingerprint in self._entries.get(path, ()))

    def record(self, tasks: Sequence[Task], results: Sequence[Result], scope: Sequence[str]) -> int:
        """Replace the entries for what was checked, keep the rest, and return how many are new."""
        folders = tuple(os.path.join(os.path.abspath(path), "") for path in scope)
        for file in list(self._entries):
            if file.startswith(folders) and not os.path.lexists(file):
                del self._entries[file]
        count = 0
        for task, result in zip(tasks, results, strict=True):
            found = [each for each in result.diagnostics if each.code != rules.UNREADABLE]
            old = self._entries.get(task.path, [])
            new = [(each.code, each.fingerprint) for each in found]
            if len(found) < len(result.diagnostics):  # What couldn't be read keeps its entries.
                kept = list((Counter(old) - Counter(new)).elements())
            else:
                kept = [entry for entry in old if entry[0] not in task.options.codes]
            self._entries[task.path] = kept + new
            count += len(new)
        self._write()
        return count

    def _write(self) -> None:
        rows = sorted(
            (os.path.relpath(file, self._folder).replace(os.sep, "/"), *entry)
            for file, entries in self._entries.items()
            for entry in entries
        )
        lines = ",".join(
            "\n    " + json.dumps(dict(zip(_FIELDS, row, strict=True))) for row in rows
        )
        text = f'{{\n  "version": {VERSION},\n  "findings": [{lines}\n  ]\n}}\n'
        try:
            disk.write_atomically(self.path, text.encode())
        except OSError as error:
            raise UsageError(f"cannot write the baseline {self.path}: {error.strerror}") from None


def without(found: Iterable[Diagnostic], accepted: Iterable[str]) -> list[Diagnostic]:
    """One file's new findings. Among identical ones, the last count as new."""
    allowance = Counter(accepted)
    new = []
    for each in found:
        allowance[each.fingerprint] -= 1
        if allowance[each.fingerprint] < 0:
            new.append(each)
    return new


def _read(path: str) -> list[dict[str, str]]:
    try:
        with open(path, "rb") as file:
            data = file.read()
        document: Any = json.loads(data)
    except OSError as error:
        hint = "; create it with --write-baseline" * isinstance(error, FileNotFoundError)
        raise UsageError(f"cannot read the baseline {path}: {error.strerror}{hint}") from None
    except (ValueError, RecursionError) as error:
        cause = "it has merge conflict markers" if b"\n<<<<<<<" in data else error
        raise UsageError(f"the baseline {path} is damaged: {cause}") from None
    version = document.get("version") if isinstance(document, dict) else None
    if type(version) is int and version > VERSION:
        raise UsageError(f"the baseline {path} has the newer format {version}; upgrade devlint")
    entries = document.get("findings") if version == VERSION else None
    if not isinstance(entries, list):
        raise UsageError(f"the baseline {path} is damaged: expected `version` and `findings`")
    for number, entry in enumerate(entries, 1):
        if not (
            isinstance(entry, dict) and all(entry.get(f) and type(entry[f]) is str for f in _FIELDS)
        ):
            fields = ", ".join(_FIELDS)
            raise UsageError(f"the baseline {path} is damaged: entry {number} needs {fields}")
    return entries
