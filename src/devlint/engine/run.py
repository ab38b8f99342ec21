"""A whole run over many files: discovery, the cache, workers, baselines and writing.

A file that others import a device from is fixed first.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from devlint import rules
from devlint.diagnostic import Diagnostic
from devlint.engine import baseline, discovery, fixing, questions
from devlint.engine.baseline import Baseline
from devlint.engine.cache import Cache
from devlint.engine.discovery import Scope
from devlint.engine.results import Result, Task, is_internal_error, unreadable
from devlint.settings import Resolver
from devlint.source import disk
from devlint.source.limits import with_deep_stack
from devlint.source.text import SourceError

_MAX_PASSES = 16


@dataclass
class Outcome:
    """What a run did."""

    results: list[Result]  # The last one for each task.
    changes: list[Result] = field(default_factory=list)

    @property
    def left(self) -> list[Diagnostic]:
        return [each for result in self.results for each in result.diagnostics]


@dataclass
class Run:
    resolver: Resolver
    jobs: int | None = 1
    cache_folder: str | None = None
    on_progress: Callable[[int, int], None] = lambda done, total: None
    written: set[str] = field(default_factory=set)  # The files that it has changed so far.
    _baselines: dict[str, Baseline] = field(default_factory=dict)
    _scope: Scope | None = None

    def tasks(self, paths: Sequence[str]) -> list[Task]:
        self._scope = Scope(paths, self.resolver)
        return [self.task(path) for path in discovery.discover(paths, self.resolver)]

    def task(self, path: str, data: bytes | None = None) -> Task:
        settings = self.resolver.for_file(path)
        accepted = self._baseline(settings.baseline).accepted(path) if settings.baseline else ()
        return Task(path, settings.options_for(path), data, None, settings.unsafe_fixes, accepted)

    def _baseline(self, path: str) -> Baseline:
        if path not in self._baselines:
            self._baselines[path] = Baseline(path)
        return self._baselines[path]

    def unmatched(
        self, tasks: Sequence[Task], results: Sequence[Result], scope: Sequence[str]
    ) -> dict[str, int]:
        """For each baseline in use, how many of its entries for these paths match no finding."""
        return {
            each.path: count
            for each in self._baselines.values()
            if (count := each.count_unmatched(tasks, results, scope))
        }

    def check(self, tasks: Sequence[Task]) -> list[Result]:
        """One result for each task, without the findings that are accepted or not selected."""
        cache = Cache(self.cache_folder) if self.cache_folder else None
        results = {}
        for task in tasks:
            if cache and task.data is None and (known := cache.get(task)):
                results[task.path] = known
        todo = {task.path: task for task in tasks if task.path not in results}
        for result in self._perform(list(todo.values())):
            results[result.path] = result
            if cache:
                cache.put(todo[result.path], result)
        if cache:
            cache.save()
        ordered = ((task, results[task.path]) for task in tasks)
        return [
            replace(
                each, diagnostics=reportable(task, each.diagnostics), unfiltered=each.diagnostics
            )
            for task, each in ordered
        ]

    def fix(self, tasks: Sequence[Task], write: bool) -> Outcome:
        return self._edit([replace(task, edit="fix") for task in tasks], write)

    def suppress(self, tasks: Sequence[Task], write: bool, reason: str = "") -> Outcome:
        """Hide each finding with a comment."""
        return self._edit([replace(task, edit="suppress", reason=reason) for task in tasks], write)

    def _edit(self, tasks: Sequence[Task], write: bool) -> Outcome:
        try:
            return self._edit_in_passes(tasks, write)
        finally:
            disk.unwritten.clear()

    def _edit_in_passes(self, tasks: Sequence[Task], write: bool) -> Outcome:
        changes: dict[str, Result] = {}
        latest = {each.path: each for each in self.check([replace(t, edit=None) for t in tasks])}
        new = self._device_modules(tasks, latest)
        disk.unwritten.update(new)
        # The cache is for files as they are.
        todo, run = list(tasks), replace(self, cache_folder=None) if new else self
        # Files change only between passes, and a changed file can change its importers.
        for number in range(_MAX_PASSES):
            if number or new:
                checked = run.check([replace(task, edit=None) for task in todo])
                latest.update((result.path, result) for result in checked)
            fixable = [task for task in todo if _applicable(task, latest[task.path])]
            changed: set[str] = set()
            for result in sorted(run._perform(fixable), key=lambda each: each.path):
                needed = (path for path in new if path not in changes and _imports(result, path))
                made = [Result(path, [], after=new[path], is_new=True) for path in needed]
                for each in (*made, result) if result.fixed else ():
                    if error := self._save(each, write):
                        latest[result.path].diagnostics.insert(0, error)
                        break
                    first = changes.get(each.path, replace(each, fixed=0))
                    total = first.fixed + each.fixed
                    changes[each.path] = replace(each, before=first.before, fixed=total)
                    changed.update((each.path, questions.MEANING + each.path))
                else:
                    latest[result.path].diagnostics = result.diagnostics
            if not write:
                disk.unwritten.update((path, each.after) for path, each in changes.items())
                run = replace(self, cache_folder=None)
            todo = [task for task in tasks if not changed.isdisjoint(latest[task.path].seen)]
            if not todo:
                break
        results = [latest[task.path] for task in tasks]
        return Outcome(results, [changes[path] for path in sorted(changes)])

    def _device_modules(self, tasks: Sequence[Task], latest: dict[str, Result]) -> dict[str, bytes]:
        """Standard input gets none, as it is no file of a project."""
        fixes = ((t.path, _applicable(t, latest[t.path])) for t in tasks if t.edit == "fix")
        paths = [path for path, found in fixes if any(each.adds_choice for each in found)]
        if not (paths and self._scope):
            return {}
        from devlint.engine import device_modules  # A cached run never needs the analysis.

        return with_deep_stack(lambda: device_modules.plan(paths, latest))

    def _save(self, result: Result, write: bool) -> Diagnostic | None:
        """A preview refuses the same links, so that its diff is what would be written."""
        try:
            if self._scope and not result.is_new:  # Standard input has no scope, and is no file.
                _check_links(result.path, self._scope)
            if write and result.is_new:
                disk.create(result.path, result.after)
            elif write:
                disk.write_atomically(result.path, result.after, expected=result.before)
            self.written.update([result.path] * write)
        except OSError as error:
            cause = SourceError(f"Cannot write the changes: {error.strerror}")
            return unreadable(result.path, cause)
        return None

    def _perform(self, tasks: Sequence[Task]) -> list[Result]:
        if not tasks:
            return []
        from devlint.engine import workers  # A cached run never needs the analysis.

        results = []
        for result in workers.run(tasks, self.jobs, self.cache_folder):
            results.append(result)
            self.on_progress(len(results), len(tasks))
        return results


def _applicable(task: Task, result: Result) -> list[Diagnostic]:
    if task.edit == "suppress":
        return [each for each in result.diagnostics if each.code != rules.UNREADABLE]
    return [each for each in result.diagnostics if fixing.is_applicable(each, task.unsafe)]


def _imports(result: Result, path: str) -> bool:
    """Whether the fixes of a file have added an import of a module of this name."""
    clause = f"{os.path.basename(path).removesuffix('.py')} import ".encode()
    return result.after.count(clause) > result.before.count(clause)


def reportable(task: Task, found: list[Diagnostic]) -> list[Diagnostic]:
    """Leave out what is accepted or ignored. A fault in devlint can be neither."""
    if rules.UNREADABLE not in task.options.codes:
        found = [d for d in found if d.code != rules.UNREADABLE or is_internal_error(d)]
    return baseline.without(found, task.accepted)


def _check_links(path: str, scope: Scope) -> None:
    if not scope.covers(path):
        target = os.path.realpath(path)
        cause = f"it is a link to {target}, outside the checked paths; name either to edit it"
        raise OSError(0, cause)
    disk.refuse_hard_links(path)
