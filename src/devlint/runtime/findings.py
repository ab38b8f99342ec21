"""Makes ordinary findings of a simulation's failures."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from devlint import rules
from devlint.diagnostic import Diagnostic, Location, Related, Target
from devlint.engine import fingerprints, suppression
from devlint.engine.run import Run
from devlint.settings import Resolver
from devlint.simulation import sites
from devlint.simulation.records import Failure, Step
from devlint.source import disk
from devlint.source.document import Document
from devlint.source.logical_lines import LogicalLines
from devlint.source.opening import encoding_for, open_document
from devlint.source.text import SourceError, decode
from devlint.source.units import Units

_Row = tuple[str, int, int]  # A path, a notebook's cell or 0, and a row.


class Findings:
    def __init__(self, resolver: Resolver, machine: Target) -> None:
        self._run, self._machine = Run(resolver), machine
        self._document = cache(_document)
        self._fixable: dict[str, list[Diagnostic]] = {}

    def of(self, failures: Sequence[Failure]) -> list[Diagnostic]:
        """One for each line that fails, unless a comment or a setting hides it."""
        by_file: dict[str, dict[_Row, Diagnostic]] = {}
        for found in (self._finding(each) for each in failures if each.steps):
            by_file.setdefault(found.filename, {}).setdefault(_rows(found)[0], found)
        return [
            self._with_static_fix(finding)
            for path, by_row in sorted(by_file.items())
            if rules.RUN_TIME in self._run.resolver.for_file(path).options_for(path).codes
            for finding in _unhidden(self._document(path), [by_row[row] for row in sorted(by_row)])
        ]

    def _finding(self, failure: Failure) -> Diagnostic:
        at, *related = map(self._located, failure.steps)
        return Diagnostic(
            rules.RUN_TIME,
            rules.catalogue()[rules.RUN_TIME],
            "error",
            failure.message,
            at.filename,
            at.location,
            at.end_location,
            tuple(related),
            cell=at.cell,
            fails_on=(self._machine,),
            label=at.message,
            advice=failure.advice,
        )

    def _located(self, step: Step) -> Related:
        line = step.line
        path, cell = sites.path_and_cell(line.filename)
        rows = dict(enumerate(self._document(path).cells.get(cell, []), 1))
        first, last = rows.get(line.row, ""), rows.get(line.end_row, "")
        if cell and first.lstrip().startswith("%"):  # The columns are those of the magic's code.
            line = line._replace(column=None, end_column=None)
        start = Location(line.row, _column(first, line.column, len(first) - len(first.lstrip())))
        end = Location(line.end_row, _column(last, line.end_column, len(last.rstrip())))
        return Related(path, start, end, step.label, cell)

    def _with_static_fix(self, found: Diagnostic) -> Diagnostic:
        for path in dict.fromkeys(path for path, *_ in _rows(found)):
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
    return _rows(static)[0] == _rows(found)[0] and static.end_location == found.end_location


def _rows(found: Diagnostic) -> list[_Row]:
    places: list[Diagnostic | Related] = [found, *found.related]
    return [(each.filename, each.cell or 0, each.location.row) for each in places]


def _document(path: str) -> Document:
    try:
        data = disk.read(path)
        return open_document(path, decode(data, encoding_for(path, data)))
    except SourceError:  # It has gone since it ran.
        return Document("")


def _column(text: str, offset: int | None, otherwise: int) -> int:
    before = otherwise if offset is None else len(text.encode()[:offset].decode(errors="replace"))
    return before + 1


def _unhidden(document: Document, found: list[Diagnostic]) -> list[Diagnostic]:
    """A file that has been edited since it ran hides nothing."""
    if any(each.location.row > len(document.cells.get(each.cell, [])) for each in found):
        return found
    try:
        tree = ast.parse("\n".join(document.lines))
    except (SyntaxError, ValueError):
        return found
    if suppression.skips_file(document):
        return []
    path, statements = found[0].filename, LogicalLines(document.lines)
    rows = {document.row_of(each.cell, each.location.row): each for each in found}
    in_file = [replace(each, location=Location(row, 1)) for row, each in rows.items()]
    kept = suppression.Comments(statements).apply(in_file, path, ())
    return [
        replace(rows[each.location.row], fingerprint=each.fingerprint)
        for each in fingerprints.add(kept, Units(path, document, tree), statements)
    ]
