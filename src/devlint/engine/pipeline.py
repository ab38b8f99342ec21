"""One file from text to findings: outline, flow analysis, rules, suppression."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import libcst as cst

from devlint import rules
from devlint.diagnostic import Diagnostic, Fix, Location
from devlint.engine import fingerprints, suppression
from devlint.engine.results import internal_error, unreadable
from devlint.flow.facts import Facts
from devlint.flow.files import Files
from devlint.flow.frame import Phase
from devlint.flow.functions import Function
from devlint.flow.project import Extensions, Project
from devlint.flow.selection import analyse
from devlint.rules.base import Rule
from devlint.settings import Options
from devlint.source.document import Document, open_document
from devlint.source.limits import with_deep_stack
from devlint.source.logical_lines import LogicalLines
from devlint.source.text import SourceError
from devlint.source.tree import walk


class Checker:
    """Checks files one after another, sharing the imported files that it has read."""

    def __init__(self, skip: bool = True) -> None:
        self.files = Files()
        self.skip = skip  # Off only to test that skipping costs no finding.

    def check(self, path: str, text: str, options: Options) -> list[Diagnostic]:
        """Afterwards, `files.seen` holds what the findings depend on."""
        self.files.seen = {}
        try:
            return with_deep_stack(lambda: self._check(path, text, options))
        except SourceError as error:
            return [unreadable(path, error)]
        except Exception as error:
            if os.environ.get("DEVLINT_DEBUG"):
                raise
            self.files = Files()
            return [internal_error(path, f"{type(error).__name__}: {error}")]
        finally:
            self.files.trim()

    def _check(self, path: str, text: str, options: Options) -> list[Diagnostic]:
        document = open_document(path, text)
        if suppression.skips_file(document):
            return []
        outline = self.files.outline_of(path, document.lines)
        extensions = Extensions(options.module_bases, options.device_methods)
        module = Project(self.files, extensions).add(path, outline)
        found = _run_rules(analyse(module, _matters, self.skip), options.codes)
        if found or not self.skip:
            outline.verify()
        if found or rules.UNUSED_SUPPRESSION in options.codes:
            statements = LogicalLines(document.lines)
            found = suppression.apply(found, statements, path, options.codes)
            found = [_graded(each, statements) for each in found]
            found = fingerprints.add(found, outline, statements)
        found = [_located(each, document) for each in found]
        found += [replace(unreadable(path, error), cell=cell) for cell, error in document.problems]
        return sorted(found, key=lambda each: (each.cell or 0, each.location, each.code))


@cache
def all_rules() -> list[type[Rule]]:
    # All of them count, so that what one finds never depends on which others are selected.
    return [rules.load(code) for code in rules.catalogue()]


def _matters(function: Function) -> bool:
    def compute() -> bool:
        words = function.definition.words
        for rule in all_rules():
            if not (rule.keywords and rule.keywords.isdisjoint(words)) and rule.matters(function):
                return function.phase is not Phase.DATA or "cuda" in words or "DataLoader" in words
        return False

    if function.matters is None:
        function.matters = function.remember("matters", compute)
    return function.matters


def _run_rules(facts: Facts, codes: tuple[str, ...]) -> list[Diagnostic]:
    """Drive every rule from one walk over the definitions that have facts."""
    units = facts.units_of_note()
    if not units:
        return []
    visitors = [rules.load(code)(code, facts) for code in codes]
    handlers: dict[str, list[Callable[[cst.CSTNode], object]]] = {}
    for visitor in visitors:
        for name in vars(type(visitor)):
            if name.startswith("visit_"):
                handlers.setdefault(name[6:], []).append(getattr(visitor, name))
    for unit in units:
        for node in walk(unit.tree.module):
            for handler in handlers.get(type(node).__name__, ()):
                handler(node)
    # A definition inside another is parsed with it and on its own, so it can be reported twice.
    unique: dict[object, Diagnostic] = {}
    for each in (found for visitor in visitors for found in visitor.diagnostics):
        unique.setdefault((each.code, each.location, each.end_location, each.message), each)
    return list(unique.values())


def _graded(found: Diagnostic, statements: LogicalLines) -> Diagnostic:
    """As in ruff, a fix that deletes a comment is unsafe."""
    fix = found.fix
    if fix is None or fix.applicability == "unsafe":
        return found
    rows = (row for edit in fix.edits for row in range(edit.location.row, edit.end_location.row))
    if statements.comments.keys().isdisjoint(rows):
        return found
    return replace(found, fix=Fix("unsafe", f"{fix.message}; it deletes a comment", fix.edits))


def _located(found: Diagnostic, document: Document) -> Diagnostic:
    """Express positions within their notebook cells."""

    def place(start: Location, end: Location) -> dict[str, Any]:
        cell, location = document.locate(start)
        return {"cell": cell, "location": location, "end_location": document.locate(end)[1]}

    related = tuple(
        replace(step, **place(step.location, step.end_location))
        if step.filename == found.filename
        else step
        for step in found.related
    )
    fix = found.fix and replace(
        found.fix,
        edits=tuple(replace(e, **place(e.location, e.end_location)) for e in found.fix.edits),
    )
    return replace(found, related=related, fix=fix, **place(found.location, found.end_location))
