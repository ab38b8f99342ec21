"""`devlint run`."""

from __future__ import annotations

import gc
import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from devlint import report
from devlint.cli import output

if TYPE_CHECKING:
    from devlint.runtime.outcome import Ending
    from devlint.runtime.trial import Trial

INTERRUPTED = -(2**32)  # No program exits with this.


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
    "--max-steps",
    type=click.IntRange(1),
    metavar="N",
    help="End the run after N optimizer steps.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="S",
    help="End the run after S seconds.",
)
@click.option(
    "--output-format", type=click.Choice(report.FORMATS), default="full", show_default=True
)
@click.option("-o", "--output-file", metavar="FILE", help="Write the report to FILE.")
@click.option("-m", "is_module", is_flag=True, help="Run SCRIPT as a module, as `python -m` does.")
@click.argument("script")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def run(**given: Any) -> int:
    """Execute SCRIPT on a pretend GPU, and report what would fail on a real one. Experimental.

    SCRIPT may also be a notebook, or a command such as `torchrun`.
    """
    from devlint.cli.run_report import Reporter
    from devlint.runtime import program
    from devlint.runtime.bounds import Bounds
    from devlint.runtime.outcome import Ending
    from devlint.runtime.trial import Trial

    target = program.find(given["script"], given["args"], given["is_module"])
    if given["output_file"]:
        output.show([], given["output_file"])  # A bad path shows now, and not after an hour.
    trial = Trial([os.getcwd(), target.folder], given["device"], given["gpus"], given["max_steps"])
    reporter = Reporter(trial, given["device"], given["output_format"], given["output_file"])
    try:
        if remark := trial.start():
            output.note([("warning", "bold yellow"), (f": {report.printable(remark)}\n", "")])
        target.prepare()
    except BaseException:
        reporter.call_off()
        trial.close()
        raise
    bounds = Bounds(trial, given["max_steps"], given["timeout"])
    ending = Ending(0)
    reporter.take_over_exits()
    bounds.start(force=lambda: reporter.leave(bounds.ending() or ending))
    gc.enable()
    error = target.run()
    bounds.note_end(has_failed=isinstance(error, Exception))
    ending = bounds.ending() or _ending(error, trial)
    try:
        program.wind_down()
    except KeyboardInterrupt as interrupt:
        ending = replace(ending, stopped_by=ending.stopped_by or program.stopped_by(interrupt))
    if not (ending.stopped_by or ending.status):  # A thread or a child may have run on.
        ending = bounds.ending() or ending
    return reporter.conclude(ending) if reporter.is_ours else ending.status


def _ending(error: BaseException | None, trial: Trial) -> Ending:
    from devlint.runtime import program
    from devlint.runtime.outcome import Ending

    unsupported = Ending(2, "something is unsupported")
    if error is not None and trial.is_to_blame(error):
        return unsupported
    status = program.exit_status(error)
    if status and trial.has_failed_unsupported():
        return unsupported
    status = INTERRUPTED if isinstance(error, KeyboardInterrupt) else status
    return Ending(status, program.stopped_by(error), has_crashed=isinstance(error, Exception))
