"""The hooks behind `pytest --devlint-gpu` that start a trial, share it with workers and end it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import pytest

from devlint.runtime import watchdog
from devlint.runtime.outcome import KILLED, Ending, Outcome
from devlint.runtime.testing import Testing, rendered
from devlint.runtime.trial import Trial
from devlint.settings import UsageError

# A worker of xdist imports `conftest.py` before it gets its `workerinput`, but has its environment.
_SHARED_FOLDER = "DEVLINT_TRIAL_FOLDER"
_WHY_IDLE = "The tests that use a GPU may be deselected or skipped, or need an option of their own."


class Session:
    def __init__(self, config: pytest.Config) -> None:
        given, self._root = config.known_args_namespace, str(config.rootpath)
        if given.devlint_gpus is not None and given.devlint_gpus < 1:
            raise pytest.UsageError("--devlint-gpus must be at least 1")
        self._config, self._kind = config, given.devlint_device
        self._session: pytest.Session | None = None
        self._runs_tests = False
        self._stopped_by: str | None = None
        try:
            folders, shared = [os.getcwd(), self._root], os.environ.pop(_SHARED_FOLDER, None)
            self._trial = Trial(folders, self._kind, given.devlint_gpus, shared=shared)
            self._testing = Testing(self._trial, self._root)
            self._call_off = self._watch()
            config.add_cleanup(self._end)
            self._remark = self._trial.start()
        except UsageError as error:
            raise pytest.UsageError(f"devlint: {error}") from None
        config.pluginmanager.register(self._testing, "devlint-gpu-tests")

    def pytest_report_header(self) -> list[str]:
        remarks = [f"devlint: {self._remark}"] if self._remark else []
        return [f"devlint: pretend {self._kind} GPU", *remarks]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> None:
        """Options such as `--fixtures` never come here."""
        only_lists = (self._config.getoption(name, False) for name in ("collectonly", "setuponly"))
        self._runs_tests = not any(only_lists)

    def pytest_keyboard_interrupt(self) -> None:
        """`pytest.exit` and errors in collection come here too."""
        self._stopped_by = "it was interrupted"

    def pytest_internalerror(self) -> None:
        self._stopped_by = "pytest had an internal error"

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        for spec in specs:
            spec.env[_SHARED_FOLDER] = self._trial.folder

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        if error:
            self._stopped_by = "a worker went down"

    def _watch(self) -> Callable[[], None]:
        if self._trial.is_worker:
            return lambda: None
        capture: Any = self._config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            return watchdog.start(self._report_death)

    def _report_death(self) -> None:
        """pytest never got to show its failures, so this has the findings of tests too."""
        try:
            outcome = self._trial.outcome()
            with open(2, "w", errors="backslashreplace", closefd=False) as stderr:
                stderr.write(f"\n{rendered(outcome.findings, self._root)}")
                stderr.writelines(text for text, _ in outcome.notes())
                stderr.writelines(text for text, _ in outcome.verdict(Ending(0, KILLED), _WHY_IDLE))
        finally:
            self._trial.close()

    def _end(self) -> None:
        """As a cleanup, it comes after every hook, and pytest reads the status later still."""
        self._call_off()
        try:
            self._testing.finish()
            self._trial.stop()
            if self._session and not self._trial.is_worker:
                self._conclude(self._session, self._trial.outcome())
        finally:
            self._trial.close()

    def _conclude(self, session: pytest.Session, outcome: Outcome) -> None:
        styled, own = outcome.notes(), session.exitstatus
        stopped_by = self._stopped_by or ("too many tests failed" if session.shouldfail else None)
        is_judged = self._runs_tests or stopped_by
        if is_judged:
            styled += outcome.verdict(Ending(own, stopped_by), _WHY_IDLE)
        is_passing = own in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        if is_passing and (is_judged or outcome.findings):
            session.exitstatus = outcome.status(own)
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            if outcome.findings:
                terminal.section("devlint findings outside of tests", red=True)
                terminal.write(rendered(outcome.findings, self._root))
            terminal.write("".join(text for text, _ in styled), flush=True)
