"""Writes a choice of device, and adds what a file needs in order to name one."""

from __future__ import annotations

import ast
from typing import Any

import libcst as cst

from devlint.diagnostic import Edit, Location
from devlint.facts import Definition, Device, Span
from devlint.rules.fixes.editor import Editor

_QUESTIONS = {"cuda": "cuda", "mps": "backends.mps", "xpu": "xpu"}


def torch_name(editor: Editor) -> str:
    return editor.units.imported_as("torch") or "torch"


def quoted(editor: Editor, text: str) -> str:
    return f"{editor.units.quote}{text}{editor.units.quote}"


def question(editor: Editor, kind: str) -> str:
    return f"{torch_name(editor)}.{_QUESTIONS[kind]}.is_available()"


def others(editor: Editor, kind: str) -> str:
    """The name of the best device where there is none of this kind."""
    kinds = (each for each in ("cuda", "mps") if each != kind)
    options = [f"{quoted(editor, each)} if {question(editor, each)}" for each in kinds]
    return " else ".join([*options, quoted(editor, "cpu")])


def type_of(editor: Editor, device: Device) -> str:
    code = f"{torch_name(editor)}.device({device.code})" if device.may_be_text else device.code
    return f"{code}.type"


def additions(editor: Editor, definition: Definition | None, use: Span | None) -> list[Edit] | None:
    """`use` is where `torch` gets named, if anywhere. None if that name is taken."""
    units, edits = editor.units, []
    is_new = definition is not None and definition.form in ("variable", "function")
    if (is_new or (use and not units.has_torch(use.start.row))) and not units.imported_as("torch"):
        if units.binds("torch"):
            return None
        edits.append(_line_after(editor, units.imports_end(), "import torch", is_import=True))
    if definition is None or definition.form == "in place":
        return edits
    if definition.form == "local":
        return edits + _local(editor, definition)
    if definition.form == "import":
        added = _import(editor, definition)  # A name goes before a line that is added after it.
        return [added, *edits] if added.content.startswith(",") else [*edits, added]
    row = max(
        units.imports_end(),
        units.statement_end(definition.after.end.row) if definition.after else 0,
    )
    is_function = definition.form == "function"
    code = _function(editor, definition.name) if is_function else _variable(editor, definition)
    return [*edits, _line_after(editor, row, code, blank=1 + is_function)]


def _variable(editor: Editor, definition: Definition) -> str:
    gpu = quoted(editor, f"cuda:{definition.source}".rstrip(":"))
    choice = f"{gpu} if {question(editor, 'cuda')} else {others(editor, 'cuda')}"
    return f"{definition.name} = {torch_name(editor)}.device(\n{editor.units.indent}{choice}\n)"


def _function(editor: Editor, name: str) -> str:
    torch, step = torch_name(editor), editor.units.indent
    return (
        f"def {name}(gpu=None):\n"
        f"{step}if {question(editor, 'cuda')}:\n"
        f"{step * 2}return {torch}.device({quoted(editor, 'cuda')}, gpu)\n"
        f"{step}return {torch}.device({others(editor, 'cuda')})"
    )


def _line_after(
    editor: Editor, row: int, code: str, blank: int = 0, is_import: bool = False
) -> Edit:
    """At the top level, with this many blank lines on both sides."""
    lines = editor.units.lines
    present = next((n for n, line in enumerate(lines[row:]) if line.strip()), blank)
    after = "\n" * max(blank - present, 0) if editor.units.continues_after(row) else ""
    if not row:
        return Edit(
            f"{code}\n" + "\n" * max(blank - present, is_import), Location(1, 1), Location(1, 1)
        )
    at = Location(row, len(lines[row - 1]) + 1)
    return Edit("\n" * (blank + 1) + code + after, at, at)


def _import(editor: Editor, definition: Definition) -> Edit:
    for node in editor.units.leading_imports():
        is_from = (
            isinstance(node, ast.ImportFrom)
            and "." * node.level + (node.module or "") == definition.source
        )
        if is_from and node.names[-1].name != "*":
            last = node.names[-1]
            at = editor.units.end(last)
            margin = editor.units.lines[last.lineno - 1][: last.col_offset]
            gap = " " if margin.strip() else f"\n{margin}"
            return Edit(f",{gap}{definition.name}", at, at)
    code = f"from {definition.source} import {definition.name}"
    return _line_after(editor, editor.units.imports_end(), code, is_import=True)


def _local(editor: Editor, definition: Definition) -> list[Edit]:
    """At the start of the function, after its docstring."""
    node = editor.node(definition.after) if definition.after else None
    above = editor.ancestry(node) if node else ()
    function = next(each for each in above if isinstance(each, cst.FunctionDef))
    body = function.body.body
    first: Any = body[1] if function.get_docstring() is not None else body[0]
    start, code = editor.span(first).start, f"{definition.name} = {definition.source}"
    if isinstance(function.body, cst.SimpleStatementSuite):
        return [Edit(f"{code}; ", start, start)]
    row = (
        editor.span(first.decorators[0]).start.row
        if getattr(first, "decorators", ())
        else start.row
    )
    while editor.units.lines[row - 2].lstrip().startswith("#"):
        row -= 1
    at = Location(row - 1, len(editor.units.lines[row - 2]) + 1)
    return [Edit(f"\n{editor.margin(first)}{code}", at, at)]
