"""What `devlint run` prints, while the program runs and after it."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from typing import Any, NoReturn

from devlint import report
from devlint.cli import options, output
from devlint.diagnostic import Diagnostic
from devlint.report import Styled, summary
from devlint.runtime import program, watchdog
from devlint.runtime.outcome import KILLED, Ending, Outcome
from devlint.runtime.trial import Trial

_CRASHED = (
    "The program failed. If `python` runs it, the cause is in code that only runs with a GPU, "
    "or in the simulation.\n"
)
_WHY_IDLE = (
    "The program may need a flag of its own, such as `--device {}` after the script's name, "
    "or be started by a shell script that replaces `PYTHONPATH` and picks its own Python."
)
_SECONDS_FOR_CHILDREN = 10
_Row = tuple[str, int | None, int]


class Reporter:
    """The report is made in the state that the process had before the program ran."""

    def __init__(self, trial: Trial, device: str, output_format: str, file: str | None) -> None:
        self._trial, self._device, self._format, self._file = trial, device, output_format, file
        self._is_on_stderr = output_format in report.FOR_PEOPLE and not file
        self._folder, self._path, self._process = os.getcwd(), sys.path[:], os.getpid()
        self._exit, self._concluding = os._exit, threading.RLock()
        self._status: int | None = None
        self._shown: set[_Row] = set()
        # The watchdog forks inside the next call, and so keeps this one.
        self.call_off: Callable[[], set[_Row] | None] = lambda: None
        self.call_off = watchdog.start(lambda: self.conclude(Ending(0, KILLED)), self._show_new)

    @property
    def is_ours(self) -> bool:
        """The program may have forked."""
        return os.getpid() == self._process

    def take_over_exits(self) -> None:
        """`os._exit` and `os.exec*` would end this process without a report."""

        def leave(status: int) -> NoReturn:
            self.leave(Ending(status, f"the program called `os._exit({status})`"))

        def replacing(real: Callable[..., NoReturn]) -> Any:
            def run_instead(path: Any, argv: Any, *env: Any, **named: Any) -> NoReturn:
                if not self.is_ours:
                    real(path, argv, *env, **named)
                status = program.status_of(argv, path, *env, **named)
                self.leave(Ending(status, program.stopped_by(SystemExit(status))))

            return run_instead

        os._exit, os.execv, os.execve = leave, replacing(os.execv), replacing(os.execve)

    def leave(self, ending: Ending) -> NoReturn:
        status = ending.status
        try:
            status = self.conclude(ending) if self.is_ours else status
        finally:
            self._exit(status)

    def conclude(self, ending: Ending) -> int:
        """There is one report, whichever threads and handlers come to end the process."""
        with self._concluding:
            if self._status is None:
                self._status = ending.status
                self._status = self._conclude(ending)
            return self._status

    def _conclude(self, ending: Ending) -> int:
        for stream in (sys.stdout, sys.stderr, sys.__stdout__):
            with suppress(AttributeError, OSError, ValueError):
                stream.flush()  # type: ignore[union-attr]
        os.chdir(self._folder)
        sys.path[:] = self._path
        try:
            with (
                open(1, "w", closefd=False) as stdout,
                open(2, "w", closefd=False) as stderr,
                redirect_stdout(stdout),
                redirect_stderr(stderr),
            ):
                outcome = self._trial.outcome(0 if ending.stopped_by else _SECONDS_FOR_CHILDREN)
                outcome = replace(outcome, stragglers=0) if ending.bound else outcome
                self._shown |= self.call_off() or set()
                self._report(outcome, ending)
                return outcome.status(ending.status)
        finally:
            self.call_off()
            self._trial.close()

    def _show_new(self) -> set[_Row]:
        """The watchdog does this. If the report goes elsewhere, a line for each is enough."""
        if found := self._not_shown(self._trial.peek()):
            output.note([("\n", "")] * sys.stderr.isatty())  # A progress bar may have the line.
            output.note(self._rendered(self._format if self._is_on_stderr else "concise", found))
            self._shown.update(map(_row, found))
        return self._shown

    def _not_shown(self, found: Sequence[Diagnostic]) -> list[Diagnostic]:
        return [each for each in found if _row(each) not in self._shown]

    def _rendered(self, output_format: str, found: Sequence[Diagnostic]) -> Styled:
        shown = report.Report(found, options.project_root(), columns=output.columns(self._file))
        return report.render(output_format, shown)

    def _report(self, outcome: Outcome, ending: Ending) -> None:
        """Text for people stays out of the program's own output."""
        found, for_people = outcome.findings, self._format in report.FOR_PEOPLE
        styled = self._rendered(
            self._format, self._not_shown(found) if self._is_on_stderr else found
        )
        if for_people and found:
            plain = [replace(each, fails_on=()) for each in found]  # There was only one machine.
            styled += summary.totals(plain, after_fixing=False, is_unsafe=False, has_targets=True)
        closing = outcome.notes()
        if ending.has_crashed and not found:
            closing.append((_CRASHED, ""))
        closing += outcome.verdict(ending, _WHY_IDLE.format(self._device))
        try:
            if self._is_on_stderr:
                output.note(styled)
            else:
                output.note(self._rendered("concise", self._not_shown(found)))
                output.show(styled + closing if for_people else styled, self._file)
        finally:
            output.note(closing)


def _row(found: Diagnostic) -> _Row:
    return found.filename, found.cell, found.location.row
