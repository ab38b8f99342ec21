"""A record of accepted findings, so that only new ones are reported.

Writing it again drops the entries of deleted files under the given paths. A DEV009 entry is dropped
only by a run with both DEV009 and DEV015.
"""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from devlint import paths, rules
from devlint.diagnostic import Diagnostic
from devlint.engine.fingerprints import SHARED_CODES
from devlint.engine.results import Accepted, Result, Task
from devlint.settings import UsageError
from devlint.source import disk

VERSION = 1


class _Entry(NamedTuple):
    path: str
    code: str
    fingerprint: str

    @property
    def codes(self) -> set[str]:
        """Those whose finding it may stand for. An opt-in rule always wrote its own code."""
        sharing = (code for code, shared in SHARED_CODES.items() if shared == self.code)
        return {self.code, *(code for code in sharing if code.startswith(rules.DEFAULT_SELECTION))}


class Baseline:
    """Paths are relative to the baseline file. An entry stands once for each finding it accepts."""

    def __init__(self, path: str, must_exist: bool = True) -> None:
        self.path = os.path.abspath(path)
        self._folder = os.path.dirname(self.path)
        self._entries: dict[str, list[_Entry]] = {}
        is_new = not os.path.exists(path) or os.path.getsize(path) == 0
        for entry in [] if is_new and not must_exist else _read(path):
            file = os.path.normpath(os.path.join(self._folder, entry["path"]))
            self._of(file).append(_Entry(file, entry["code"], entry["fingerprint"]))

    def _of(self, path: str) -> list[_Entry]:
        return self._entries.setdefault(os.path.normcase(path), [])

    def accepted(self, path: str) -> tuple[Accepted, ...]:
        return tuple((each.code, each.fingerprint) for each in self._of(path))

    def count_unmatched(
        self, tasks: Sequence[Task], results: Sequence[Result], scope: Sequence[str]
    ) -> int:
        """How many entries `record` would drop for want of a finding."""
        count = sum(map(len, self._of_deleted_files(scope)))
        for task, result in zip(tasks, results, strict=True):
            if not _is_partial(result):
                unmatched = self._unmatched(task, result)
                count += sum(each.codes.issubset(task.options.codes) for each in unmatched)
        return count

    def record(self, tasks: Sequence[Task], results: Sequence[Result], scope: Sequence[str]) -> int:
        """Replace the entries for what was checked, keep the rest, and return how many are new."""
        for entries in self._of_deleted_files(scope):
            entries.clear()
        count = 0
        for task, result in zip(tasks, results, strict=True):
            found = [each for each in result.unfiltered if each.code != rules.UNREADABLE]
            new = [_Entry(task.path, each.code, each.fingerprint) for each in found]
            kept = self._unmatched(task, result)
            if not _is_partial(result):  # What couldn't be read keeps its entries.
                kept = [each for each in kept if not each.codes.issubset(task.options.codes)]
            self._of(task.path)[:] = kept + new
            count += len(new)
        self._write()
        return count

    def _unmatched(self, task: Task, result: Result) -> list[_Entry]:
        """A file's entries that no finding accounts for, with those of rules that didn't run."""
        entries = self._of(task.path)
        idle = [each for each in entries if each.codes.isdisjoint(task.options.codes)]
        allowance = Counter((each.code, each.fingerprint) for each in entries)
        allowance.subtract((each.code, each.fingerprint) for each in idle)
        _spend(allowance, result.unfiltered)
        return idle + [_Entry(task.path, *each) for each in allowance.elements()]

    def _of_deleted_files(self, scope: Sequence[str]) -> list[list[_Entry]]:
        folders = [os.path.abspath(path) for path in scope if os.path.isdir(path)]
        return [
            entries
            for file, entries in self._entries.items()
            if entries and not os.path.lexists(file) and any(paths.below(file, f) for f in folders)
        ]

    def _write(self) -> None:
        rows = sorted(
            each._replace(path=paths.relative(each.path, self._folder))
            for entries in self._entries.values()
            for each in entries
        )
        lines = ",".join("\n    " + json.dumps(row._asdict()) for row in rows)
        text = f'{{\n  "version": {VERSION},\n  "findings": [{lines}\n  ]\n}}\n'
        try:
            disk.write_atomically(self.path, text.encode())
        except OSError as error:
            raise UsageError(f"cannot write the baseline {self.path}: {error.strerror}") from None


def _is_partial(result: Result) -> bool:
    return any(each.code == rules.UNREADABLE for each in result.unfiltered)


def without(found: Iterable[Diagnostic], accepted: Iterable[Accepted]) -> list[Diagnostic]:
    """One file's new findings. Among identical ones, the last count as new."""
    return _spend(Counter(accepted), found)


def _spend(allowance: Counter[Accepted], found: Iterable[Diagnostic]) -> list[Diagnostic]:
    """The findings that get no entry. One of its own rule comes before one with a shared code."""

    def takes(code: str, fingerprint: str) -> bool:
        is_left = allowance[code, fingerprint] > 0
        allowance[code, fingerprint] -= is_left
        return is_left

    rest = [each for each in found if not takes(each.code, each.fingerprint)]
    return [e for e in rest if not takes(SHARED_CODES.get(e.code, e.code), e.fingerprint)]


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
            isinstance(entry, dict)
            and all(entry.get(f) and type(entry[f]) is str for f in _Entry._fields)
        ):
            fields = ", ".join(_Entry._fields)
            raise UsageError(f"the baseline {path} is damaged: entry {number} needs {fields}")
    return entries
