"""`devlint check`."""

from __future__ import annotations

from typing import Any

import click

from devlint import report
from devlint.cli import options, outcomes, output, watch
from devlint.engine.baseline import Baseline
from devlint.engine.results import Result, Task
from devlint.engine.run import Outcome, Run
from devlint.report import count, printable, short_path
from devlint.settings import UsageError

_CONFLICTS = {
    "add_noqa": ("fix", "diff", "watch", "statistics", "show_files", "write_baseline"),
    "show_files": ("watch", "statistics", "write_baseline"),
    "write_baseline": ("fix", "diff", "watch"),
    "statistics": ("diff",),
    "show_excused": ("fix", "diff", "add_noqa", "statistics", "write_baseline"),
}


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--add-noqa` has a value only after `=`, where click would take the next path for one."""
        return super().parse_args(ctx, [each + "=" * (each == "--add-noqa") for each in args])


@click.command(cls=_Command)
@options.shared
@click.option("--fix/--no-fix", help="Apply the fixes, and report what is left.")
@click.option("--diff", is_flag=True, help="Print the fixes as a diff, and write nothing.")
@click.option(
    "--add-noqa",
    metavar="[=REASON]",
    help="Add a `# noqa` comment for each finding, with the reason after its codes.",
)
@click.option("-w", "--watch", is_flag=True, help="Run again whenever a file changes.")
@click.option("--show-files", is_flag=True, help="List the files that would be checked.")
@click.option(
    "--output-format", type=click.Choice(report.FORMATS), default="full", show_default=True
)
@click.option("-o", "--output-file", metavar="FILE", help="Write the report to FILE.")
@click.option("--statistics", is_flag=True, help="Count the findings by rule.")
@click.option(
    "--show-excused", is_flag=True, help="Also list what was dropped, and which excuse dropped it."
)
@click.option("--write-baseline", metavar="FILE", help="Record today's findings in FILE.")
@click.option("-e", "--exit-zero", is_flag=True, help="Exit with 0 even if there are findings.")
def check(**given: Any) -> int:
    """Report device bugs in PATHS: files, folders, or `-` for standard input."""
    _validate(given)
    if given["watch"]:
        watch.forever(given, lambda run, tasks: _once(given, run, tasks)[0])
    has_failed = _once(given, *options.prepare(given))[1]
    return int(has_failed and not given["exit_zero"])


def _validate(given: dict[str, Any]) -> None:
    for name, others in _CONFLICTS.items():
        options.refuse_together(given, name, *others)
    for name in ("statistics", "show_excused"):
        if given[name] and given["output_format"] not in (*report.FOR_PEOPLE, "json"):
            raise UsageError(f"--{name.replace('_', '-')} has no {given['output_format']} format")
    if given["watch"] and options.reads_stdin(given):
        raise UsageError("--watch can't be used with standard input")
    reason = (given["add_noqa"] or "").rstrip(" ")
    if not reason.isprintable() or reason.endswith("\\"):  # That would continue a magic's line.
        raise UsageError("the reason for --add-noqa must be one line, with no backslash at its end")


def _once(given: dict[str, Any], run: Run, tasks: list[Task]) -> tuple[Outcome, bool]:
    """What the run did, and whether that counts as a failure."""
    outcomes.show_warnings(given, run, tasks)
    if given["show_files"]:
        output.show([(f"{printable(task.path)}\n", "") for task in tasks], given["output_file"])
        return Outcome([]), False
    target, is_stdin = given["write_baseline"], options.reads_stdin(given)
    baseline = Baseline(target, must_exist=False) if target else None
    with outcomes.telling_of_changes(run), output.progress(given["quiet"]) as run.on_progress:
        if given["add_noqa"] is not None:
            outcome = run.suppress(tasks, write=not is_stdin, reason=given["add_noqa"])
        elif given["fix"] or given["diff"]:
            outcome = run.fix(tasks, write=not (is_stdin or given["diff"]))
        else:
            outcome = Outcome(run.check(tasks))
    if given["add_noqa"] is not None:
        return outcome, _show_comments(given, outcome)
    if given["diff"]:
        outcomes.show_diff(given, outcome, "use --fix in place of --diff to write")
        return outcome, bool(outcome.changes)
    if baseline:
        recorded = count(baseline.record(tasks, outcome.results, options.scope(given)), "finding")
        outcomes.say(given, f"Recorded {recorded} in {target}.")
        outcome = Outcome([Result("", outcomes.unread(outcome))])
    outcomes.show_findings(given, tasks, outcome, is_filter=given["fix"] and is_stdin)
    for path, number in run.unmatched(tasks, outcome.results, options.scope(given)).items():
        outcomes.say(given, _about_unmatched(path, number))
    return outcome, outcomes.fails(run, outcome.left)


def _show_comments(given: dict[str, Any], outcome: Outcome) -> bool:
    """Whether a finding is left without one. As in ruff, an unreadable file is no failure here."""
    if options.reads_stdin(given):
        outcomes.show_source(given, outcome)
    output.note(outcomes.concise(outcome.left))
    added = count(sum(each.fixed for each in outcome.changes), "noqa directive")
    outcomes.say(given, f"Added {added}.")
    return outcome.left != outcomes.unread(outcome)


def _about_unmatched(path: str, number: int) -> str:
    entries, them = (
        ("entry no longer matches", "it") if number == 1 else ("entries no longer match", "them")
    )
    return (
        f"{number} baseline {entries} anything. To drop {them}, check the same paths with "
        f"`--write-baseline {short_path(path)}`, which also accepts any new findings."
    )
