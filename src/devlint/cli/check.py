"""`devlint check`."""

from __future__ import annotations

from typing import Any

import click

from devlint import report, rules
from devlint.cli import options, output
from devlint.engine.baseline import Baseline
from devlint.report import summary
from devlint.settings import UsageError


@click.command()
@options.shared
@click.option(
    "--output-format", type=click.Choice(report.FORMATS), default="full", show_default=True
)
@click.option("-o", "--output-file", metavar="FILE", help="Write the report to FILE.")
@click.option("--statistics", is_flag=True, help="Count the findings by rule.")
@click.option("--write-baseline", metavar="FILE", help="Record today's findings in FILE.")
@click.option("-e", "--exit-zero", is_flag=True, help="Exit with 0 even if there are findings.")
def check(**given: Any) -> int:
    """Report device bugs in PATHS: files, folders, or `-` for standard input."""
    output_format, target = given["output_format"], given["write_baseline"]
    for_people = output_format in report.FOR_PEOPLE
    if given["statistics"] and not for_people and output_format != "json":
        raise UsageError(f"--statistics has no {output_format} format")
    baseline = Baseline(target, must_exist=False) if target else None
    run, tasks = options.prepare(given)
    with output.progress() as run.on_progress:
        results = run.check(tasks)
    found = [each for result in results for each in result.diagnostics]
    if baseline:
        recorded = report.count(baseline.record(tasks, results, given["paths"] or ["."]), "finding")
        output.note([(f"Recorded {recorded} in {report.printable(target)}.\n", "")])
        found = [each for each in found if each.code == rules.UNREADABLE]
    if given["statistics"]:
        styled = summary.statistics(found, as_json=not for_people)
    else:
        contents = {task.path: task.data for task in tasks if task.data is not None}
        root, columns = options.project_root(), output.columns(given["output_file"])
        styled = report.render(output_format, report.Report(found, root, contents, columns))
    if for_people and (found or not baseline):
        styled += summary.totals(found)
    output.show(styled, given["output_file"])
    return int(bool(found) and not given["exit_zero"])
