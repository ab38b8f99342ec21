"""Quick fixes, fix-all and the suppress action."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from lsprotocol import types as lsp

from devlint import rules
from devlint.diagnostic import Diagnostic, Edit, Location
from devlint.engine import fixing
from devlint.engine.pipeline import Checker
from devlint.server.convert import View
from devlint.source.logical_lines import LogicalLines

FIX_ALL = "source.fixAll.devlint"
KINDS = [lsp.CodeActionKind.QuickFix.value, FIX_ALL]


def available(
    view: View, params: lsp.CodeActionParams, check: Callable[[str], list[Diagnostic]], unsafe: bool
) -> list[lsp.CodeAction]:
    only = [getattr(kind, "value", kind) for kind in params.context.only or KINDS]
    quick, fix_all = (any(f"{kind}.".startswith(f"{each}.") for each in only) for kind in KINDS)
    found: list[lsp.CodeAction] = []
    for each in check(view.text) if quick else ():
        if (
            each.location.row - 1 <= params.range.end.line
            and params.range.start.line < each.end_location.row
        ):
            found += _for_finding(view, each)
    if fix_all:
        fixed, count, _ = fixing.fix_text(
            view.path, view.text, check, unsafe, Checker().is_exported
        )
        end = view.position(Location(len(view.lines), len(view.lines[-1]) + 1))
        whole = lsp.TextEdit(lsp.Range(lsp.Position(0, 0), end), fixed)
        edit = lsp.WorkspaceEdit({view.uri: [whole]})
        found += [lsp.CodeAction("devlint: fix all", FIX_ALL, edit=edit)] if count else []
    return found


def _for_finding(view: View, found: Diagnostic) -> Iterator[lsp.CodeAction]:
    def action(title: str, edits: tuple[Edit, ...], preferred: bool) -> lsp.CodeAction:
        return lsp.CodeAction(
            f"devlint ({found.code}): {title}",
            lsp.CodeActionKind.QuickFix,
            [view.diagnostic(found)],
            preferred,
            edit=lsp.WorkspaceEdit({view.uri: [view.edit(edit) for edit in edits]}),
        )

    if found.fix:
        is_safe = found.fix.applicability == "safe"
        yield action(found.fix.message + " (unsafe)" * (not is_safe), found.fix.edits, is_safe)
    if found.code != rules.UNREADABLE:
        yield action("suppress for this statement", (_suppression(view, found),), False)


def _suppression(view: View, found: Diagnostic) -> Edit:
    """A comment goes on the last row, the only one sure not to end in a string or a backslash."""
    statements = LogicalLines(view.lines)
    rows = statements.rows(found.location.row)
    for row in rows:
        column, comment = statements.comments.get(row, (0, ""))
        if existing := re.search(r"devlint:\s*ignore\[", comment):
            at = Location(row, column + existing.end())
            return Edit(f"{found.code}, ", at, at)
    at = Location(rows[-1], len(view.lines[rows[-1] - 1]) + 1)
    return Edit(f"  # devlint: ignore[{found.code}]", at, at)
