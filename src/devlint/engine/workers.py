"""Runs tasks, in several processes when there are enough. A worker that dies costs one file.

To bound its memory, a worker forgets the modules that few others import.
"""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from devlint.engine import tasks
from devlint.engine.pipeline import Checker
from devlint.engine.results import Result, Task, internal_error
from devlint.source import disk
from devlint.source.limits import with_deep_stack

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_FILES_PER_WORKER = 12  # Fewer don't repay the cost of starting one.


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run(todo: Sequence[Task], jobs: int | None, cache_folder: str | None) -> Iterator[Result]:
    """The results, in any order."""
    count = min(jobs or available_cores(), len(todo) // _FILES_PER_WORKER)
    if count > 1:
        import_module("devlint.rules.running")  # Forked workers then share LibCST.
        yield from _Pool(todo, count, cache_folder).results()
        return
    yield from _perform_all(todo, cache_folder)


def _perform_all(todo: Iterable[Task], cache_folder: str | None) -> Iterator[Result]:
    """The analysis makes millions of objects and few cycles, so the collector is off meanwhile."""
    checker, was_enabled = Checker(cache_folder), gc.isenabled()
    gc.disable()
    try:
        for task in todo:
            yield tasks.perform(checker, task)
    finally:
        if was_enabled:
            gc.enable()


@dataclass(eq=False)
class _Worker:
    process: Any
    connection: Connection
    queue: deque[Task]
    sent: deque[Task] = field(default_factory=deque)


class _Pool:
    """Each worker gets a run of neighbouring files, which tend to import the same ones."""

    def __init__(self, todo: Sequence[Task], count: int, cache_folder: str | None) -> None:
        import multiprocessing  # A run on a few files does without it.

        self._cache_folder = cache_folder
        self._context: Any = multiprocessing.get_context(
            "fork" if sys.platform == "linux" else "spawn"
        )
        size = -(-len(todo) // count)
        self._queues = [deque(todo[at : at + size]) for at in range(0, len(todo), size)]
        self._workers: dict[Any, _Worker] = {}

    def results(self) -> Iterator[Result]:
        from multiprocessing.connection import wait

        try:
            for queue in self._queues:
                self._start(queue)
            while self._workers:
                for connection in wait(list(self._workers)):
                    yield self._receive(self._workers[connection])
        finally:
            for worker in list(self._workers.values()):
                self._stop(worker)

    def _start(self, queue: deque[Task]) -> None:
        ours, theirs = self._context.Pipe()
        process = self._context.Process(
            target=_serve, args=(theirs, ours, self._cache_folder, disk.unwritten), daemon=True
        )
        process.start()
        theirs.close()
        self._workers[ours] = _Worker(process, ours, queue)
        self._feed(self._workers[ours])

    def _feed(self, worker: _Worker) -> None:
        if not worker.queue:
            longest = max(self._queues, key=len)
            worker.queue.extendleft(longest.pop() for _ in range((len(longest) + 1) // 2))
        # A second task waits in the pipe, so that the worker is never idle.
        while worker.queue and len(worker.sent) < 2:
            worker.sent.append(worker.queue.popleft())
            with contextlib.suppress(OSError):  # Its death shows when its answer is due.
                worker.connection.send(worker.sent[-1])
        if not worker.sent:
            self._stop(worker)

    def _receive(self, worker: _Worker) -> Result:
        task = worker.sent.popleft()
        try:
            result: Result = worker.connection.recv()
        except (EOFError, OSError):
            worker.process.join(1)
            cause = f"its worker process died with status {worker.process.exitcode}"
            self._stop(worker)
            worker.queue.extendleft(reversed(worker.sent))
            self._start(worker.queue)
            return Result(task.path, [internal_error(task.path, cause)])
        self._feed(worker)
        return result

    def _stop(self, worker: _Worker) -> None:
        del self._workers[worker.connection]
        worker.process.kill()
        worker.process.join()
        worker.connection.close()


def _serve(
    connection: Connection,
    parent_end: Connection,
    cache_folder: str | None,
    unwritten: dict[str, bytes],
) -> None:
    disk.unwritten.update(unwritten)
    parent_end.close()  # Otherwise this process would outlive a parent that was killed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def answer() -> None:
        for result in _perform_all(iter(connection.recv, None), cache_folder):
            connection.send(result)

    gc.freeze()  # What was imported will never be garbage.
    with contextlib.suppress(EOFError, OSError):
        with_deep_stack(answer)
