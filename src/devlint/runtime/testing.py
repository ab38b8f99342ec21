"""The hooks behind `pytest --devlint-gpu`."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

from devlint import report
from devlint.diagnostic import Diagnostic
from devlint.runtime.trial import Trial
from devlint.settings import UsageError


class Testing:
    def __init__(self, config: pytest.Config) -> None:
        given, self._root = config.known_args_namespace, str(config.rootpath)
        if given.devlint_gpus is not None and given.devlint_gpus < 1:
            raise pytest.UsageError("--devlint-gpus must be at least 1")
        self._kind = given.devlint_device
        try:
            self._trial = Trial([os.getcwd(), self._root], self._kind, given.devlint_gpus)
            config.add_cleanup(self._trial.close)
            config.add_cleanup(self._trial.stop)
            self._remark = self._trial.start()
        except UsageError as error:
            raise pytest.UsageError(f"devlint: {error}") from None
        # What fails in an import is held against the first test of the file that was collected.
        self._waiting: dict[str, list[Diagnostic]] = {}
        self._unsupported: dict[str, None] = {}

    def pytest_report_header(self) -> list[str]:
        remarks = [f"devlint: {self._remark}"] if self._remark else []
        return [f"devlint: pretend {self._kind} GPU", *remarks]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._waiting.setdefault(report.nodeid.partition("::")[0], []).extend(self._news()[0])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        found, unsupported = self._news()
        waiting = self._waiting.setdefault(item.nodeid.partition("::")[0], [])
        if call.when == "setup" and not call.excinfo:  # A fixture's findings fail the test itself.
            found, waiting[:] = [], [*waiting, *found]
        elif call.when == "call":
            found, waiting[:] = [*waiting, *found], []
        failure = pytest.fail.Exception(self._rendered(found), pytrace=False)
        if found and not call.excinfo:  # As an error of the test's own, it can be an `xfail`.
            call.excinfo = pytest.CallInfo.from_call(lambda: _raise(failure), call.when).excinfo
        result: pytest.TestReport = (yield).get_result()
        error = call.excinfo.value if call.excinfo else None
        if found and result.skipped and not hasattr(result, "wasxfail"):
            result.outcome, result.longrepr = "failed", failure.msg
        elif found and error is not failure:
            result.sections.append(("devlint", self._rendered(found)))
        elif not found and result.failed and error and self._trial.is_to_blame(error):
            unsupported += self._news()[1]
            reason = next(iter(unsupported), "unsupported on the pretend GPU")
            path, row, _ = item.reportinfo()
            result.outcome, result.longrepr = "skipped", (str(path), (row or 0) + 1, reason)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._waiting.setdefault("", []).extend(self._news()[0])
        if any(self._waiting.values()) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if found := [each for findings in self._waiting.values() for each in findings]:
            terminalreporter.section("devlint findings outside of tests")
            terminalreporter.write(self._rendered(found))
        for each in self._unsupported:
            terminalreporter.write_line(f"devlint: {report.printable(each)}")

    def _news(self) -> tuple[list[Diagnostic], list[str]]:
        news = self._trial.news()
        self._unsupported.update(dict.fromkeys(news.unsupported))
        return news

    def _rendered(self, found: list[Diagnostic]) -> str:
        return "".join(text for text, _ in report.render("full", report.Report(found, self._root)))


def _raise(error: BaseException) -> None:
    raise error
