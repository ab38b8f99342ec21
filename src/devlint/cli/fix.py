"""`devlint fix`."""

from __future__ import annotations

from typing import Any

import click

from devlint import report
from devlint.cli import options, outcomes, output


@click.command()
@options.shared
@click.option("--apply", is_flag=True, help="Write the fixes instead of printing a diff.")
@click.option(
    "--output-format", type=click.Choice(report.FORMATS), default="full", help="For what is left."
)
def fix(**given: Any) -> int:
    """Show the fixes for PATHS as a diff, or write them with --apply."""
    run, tasks = options.prepare(given)
    outcomes.show_warnings(given, run, tasks)
    is_filter = options.reads_stdin(given)
    with outcomes.telling_of_changes(run), output.progress(given["quiet"]) as run.on_progress:
        outcome = run.fix(tasks, write=given["apply"] and not is_filter)
    if not given["apply"]:
        outcomes.show_diff(given, outcome, "add --apply to write")
        return int(bool(outcome.changes or outcomes.unread(outcome)))
    outcomes.show_findings(given, tasks, outcome, is_filter)
    return int(outcomes.fails(run, outcome.left))
