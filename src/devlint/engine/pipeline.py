"""One file from text to findings: IR, summaries, verdicts, rules, suppression."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from devlint import rules
from devlint.diagnostic import TARGETS, Diagnostic, Fix, Related
from devlint.engine import fingerprints, suppression
from devlint.engine.files import ProjectFiles
from devlint.engine.results import internal_error, unreadable
from devlint.facts import Excused, Verdict
from devlint.flow.solver import Solver
from devlint.porting import plan
from devlint.project import loading
from devlint.project.imports import Project
from devlint.project.roles import Extensions
from devlint.settings import Options
from devlint.source.document import Document
from devlint.source.limits import with_deep_stack
from devlint.source.logical_lines import LogicalLines
from devlint.source.opening import open_document
from devlint.source.text import SourceError
from devlint.source.units import Units
from devlint.verdicts import checks, grading
from devlint.verdicts.tracing.trace import Trace


class Checker:
    """Checks files one after another, sharing what it has worked out about their imports."""

    def __init__(self, cache_folder: str | None = None) -> None:
        self.files = ProjectFiles(cache_folder)
        self._projects: dict[Extensions, Project] = {}

    def check(self, path: str, text: str, options: Options) -> list[Diagnostic]:
        """Afterwards, `files.answers()` gives what the findings depend on."""
        self.files.used = 0
        try:
            return with_deep_stack(lambda: self._check(path, text, options))
        except SourceError as error:
            return [unreadable(path, error)]
        except Exception as error:
            if os.environ.get("DEVLINT_DEBUG"):
                raise
            self._projects.clear()
            return [internal_error(path, f"{type(error).__name__}: {error}")]

    def is_exported(self, path: str, name: str) -> bool:
        """Whether another file of the project may get a name through this one."""
        project = Project(self.files)
        module = project.load(path) if path.endswith(".py") else None
        others = loading.takers(project, module, name) if module else ()
        is_taken = any(loading.may_take(each, name) for each in others)
        project.keep_only([])  # This breaks its cycles.
        return is_taken

    def _check(self, path: str, text: str, options: Options) -> list[Diagnostic]:
        document = open_document(path, text)
        if suppression.skips_file(document):
            return []
        with self.traced(path, document, options) as trace:
            verdicts = verdicts_of(trace, options)
            excused = [*grading.excused(trace)] if options.show_excused else []
        found = self.findings(path, document, options, verdicts)
        dropped = (each for each in excused if each.silences and each.code in options.codes)
        found = [located(each, document) for each in (*found, *map(listed, dropped))]
        found += [replace(unreadable(path, error), cell=cell) for cell, error in document.problems]
        return sorted(found, key=lambda each: (each.cell or 0, each.location, each.code))

    def findings(
        self, path: str, document: Document, options: Options, verdicts: dict[str, list[Verdict]]
    ) -> list[Diagnostic]:
        """What the rules make of the verdicts, apart from what comments hide."""
        found: list[Diagnostic] = []
        if any(verdicts.values()) or rules.UNUSED_SUPPRESSION in options.codes:
            from devlint.rules.running import findings  # It imports LibCST.

            units = Units(path, document, self.files.syntax_tree(path))
            statements = LogicalLines(document.lines)
            comments = suppression.Comments(statements)
            found = findings(verdicts, units, options.codes, comments.hides)
            found = comments.apply(found, path, options.codes)
            found = fingerprints.add(
                [_graded(each, statements) for each in found], units, statements
            )
        return found

    @contextmanager
    def traced(self, path: str, document: Document, options: Options) -> Iterator[Trace]:
        extensions = Extensions(options.module_bases, options.device_methods)
        code, is_saved = self.files.open(path, document)
        project = Project(self.files)
        if is_saved:
            project = self._projects.setdefault(extensions, project)
        module = project.add(path, code)
        trace = Trace(project, Solver(self.files, extensions), module, options.targets)
        yield trace
        trace.memo.clear()  # It has cycles, and the garbage collector is off.
        if is_saved:
            project.release(path)
        else:  # What was worked out from this text must not outlive it.
            project.keep_only([])


def verdicts_of(trace: Trace, options: Options) -> dict[str, list[Verdict]]:
    verdicts = checks.run(trace)
    is_porting = rules.PORTING in options.codes and "mps" in (options.targets or TARGETS)
    loads = {each.at for each in verdicts[rules.UNMAPPED] if rules.UNMAPPED in options.codes}
    for code, verdict in plan.verdicts(trace, is_porting):
        verdicts[code] += [verdict] * (verdict.at not in loads)  # One cause gets one finding.
    return verdicts


def listed(excused: Excused) -> Diagnostic:
    """An excuse in the shape of a finding, so that every report can show it."""
    code, at = excused.code, excused.at
    places = {excused.shown_at: "this shows it"}
    if excused.failure:
        places.setdefault(excused.failure, "it would raise here")
    steps = tuple(Related(*place, text) for place, text in places.items() if place != at)
    message, name = f"{excused.name}: {excused.sentence}", rules.catalogue()[code]
    found = Diagnostic(code, name, "excused", message, *at, steps)
    return replace(found, fails_on=excused.fails_on, excuse=excused.name)


def _graded(found: Diagnostic, statements: LogicalLines) -> Diagnostic:
    """As in ruff, a fix that deletes a comment is unsafe."""
    fix = found.fix
    if fix is None or fix.applicability == "unsafe":
        return found
    rows = (row for edit in fix.edits for row in range(edit.location.row, edit.end_location.row))
    if statements.comments.keys().isdisjoint(rows):
        return found
    return replace(found, fix=Fix("unsafe", f"{fix.message}; it deletes a comment", fix.edits))


def located(found: Diagnostic, document: Document) -> Diagnostic:
    """Express positions within their notebook cells."""
    related = placed(found.related, document, found.filename)
    fix = found.fix and replace(found.fix, edits=tuple(map(document.in_cell, found.fix.edits)))
    if found.fix and not all(map(document.allows, found.fix.edits)):
        fix, found = None, replace(found, advice=found.fix.message)
    return replace(found, related=related, fix=fix, **_in_cell(found, document))


def placed(steps: Iterable[Related], document: Document, path: str) -> tuple[Related, ...]:
    """The same for the steps that are in this document."""
    return tuple(replace(s, **_in_cell(s, document)) if s.filename == path else s for s in steps)


def _in_cell(place: Diagnostic | Related, document: Document) -> dict[str, Any]:
    (cell, start), (_, end) = map(document.locate, (place.location, place.end_location))
    return {"cell": cell, "location": start, "end_location": end}
