"""The hooks behind `pytest --devlint-gpu` that hold each finding against a test."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator
from typing import Any

import pytest

from devlint import report
from devlint.diagnostic import Diagnostic
from devlint.runtime.outcome import described_gap
from devlint.runtime.trial import Trial
from devlint.simulation.records import Failure


class Testing:
    """What no test takes the blame for is set aside, for the end of the session."""

    def __init__(self, trial: Trial, root: str) -> None:
        self._trial, self._root = trial, root
        self._own: list[Failure] = []  # Of the running test, or of its own fixtures.
        # Those of imports and shared fixtures wait, by file, for the next test that is called.
        self._inherited: defaultdict[str, list[Failure]] = defaultdict(list)
        self._file = ""
        self._gaps: list[Failure] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if self._trial.is_worker:  # Each worker imports every file, whichever tests it runs.
            self._trial.set_aside(self._take())
        else:
            self._inherited[_file_of(report.nodeid)] += self._take()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._file = _file_of(nodeid)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        self._own += self._take()
        yield
        if fixturedef.scope != "function":
            self._inherited[self._file] += self._take()

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef.scope == "function":
            self._own += self._take()
        else:  # The test that happens to come last isn't to blame.
            self._trial.set_aside(self._take())

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        self._own += self._take()
        if call.when == "setup" and not call.excinfo:  # A fixture's findings fail the test itself.
            yield
            return
        inherited = self._inherited.pop(self._file, []) if call.when == "call" else []
        found, self._own = self._trial.findings([*inherited, *self._own]), []
        failure = pytest.fail.Exception(rendered(found, self._root), pytrace=False)
        if found and not call.excinfo:  # As an error of the test's own, it can be an `xfail`.
            call.excinfo = pytest.CallInfo.from_call(lambda: _raise(failure), call.when).excinfo
        result: pytest.TestReport = (yield).get_result()
        error = call.excinfo.value if call.excinfo else None
        if hasattr(result, "wasxfail"):  # The mark excuses this test alone.
            self._trial.set_aside(inherited)
        if found and result.skipped and not hasattr(result, "wasxfail"):
            result.outcome, result.longrepr = "failed", failure.msg
        elif found and error is not failure:
            result.sections.append(("devlint", rendered(found, self._root)))
        elif not found and result.failed and error and self._trial.is_to_blame(error):
            self._own += self._take()
            reason = next(map(described_gap, self._gaps), "unsupported on the pretend GPU")
            path, row, _ = item.reportinfo()
            result.outcome, result.longrepr = "skipped", (str(path), (row or 0) + 1, reason)
        self._gaps = []

    def pytest_collection_finish(self) -> None:
        self._trial.set_aside(self._take())
        self._gaps = []

    def finish(self) -> None:
        for failures in (*self._inherited.values(), self._own, self._take()):
            self._trial.set_aside(failures)

    def _take(self) -> list[Failure]:
        """The new failures, less the notes on what is unsupported."""
        failures = self._trial.take()
        gaps = [each for each in failures if each.is_unsupported]
        self._gaps += gaps
        self._trial.set_aside(gaps)
        return [each for each in failures if not each.is_unsupported]


def rendered(found: list[Diagnostic], root: str) -> str:
    return "".join(text for text, _ in report.render("full", report.Report(found, root)))


def _file_of(nodeid: str) -> str:
    return nodeid.partition("::")[0]


def _raise(error: BaseException) -> None:
    raise error
