"""Shows what a run found or changed. `check` and `fix` both end here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from devlint import report, rules
from devlint.cli import options, output
from devlint.diagnostic import Diagnostic
from devlint.engine.results import Task
from devlint.engine.run import Outcome, Run
from devlint.report import Styled, count, diff, summary


def fails(run: Run, found: Sequence[Diagnostic]) -> bool:
    return any(
        each.severity in ("error", run.resolver.for_file(each.filename).fail_on) for each in found
    )


def say(given: dict[str, Any], text: str, is_warning: bool = False) -> None:
    """A remark on standard error."""
    if not given["quiet"]:
        lead = [("warning", "bold yellow"), (": ", "")] * is_warning
        output.note([*lead, (f"{report.printable(text)}\n", "")])


def show_warnings(given: dict[str, Any], run: Run, tasks: Sequence[Task]) -> None:
    if not (run.cache_folder or given["no_cache"]):
        text = "the cache is off, as its path has a link; name a real folder with --cache-dir"
        say(given, text, is_warning=True)
    if not tasks:
        text = "no Python files found, apart from any that are excluded or that git ignores"
        say(given, text, is_warning=True)


def show_findings(
    given: dict[str, Any], tasks: Sequence[Task], outcome: Outcome, is_filter: bool = False
) -> None:
    """With `is_filter`, the source goes to standard output, and so the report can't."""
    found, output_format, file = outcome.left, given["output_format"], given.get("output_file")
    for_people = output_format in report.FOR_PEOPLE
    contents = {task.path: task.data for task in tasks if task.data is not None}
    if is_filter:
        contents = dict.fromkeys(contents, show_source(given, outcome))
    if given.get("statistics"):
        styled = summary.statistics(found, as_json=not for_people)
    else:
        shown = report.Report(found, options.project_root(), contents, output.columns(file))
        styled = report.render(output_format, shown)
    if for_people and tasks and not given["quiet"]:
        if outcome.changes:
            styled.append((f"Fixed {_amount(outcome)}.\n", "bold green"))
        if found or not (outcome.changes or given.get("write_baseline")):
            is_unsafe = any(each.unsafe for each in tasks)
            has_targets = all(each.options.targets for each in tasks)
            styled += summary.totals(found, bool(outcome.changes), is_unsafe, has_targets)
    if is_filter and not file:
        output.note(styled)
    else:
        output.show(styled, file)


def show_source(given: dict[str, Any], outcome: Outcome) -> bytes:
    """Hands standard input on, with its changes."""
    source: bytes = outcome.changes[0].after if outcome.changes else given["input"]
    output.show_bytes(source)
    return source


def show_diff(given: dict[str, Any], outcome: Outcome, how_to_write: str) -> None:
    changes = outcome.changes
    diffs = (diff.render(each.path, each.before, each.after, each.is_new) for each in changes)
    output.show([piece for each in diffs for piece in each], given.get("output_file"))
    output.note(concise(unread(outcome)))
    text = f"Would fix {_amount(outcome)}; {how_to_write}." if changes else "Nothing to fix."
    unsafe = sum(1 for each in outcome.left if each.fix and each.fix.applicability == "unsafe")
    say(given, text + f" --unsafe-fixes adds {count(unsafe, 'fix', 'fixes')}." * bool(unsafe))


def unread(outcome: Outcome) -> list[Diagnostic]:
    return [each for each in outcome.left if each.code == rules.UNREADABLE]


def concise(found: Sequence[Diagnostic]) -> Styled:
    return report.render("concise", report.Report(found, options.project_root()))


def _amount(outcome: Outcome) -> str:
    findings = count(sum(each.fixed for each in outcome.changes), "finding")
    new = [report.short_path(each.path) for each in outcome.changes if each.is_new]
    files = count(len(outcome.changes) - len(new), "file")
    added = f", with a new {report.printable(' and '.join(new))}" * bool(new)
    return f"{findings} in {files}{added}"


@contextmanager
def telling_of_changes(run: Run) -> Iterator[None]:
    """Says what an interrupted run has done to the user's files."""
    try:
        yield
    except KeyboardInterrupt:
        if run.written:
            files = count(len(run.written), "file")
            output.show_error(f"interrupted after changing {files}; run the same command to finish")
        raise
