"""`devlint run`."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any

import click

from devlint import report
from devlint.cli import options, output
from devlint.report import summary

if TYPE_CHECKING:
    from devlint.runtime.outcome import Outcome
    from devlint.runtime.trial import Trial

INTERRUPTED = -(2**32)  # No program exits with this.
_CRASHED = (
    "The program failed. If `python` runs it, the cause is in code that only runs with a GPU, "
    "or in the simulation.\n"
)
_WHY_IDLE = (
    "The program may need a flag of its own, such as `--device {device}` after the script's name, "
    "or do its work in a child process started with `subprocess`, which isn't simulated."
)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--device",
    type=click.Choice(["cuda", "mps"]),
    default="cuda",
    show_default=True,
    help="The kind of GPU.",
)
@click.option("--gpus", type=click.IntRange(1), metavar="N", help="How many GPUs the machine has.")
@click.option(
    "--output-format", type=click.Choice(report.FORMATS), default="full", show_default=True
)
@click.option("-o", "--output-file", metavar="FILE", help="Write the report to FILE.")
@click.option("-m", "is_module", is_flag=True, help="Run SCRIPT as a module, as `python -m` does.")
@click.argument("script")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def run(**given: Any) -> int:
    """Execute SCRIPT on a pretend GPU, and report what would fail on a real one. Experimental."""
    from devlint.runtime import program, watchdog
    from devlint.runtime.outcome import KILLED
    from devlint.runtime.trial import Trial

    target = program.Program(given["script"], given["args"], given["is_module"])
    if given["output_file"]:
        output.show([], given["output_file"])  # A bad path shows now, and not after an hour.
    trial = Trial([os.getcwd(), target.folder], given["device"], given["gpus"])
    ending = _Ending(given, trial)
    ending.call_off = watchdog.start(lambda: ending.conclude(0, KILLED))
    try:
        if remark := trial.start():
            _warn(remark)
        target.prepare()
    except BaseException:
        ending.call_off()
        trial.close()
        raise
    ending.take_over_exit()
    gc.enable()
    error = target.run()
    is_unsupported = error is not None and trial.is_to_blame(error)
    status = 2 if is_unsupported else program.exit_status(error)
    ending.has_crashed = isinstance(error, Exception) and not is_unsupported
    status = INTERRUPTED if isinstance(error, KeyboardInterrupt) else status
    stopped_by = "something is unsupported" if is_unsupported else program.stopped_by(error)
    try:
        program.wind_down()
    except KeyboardInterrupt as interrupt:
        stopped_by = stopped_by or program.stopped_by(interrupt)
    return ending.conclude(status, stopped_by) if ending.is_ours else status


class _Ending:
    """The report is made in the state that the process had before the program ran."""

    def __init__(self, given: dict[str, Any], trial: Trial) -> None:
        self._given, self._trial = given, trial
        self._folder, self._path, self._process = os.getcwd(), sys.path[:], os.getpid()
        self.call_off: Callable[[], None] = lambda: None
        self.has_crashed = False

    @property
    def is_ours(self) -> bool:
        """The program may have forked."""
        return os.getpid() == self._process

    def take_over_exit(self) -> None:
        leave = os._exit

        def conclude_and_leave(status: int) -> Any:
            try:
                if self.is_ours:
                    status = self.conclude(status, f"the program called `os._exit({status})`")
            finally:
                leave(status)

        os._exit = conclude_and_leave

    def conclude(self, status: int, stopped_by: str | None) -> int:
        self.call_off()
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
                outcome = self._trial.outcome()
                self._report(outcome, stopped_by)
                return outcome.status(status)
        finally:
            self._trial.close()

    def _report(self, outcome: Outcome, stopped_by: str | None) -> None:
        """Text for people stays out of the program's own output."""
        found = outcome.findings
        output_format, file = self._given["output_format"], self._given["output_file"]
        shown = report.Report(found, options.project_root(), columns=output.columns(file))
        styled = report.render(output_format, shown)
        closing = outcome.notes()
        if self.has_crashed and not found:
            closing.append((_CRASHED, ""))
        closing += outcome.verdict(stopped_by, _WHY_IDLE.format(device=self._given["device"]))
        for_people = output_format in report.FOR_PEOPLE
        if for_people and found:
            styled += summary.totals(found, after_fixing=False, is_unsafe=False, has_targets=True)
        try:
            if for_people and not file:
                output.note(styled)
            else:
                output.show(styled + closing if for_people else styled, file)
        finally:
            output.note(closing)


def _warn(text: str) -> None:
    output.note([("warning", "bold yellow"), (f": {report.printable(text)}\n", "")])
