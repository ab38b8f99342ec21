"""Turns the remedies that the analysis proposes into fixes."""

from __future__ import annotations

import libcst as cst

from devlint.diagnostic import Fix
from devlint.facts import Misplaced, Move
from devlint.rules.fixes import codemods
from devlint.rules.fixes.editor import Change, Editor


def best(editor: Editor, fact: Misplaced) -> Fix | None:
    """The first of a fact's remedies that can be written."""
    for remedy in fact.remedies:
        worst = max(remedy, key=lambda move: bool(move.device.doubt))
        changes = [_change(editor, move) for move in remedy]
        if fix := editor.fix(_message(worst, fact), changes, worst.device.doubt):
            return fix
    return None


def add_keyword(editor: Editor, call: cst.CSTNode | None, name: str, value: str) -> Change:
    arguments = call.args if isinstance(call, cst.Call) else ()
    return call, codemods.AddKeyword(
        name, value, editor.margin(arguments[-1]) if arguments else None
    )


def _message(move: Move, fact: Misplaced) -> str:
    device, name = move.device.code, move.name
    messages = {
        "creation": f"pass `{name}={device}`",
        "replace": f"use `{device}` instead",
        "back": "bring the other side to the CPU too",
        "after": f"add `{name} = {name}.to({device})`",
    }
    where = "" if move.at == fact.at else " where it is used"
    return messages.get(move.form, f"add `.to({device})`{where}")


def _change(editor: Editor, move: Move) -> Change:
    node, device = editor.node(move.at), move.device.code
    if move.form == "creation":
        return add_keyword(editor, node, move.name, device)
    if move.form == "result":
        return node, codemods.AppendMethod("to", device)
    if move.form == "back":
        return node, codemods.AppendMethod("cpu")
    if move.form == "replace":
        return node, codemods.Replace(device)
    if move.form == "halves":
        return node, codemods.MoveHalves(device)
    line, after = f"{move.name} = {move.name}.to({device})", move.form == "after"
    parent = node and [*editor.ancestry(node)][1]
    if isinstance(parent, cst.For) and isinstance(parent.body, cst.IndentedBlock):
        return parent.body.body[0], codemods.InsertStatement(line, after=False)
    has_own_line = isinstance(parent, cst.SimpleStatementLine) and len(parent.body) == 1
    return parent if has_own_line else None, codemods.InsertStatement(line, after)
