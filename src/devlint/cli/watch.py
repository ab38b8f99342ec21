"""`devlint check --watch`."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable
from typing import Any, NoReturn

import click

from devlint.cli import options, outcomes, output
from devlint.engine.results import Task
from devlint.engine.run import Outcome, Run
from devlint.engine.watching import Watcher
from devlint.settings import UsageError

_PAUSE_SECONDS = 0.3
_PAUSE_PER_SECOND_OF_POLLING = 4  # So that a large tree doesn't keep a core busy.


def forever(given: dict[str, Any], once: Callable[[Run, list[Task]], Outcome]) -> NoReturn:
    """Bad settings end the first run only. Later they may be half typed."""
    options.prepare(given)
    watcher, last_error = Watcher(), ""
    while True:
        started = time.monotonic()
        try:
            run, tasks = options.prepare(given)
            has_changed = watcher.has_changed(tasks)
            polling = time.monotonic() - started
            if has_changed or last_error:
                click.clear()
                outcomes.say(given, f"[{time.strftime('%X')}] Checking...")
                watcher.follow(once(run, tasks).results)
                outcomes.say(given, f"[{time.strftime('%X')}] Watching for file changes.")
            last_error = ""
        except UsageError as error:
            if str(error) != last_error:
                output.show_error(str(error))
            last_error, polling = str(error), 0
        gc.collect()
        time.sleep(max(_PAUSE_SECONDS, polling * _PAUSE_PER_SECOND_OF_POLLING))
