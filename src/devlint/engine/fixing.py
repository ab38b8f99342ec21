"""Applies fixes in rounds, until nothing changes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from devlint import rules
from devlint.diagnostic import Diagnostic, Edit
from devlint.engine import orphans
from devlint.source.opening import open_document

_MAX_ROUNDS = 100


def is_applicable(found: Diagnostic, unsafe: bool) -> bool:
    return found.fix is not None and (unsafe or found.fix.applicability == "safe")


def fix_text(
    path: str,
    text: str,
    check: Callable[[str], list[Diagnostic]],
    unsafe: bool,
    is_exported: Callable[[str, str], bool],
) -> tuple[str, int, list[Diagnostic]]:
    """The fixed text, the number of findings fixed, and the findings that are left."""
    found, fixed = check(text), 0
    refused: set[Diagnostic] = set()
    for _ in range(_MAX_ROUNDS):
        candidates = [each for each in found if is_applicable(each, unsafe) and each not in refused]
        chosen, edits = _without_overlaps(candidates)
        if not chosen:
            break
        before = open_document(path, text)
        edited = before.edited(edits)
        after = check(edited)
        if failed := _failed(chosen, found, after):
            # One of them at a time is put aside, as the rest may be sound.
            refused.update(
                failed if len(chosen) == 1 else _culprits(path, text, check, found, failed)
            )
            continue
        document = open_document(path, edited)
        if tidying := orphans.removals(path, before, document, partial(is_exported, path)):
            after = check(edited := document.edited(tidying))
        text, found, fixed = edited, after, fixed + len(chosen)
    return text, fixed, found


def _failed(
    chosen: Sequence[Diagnostic], before: Sequence[Diagnostic], after: Sequence[Diagnostic]
) -> list[Diagnostic]:
    """The fixes that may have broken the syntax, or that left their finding in place."""
    was, now = (Counter(_identity(each) for each in side) for side in (before, after))
    if now[rules.UNREADABLE] > was[rules.UNREADABLE]:
        return list(chosen)
    return [each for each in chosen if now[_identity(each)] >= was[_identity(each)]]


def _identity(found: Diagnostic) -> str:
    return found.code if found.code == rules.UNREADABLE else found.code + found.message


def _culprits(
    path: str,
    text: str,
    check: Callable[[str], list[Diagnostic]],
    found: list[Diagnostic],
    suspects: list[Diagnostic],
) -> list[Diagnostic]:
    """The suspects that also fail on their own, or else the last of them."""
    document = open_document(path, text)
    alone = [
        each
        for each in suspects
        if each.fix and _failed([each], found, check(document.edited(each.fix.edits)))
    ]
    return alone or suspects[-1:]


def _without_overlaps(candidates: Sequence[Diagnostic]) -> tuple[list[Diagnostic], list[Edit]]:
    """Fixes whose edits don't touch. Two fixes may share an identical edit."""
    chosen: list[Diagnostic] = []
    taken: dict[Edit, None] = {}
    by_row: dict[tuple[int | None, int], list[Edit]] = {}
    for each in candidates:
        new = [edit for edit in each.fix.edits if edit not in taken] if each.fix else []
        near = (
            (edit, other) for edit in new for row in _rows(edit) for other in by_row.get(row, ())
        )
        if any(a.location <= b.end_location and b.location <= a.end_location for a, b in near):
            continue
        chosen.append(each)
        for edit in new:
            taken[edit] = None
            for row in _rows(edit):
                by_row.setdefault(row, []).append(edit)
    return chosen, list(taken)


def _rows(edit: Edit) -> list[tuple[int | None, int]]:
    return [(edit.cell, row) for row in range(edit.location.row, edit.end_location.row + 1)]
