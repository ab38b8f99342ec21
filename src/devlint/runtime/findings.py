"""Makes ordinary findings of a simulation's failures."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Sequence
from dataclasses import replace

from devlint import rules
from devlint.diagnostic import Diagnostic, Location, Related, Target
from devlint.engine import fingerprints, suppression
from devlint.engine.run import Run
from devlint.settings import Resolver
from devlint.simulation import sites
from devlint.simulation.records import Failure, Step
from devlint.source.document import Document
from devlint.source.logical_lines import LogicalLines
from devlint.source.units import Units


class Findings:
    def __init__(self, resolver: Resolver, machine: Target) -> None:
        self._run, self._machine = Run(resolver), machine
        self._fixable: dict[str, list[Diagnostic]] = {}

    def of(self, failures: Sequence[Failure]) -> list[Diagnostic]:
        """One for each line that fails, unless a comment or a setting hides it."""
        by_file: dict[str, dict[int, Failure]] = {}
        for failure in failures:
            for line, _ in failure.steps[:1]:
                by_file.setdefault(line.filename, {}).setdefault(line.row, failure)
        return [
            self._with_static_fix(replace(finding, fails_on=(self._machine,)))
            for path, by_row in sorted(by_file.items())
            if rules.RUN_TIME in self._run.resolver.for_file(path).options_for(path).codes
            for finding in _unhidden(path, [_finding(by_row[row]) for row in sorted(by_row)])
        ]

    def _with_static_fix(self, found: Diagnostic) -> Diagnostic:
        for path in dict.fromkeys(path for path, _ in _rows(found)):
            for other in self._fixable_in(path):
                if other.fix and _explains(other, found):
                    is_safe = other.fix.applicability == "safe"
                    kind = "a safe" if is_safe else "an unsafe"
                    message = f"{found.message}; {other.code} has {kind} fix for this line"
                    command = "devlint fix --apply" + " --unsafe-fixes" * (not is_safe)
                    advice = f"{found.advice}; `{command}` applies the fix of {other.code}"
                    return replace(found, message=message, advice=advice)
        return found

    def _fixable_in(self, path: str) -> list[Diagnostic]:
        if path not in self._fixable:
            is_own = sites.owners[path] is sites.Owner.PROJECT
            results = self._run.check([self._run.task(path)] if is_own else [])
            self._fixable[path] = [d for each in results for d in each.diagnostics if d.fix]
        return self._fixable[path]


def _explains(static: Diagnostic, found: Diagnostic) -> bool:
    """It is traced to the line that fails, or else it is about the very expression."""
    if static.related:
        return _rows(static)[0] in _rows(found) and _rows(found)[0] in _rows(static)
    return (static.filename, static.end_location) == (found.filename, found.end_location)


def _rows(found: Diagnostic) -> list[tuple[str, int]]:
    places: list[Diagnostic | Related] = [found, *found.related]
    return [(each.filename, each.location.row) for each in places]


def _finding(failure: Failure) -> Diagnostic:
    at, *related = map(_located, failure.steps)
    return Diagnostic(
        rules.RUN_TIME,
        rules.catalogue()[rules.RUN_TIME],
        "error",
        failure.message,
        at.filename,
        at.location,
        at.end_location,
        tuple(related),
        label=at.message,
        advice=failure.advice,
    )


def _located(step: Step) -> Related:
    line = step.line
    first, last = (linecache.getline(line.filename, row) for row in (line.row, line.end_row))

    def column(text: str, offset: int | None, otherwise: int) -> int:
        return 1 + (
            otherwise if offset is None else len(text.encode()[:offset].decode(errors="replace"))
        )

    start = Location(line.row, column(first, line.column, len(first) - len(first.lstrip())))
    end = Location(line.end_row, column(last, line.end_column, len(last.rstrip())))
    return Related(line.filename, start, end, step.label)


def _unhidden(path: str, found: list[Diagnostic]) -> list[Diagnostic]:
    document = Document("".join(linecache.getlines(path)))
    try:
        tree = ast.parse(document.text)
    except (SyntaxError, ValueError):  # It has been edited since it ran.
        return found
    if suppression.skips_file(document):
        return []
    if found[-1].location.row >= len(document.lines):
        return found
    statements = LogicalLines(document.lines)
    kept = suppression.Comments(statements).apply(found, path, ())
    return fingerprints.add(kept, Units(path, document, tree), statements)
