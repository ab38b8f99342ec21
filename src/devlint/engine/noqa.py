"""Adds `# noqa` comments. Each is applied as a fix, and so is dropped unless it does its job.

It goes on the finding's line, or on the next that doesn't end in a string or a backslash, and joins
a list that is there.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from devlint import rules
from devlint.diagnostic import Diagnostic, Edit, Fix, Location
from devlint.engine import fixing, suppression
from devlint.source.document import Document
from devlint.source.logical_lines import LogicalLines
from devlint.source.opening import open_document


def add(
    path: str, text: str, check: Callable[[str], list[Diagnostic]], reason: str
) -> tuple[str, int, list[Diagnostic]]:
    """The new text, the number of its lines that got a code, and the findings that are left."""

    if re.match(r"[\s,]*[A-Z]+\d", reason):  # It would be read as one more code.
        reason = f"- {reason}"

    def with_comments(current: str) -> list[Diagnostic]:
        found = check(current)
        fixes = _comments(open_document(path, current), found, reason)
        return [replace(each, fix=fixes.get(each)) for each in found]

    edited, _, left = fixing.fix_text(path, text, with_comments, False, lambda path, name: True)
    before, after = (open_document(path, each).cells for each in (text, edited))
    pairs = (pair for cell in before for pair in zip(before[cell], after[cell], strict=True))
    return edited, sum(old != new for old, new in pairs), left


def _comments(document: Document, found: list[Diagnostic], reason: str) -> dict[Diagnostic, Fix]:
    statements = LogicalLines(document.lines)
    by_row: dict[int, list[Diagnostic]] = {}
    for each in found:
        if each.code != rules.UNREADABLE:
            row = statements.row_for_comment(document.row_of(each.cell, each.location.row))
            by_row.setdefault(row, []).append(each)
    fixes = {}
    for row, findings in by_row.items():
        line, codes = document.lines[row - 1], ", ".join(sorted({each.code for each in findings}))
        column, comment = statements.comments.get(row, (0, ""))
        if listed := suppression.end_of_noqa_codes(comment):  # Other tools read only the first.
            at, content = Location(row, column + listed), f", {codes}"
        else:
            at, content = Location(row, len(line) + 1), f"  # noqa: {codes} {reason}".rstrip()
        # A shell command would take the comment for its own.
        if document.is_as_written(Location(row, len(line.rstrip())), Location(row, len(line) + 1)):
            fix = Fix("safe", "", (document.in_cell(Edit(content, at, at)),))
            fixes.update(dict.fromkeys(findings, fix))
    return fixes
