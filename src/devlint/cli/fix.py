"""`devlint fix`."""

from __future__ import annotations

from typing import Any

import click

from devlint import report, rules
from devlint.cli import options, output
from devlint.engine.run import Outcome
from devlint.report import count, diff, summary


@click.command()
@options.shared
@click.option("--apply", is_flag=True, help="Write the fixes instead of printing a diff.")
@click.option(
    "--unsafe-fixes/--no-unsafe-fixes",
    default=None,
    help="Include fixes that may change behaviour.",
)
@click.option(
    "--output-format", type=click.Choice(report.FORMATS), default="full", help="For what is left."
)
def fix(**given: Any) -> int:
    """Show the fixes for PATHS as a diff, or write them with --apply."""
    run, tasks = options.prepare(given)
    is_filter = options.reads_stdin(given)
    with output.progress() as run.on_progress:
        outcome = run.fix(tasks, write=given["apply"] and not is_filter)
    if not given["apply"]:
        return _show_diff(outcome)
    contents = {}
    if is_filter:
        fixed = outcome.changes[0].after if outcome.changes else given["input"]
        contents = {task.path: fixed for task in tasks}
        output.show_bytes(fixed)
    left = report.Report(outcome.left, options.project_root(), contents, output.columns())
    styled = report.render(given["output_format"], left)
    if given["output_format"] in report.FOR_PEOPLE:
        if outcome.changes:
            styled.append((f"Fixed {_amount(outcome)}.\n", "bold green"))
        if outcome.left or not outcome.changes:
            styled += summary.totals(outcome.left, after_fixing=bool(outcome.changes))
    (output.note if is_filter else output.show)(styled)
    return int(bool(outcome.left))


def _show_diff(outcome: Outcome) -> int:
    output.show(
        [p for each in outcome.changes for p in diff.render(each.path, each.before, each.after)]
    )
    unread = [each for each in outcome.left if each.code == rules.UNREADABLE]
    notes = report.render("concise", report.Report(unread, options.project_root()))
    text = (
        f"Would fix {_amount(outcome)}; add --apply to write."
        if outcome.changes
        else "Nothing to fix."
    )
    unsafe = sum(1 for each in outcome.left if each.fix and each.fix.applicability == "unsafe")
    if unsafe:
        text += f" --unsafe-fixes adds {count(unsafe, 'fix')}."
    output.note([*notes, (text + "\n", "")])
    return int(bool(outcome.changes or unread))


def _amount(outcome: Outcome) -> str:
    findings = count(sum(each.fixed for each in outcome.changes), "finding")
    return f"{findings} in {count(len({each.path for each in outcome.changes}), 'file')}"
