"""A whole run over many files: discovery, the cache, workers, baselines and writing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from devlint import rules
from devlint.diagnostic import Diagnostic
from devlint.engine import baseline, discovery, fixing, questions
from devlint.engine.baseline import Baseline
from devlint.engine.cache import Cache
from devlint.engine.results import Result, Task, is_internal_error, unreadable
from devlint.settings import Resolver
from devlint.source import disk
from devlint.source.text import SourceError

_MAX_PASSES = 10


@dataclass
class Outcome:
    """What `Run.fix` did."""

    changes: list[Result] = field(default_factory=list)
    left: list[Diagnostic] = field(default_factory=list)


@dataclass
class Run:
    resolver: Resolver
    jobs: int | None = 1
    cache_folder: str | None = None
    on_progress: Callable[[int, int], None] = lambda done, total: None
    _baselines: dict[str, Baseline] = field(default_factory=dict)

    def tasks(self, paths: Sequence[str]) -> list[Task]:
        return [self.task(path) for path in discovery.discover(paths, self.resolver)]

    def task(self, path: str, data: bytes | None = None) -> Task:
        settings = self.resolver.for_file(path)
        accepted: tuple[str, ...] = ()
        if settings.baseline:
            if settings.baseline not in self._baselines:
                self._baselines[settings.baseline] = Baseline(settings.baseline)
            accepted = self._baselines[settings.baseline].accepted(path)
        return Task(path, settings.options_for(path), data, False, settings.unsafe_fixes, accepted)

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
            replace(each, diagnostics=reportable(task, each.diagnostics)) for task, each in ordered
        ]

    def fix(self, tasks: Sequence[Task], write: bool) -> Outcome:
        outcome = Outcome()
        latest: dict[str, Result] = {}
        todo = list(tasks)
        # Files are written only between passes, and a written file can change its importers.
        for _ in range(_MAX_PASSES):
            latest.update((result.path, result) for result in self.check(todo))
            fixable = [
                replace(task, fix=True)
                for task in todo
                if any(fixing.is_applicable(d, task.unsafe) for d in latest[task.path].diagnostics)
            ]
            written: set[str] = set()
            for result in sorted(self._perform(fixable), key=lambda each: each.path):
                if result.fixed and write and (error := _write(result)):
                    latest[result.path].diagnostics.insert(0, error)
                elif result.fixed:
                    outcome.changes.append(result)
                    latest[result.path].diagnostics = result.diagnostics
                    written.update((result.path, questions.MEANING + result.path))
                else:
                    latest[result.path].diagnostics = result.diagnostics
            todo = [
                task for task in tasks if write and not written.isdisjoint(latest[task.path].seen)
            ]
            if not todo:
                break
        outcome.left = [each for task in tasks for each in latest[task.path].diagnostics]
        return outcome

    def _perform(self, tasks: Sequence[Task]) -> list[Result]:
        if not tasks:
            return []
        from devlint.engine import workers  # A cached run never needs the analysis.

        results = []
        for result in workers.run(tasks, self.jobs, self.cache_folder):
            results.append(result)
            self.on_progress(len(results), len(tasks))
        return results


def reportable(task: Task, found: list[Diagnostic]) -> list[Diagnostic]:
    """Leave out what is accepted or ignored. A fault in devlint can be neither."""
    if rules.UNREADABLE not in task.options.codes:
        found = [d for d in found if d.code != rules.UNREADABLE or is_internal_error(d)]
    return baseline.without(found, task.accepted)


def _write(result: Result) -> Diagnostic | None:
    try:
        disk.write_atomically(result.path, result.after, expected=result.before)
    except OSError as error:
        return unreadable(result.path, SourceError(f"Cannot write the fixes: {error.strerror}"))
    return None
