"""Writes a choice of device, and adds what a file needs in order to name one."""

from __future__ import annotations

import ast
import re

from devlint.diagnostic import Edit, Location
from devlint.facts import Definition, Device, Span
from devlint.rules.fixes import device_code, statements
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


def is_cpu(editor: Editor, device: Device, holds: bool) -> str:
    """A test for whether the device is the CPU, or for whether it isn't."""
    kind = f"str({device.code})" if device.may_be_text else f"{device.code}.type"
    return f"{kind} {'==' if holds else '!='} {quoted(editor, 'cpu')}"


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
        node = editor.node(definition.after) if definition.after else None
        code = f"{definition.name} = {definition.source}"
        return edits + statements.at_start(editor, node, code) if node else None
    row = max(
        units.imports_end(),
        units.statement_end(definition.after.end.row) if definition.after else 0,
    )
    if definition.form == "import":
        added = _import(editor, definition, row)  # A name goes before a line that follows it.
        return [added, *edits] if added.content.startswith(",") else [*edits, added]
    is_function = definition.form == "function"
    code = _functions(editor, definition) if is_function else _variable(editor, definition)
    return [*edits, _line_after(editor, row, code, blank=1 + is_function)]


def _variable(editor: Editor, definition: Definition) -> str:
    gpu = quoted(editor, f"cuda:{definition.source}".rstrip(":"))
    choice = f"{gpu} if {question(editor, 'cuda')} else {others(editor, 'cuda')}"
    return f"{definition.name} = {torch_name(editor)}.device(\n{editor.units.indent}{choice}\n)"


def _functions(editor: Editor, definition: Definition) -> str:
    code = device_code.functions(definition.name, definition.source, torch_name(editor))
    quoted = re.sub(r'(?<!")"(?!")', editor.units.quote, code)
    return quoted.replace("    ", editor.units.indent)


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


def _import(editor: Editor, definition: Definition, row: int) -> Edit:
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
    return _line_after(editor, row, code, is_import=True)
