"""Edits of whole statements and branches, which keep the text of all that stays."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import libcst as cst

from devlint.diagnostic import Edit, Location
from devlint.facts import Span
from devlint.rules.fixes.editor import Editor
from devlint.source.tree import code_of

Suite = cst.IndentedBlock | cst.SimpleStatementSuite


def around(editor: Editor, node: cst.CSTNode) -> cst.BaseSmallStatement | None:
    found = (each for each in editor.ancestry(node) if isinstance(each, cst.BaseSmallStatement))
    return next(found, None)


def is_needed(
    editor: Editor, statement: cst.CSTNode | None, rewritten: Sequence[Span] = ()
) -> bool:
    """Whether it assigns a variable that is read outside these spans."""
    targets = [
        each.target
        for each in getattr(statement, "targets", [statement])
        if hasattr(each, "target")
    ]
    names = (each for each in targets if isinstance(each, cst.Name))
    found = (
        at for name in names for at in editor.units.reads(name.value, editor.span(name).start.row)
    )
    return not all(any(span.start <= at < span.end for span in rewritten) for at in found)


def flattened(suite: cst.BaseSuite | cst.Module) -> list[cst.CSTNode]:
    """Its statements, with those of one line apart."""
    lines = (
        each.body if isinstance(each, cst.SimpleStatementLine) else [each] for each in suite.body
    )
    return [each for line in lines for each in line]


def _rows(editor: Editor, first: cst.CSTNode, last: cst.CSTNode) -> Edit:
    """Deletes their lines, and the blank ones after them that would then be too many."""
    lines, start, end = editor.units.lines, editor.span(first).start.row, editor.span(last).end.row
    while (
        start > 1
        and not lines[start - 2].strip()
        and end < len(lines) - 1
        and not lines[end].strip()
    ):
        if not (start > 2 and not lines[start - 3].strip()) and not lines[end + 1].strip():
            start -= 1
            break
        end += 1
    if editor.units.continues_after(end):
        return Edit("", Location(start, 1), Location(end + 1, 1))
    if editor.units.continues_after(start - 1):
        return Edit("", _end_of(editor, start - 1), _end_of(editor, end))
    return Edit("", Location(start, 1), _end_of(editor, end))


def _end_of(editor: Editor, row: int) -> Location:
    return Location(row, len(editor.units.lines[row - 1]) + 1)


def remove(editor: Editor, doomed: Sequence[cst.CSTNode]) -> list[Edit]:
    """Deletes statements, and any `if` that is left with nothing to do. Empty if it can't."""
    gone = set(doomed)
    pending = list(doomed)
    for statement in pending:
        owner = _owner(editor, statement)
        if isinstance(owner, cst.If) and owner not in gone and not _is_elif(editor, owner):
            others = flattened(owner.orelse.body) if isinstance(owner.orelse, cst.Else) else []
            is_chain = isinstance(owner.orelse, cst.If)
            if not is_chain and gone.issuperset([*flattened(owner.body), *others]):
                gone.add(owner)
                pending.append(owner)
    edits = []
    for statement in pending:
        if not gone.isdisjoint([*editor.ancestry(statement)][1:]):
            continue
        parent, suite = editor.parent(statement), _suite(editor, statement)
        is_last = not isinstance(suite, cst.Module) and gone.issuperset(flattened(suite))
        is_shared = isinstance(statement, cst.BaseSmallStatement) and len(parent.body) > 1
        if is_shared and not gone.issuperset(parent.body):
            edits.append(_beside_others(editor, statement, gone))
        elif is_shared or (is_last and statement is flattened(suite)[0]):
            edits.append(Edit("pass", *editor.span(statement)[1:]))
        else:
            edits.append(_rows(editor, statement, statement))
    return edits


def _beside_others(editor: Editor, statement: cst.CSTNode, gone: set[cst.CSTNode]) -> Edit:
    """Deletes one statement of a line, with a semicolon."""
    line, span = editor.parent(statement).body, editor.span(statement)
    at = line.index(statement)
    if gone.issuperset(line[at:]):
        return Edit("", editor.span(line[at - 1]).end, span.end)
    return Edit("", span.start, editor.span(line[at + 1]).start)


def _suite(editor: Editor, statement: cst.CSTNode) -> Suite | cst.Module:
    above = [*editor.ancestry(statement)][1:]
    return next(each for each in above if isinstance(each, Suite | cst.Module))


def _owner(editor: Editor, statement: cst.CSTNode) -> cst.CSTNode:
    """The compound statement that it is directly in."""
    above = [*editor.ancestry(_suite(editor, statement))]
    return next((each for each in above[1:] if not isinstance(each, cst.Else)), above[0])


def _is_elif(editor: Editor, node: cst.If) -> bool:
    return isinstance(editor.parent(node), cst.If)


def preceding(editor: Editor, statement: cst.CSTNode) -> cst.CSTNode | None:
    others = flattened(_suite(editor, statement))
    return [None, *others][others.index(statement)]


def following(editor: Editor, statement: cst.CSTNode) -> list[cst.CSTNode]:
    """Those after it in its block."""
    if isinstance(statement, cst.If) and _is_elif(editor, statement):
        return []
    others = flattened(_suite(editor, statement))
    return others[others.index(statement) + 1 :]


def at_start(editor: Editor, node: cst.CSTNode, code: str) -> list[Edit]:
    """Adds code to the function around a node, after its docstring."""
    function = next(each for each in editor.ancestry(node) if isinstance(each, cst.FunctionDef))
    has_docstring = function.get_docstring() is not None
    first: Any = function.body.body[: 1 + has_docstring][-1]
    start = editor.span(first).start
    if isinstance(function.body, cst.SimpleStatementSuite):
        return [] if "\n" in code else [Edit(f"{code}; ", start, start)]
    if has_docstring and len(function.body.body) == 1:
        return _lines_after(editor, editor.span(first).end.row, first, code)
    is_decorated = getattr(first, "decorators", ())
    row = editor.span(first.decorators[0]).start.row if is_decorated else start.row
    while editor.units.lines[row - 2].lstrip().startswith("#"):
        row -= 1
    return _lines_after(editor, row - 1, first, code)


def after(editor: Editor, node: cst.CSTNode, code: str) -> list[Edit]:
    """Adds code after the statement around a node that its function or script always runs."""
    above = [each for each in editor.ancestry(node) if isinstance(each, cst.BaseStatement)]
    inside = [*takewhile(lambda each: not _is_entry(each), above)]
    return _lines_after(editor, editor.span(inside[-1]).end.row, inside[-1], code) if inside else []


def _is_entry(node: cst.CSTNode) -> bool:
    is_main = isinstance(node, cst.If) and "__name__" in code_of(node.test)
    return is_main or isinstance(node, cst.FunctionDef)


def _lines_after(editor: Editor, row: int, beside: cst.CSTNode, code: str) -> list[Edit]:
    at = _end_of(editor, row)
    return [Edit(f"\n{code}".replace("\n", f"\n{editor.margin(beside) or ''}"), at, at)]


def keep_branch(
    editor: Editor, node: cst.If, kept: cst.BaseSuite | None, also: Sequence[cst.CSTNode] = ()
) -> list[Edit]:
    """Puts one of its branches in its place, or none. The statements in `also` go too."""
    if _is_elif(editor, node):
        return []
    if kept is None:
        return [_rows(editor, node, node)]
    lines, start = editor.units.lines, editor.span(node).start
    first, last = editor.span(kept.body[0]).start, editor.span(kept.body[-1]).end
    end = editor.span(also[-1] if also else node).end.row
    remark = kept.header.comment if isinstance(kept, cst.IndentedBlock) else None
    edits = [Edit("", _end_of(editor, last.row), _end_of(editor, end))] * (end > last.row)
    if isinstance(kept, cst.SimpleStatementSuite):
        return [Edit("", start, first), *edits]
    top = first.row
    while lines[top - 2].lstrip().startswith("#") or not lines[top - 2].strip():
        top -= 1
    above = f"{editor.margin(node)}{remark.value}\n" if remark else ""
    edits.append(Edit(above, Location(start.row, 1), Location(top, 1)))
    margin = lines[first.row - 1][: first.column - 1]
    bottom = last.row
    while end == last.row and bottom < len(lines) and lines[bottom].startswith(f"{margin}#"):
        bottom += 1
    indented = (row for row in range(top, bottom + 1) if lines[row - 1].startswith(margin))
    return edits + [
        Edit("", Location(r, start.column), Location(r, first.column)) for r in indented
    ]


def keep_side(editor: Editor, node: cst.IfExp, kept: cst.BaseExpression) -> list[Edit]:
    """The same for a conditional expression."""
    (start, end), (first, last) = editor.span(node)[1:], editor.outer_span(kept)
    is_lone = not isinstance(kept, cst.IfExp) and first.row == last.row and node.lpar
    start, end = editor.outer_span(node) if is_lone and isinstance(kept, cst.Call) else (start, end)
    return [Edit("", a, b) for a, b in ((start, first), (last, end)) if a != b]
