"""Rewrites `.cuda()` and CUDA tensor types as moves to a device."""

from __future__ import annotations

import libcst as cst

from devlint.diagnostic import Fix, Location
from devlint.facts import CudaMove, Device, Span
from devlint.rules.fixes.codemods import InsertStatement, method_call
from devlint.rules.fixes.editor import Change, Codemod, Editor

_DEVICE = 'device = torch.device("cuda" if torch.cuda.is_available() else "cpu")'
_ADDED = Device("device", "it adds a `device` variable, and falls back on the CPU")


def fix(editor: Editor, call: cst.Call, fact: CudaMove) -> Fix | None:
    if fact.form == "following":
        given = call.args[0].value
        is_device = isinstance(given, cst.Attribute) and given.attr.value == "device"
        is_plain = is_device and len(call.args) == 1
        return editor.fix("use `.to(...)`", [(call, CudaToMove(None))] if is_plain else [])
    definition = _definition(editor) if fact.may_add_device else []
    device = _ADDED if definition else fact.remedies[0][0].device if fact.remedies else None
    if device is None:
        return None
    codemod = (CudaToMove if fact.form == "method" else CudaTypeToMove)(device.code)
    return editor.fix(f"use `.to({device.code})`", [(call, codemod), *definition], device.doubt)


def _definition(editor: Editor) -> list[Change]:
    """Define `device` after a script's imports."""
    if editor.units.imported_as("torch") != "torch":
        return []
    *_, last = editor.units.leading_imports()
    start = Location(last.lineno, last.col_offset + 1)
    node = editor.node(
        Span("", start, Location(last.end_lineno or 0, (last.end_col_offset or 0) + 1))
    )
    line = node and [*editor.ancestry(node)][1]
    is_alone = isinstance(line, cst.SimpleStatementLine) and len(line.body) == 1
    return [(line, InsertStatement(_DEVICE, after=True, blank_lines=1))] if is_alone else []


class CudaToMove(Codemod):
    """Without a device, the argument stays."""

    def __init__(self, device: str | None) -> None:
        self.device = device and cst.parse_expression(device)

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        arguments = list(updated_node.args)
        given = [a for a in arguments if a.keyword is None or a.keyword.value == "device"]
        if len(given) > 1:
            return updated_node  # A positional `non_blocking` means something else to `to`.
        if self.device and given:
            arguments[arguments.index(given[0])] = given[0].with_changes(value=self.device)
        elif self.device:
            arguments.insert(0, cst.Arg(self.device))
        return updated_node.with_changes(
            func=updated_node.func.with_changes(attr=cst.Name("to")), args=arguments
        )


class CudaTypeToMove(Codemod):
    """`torch.cuda.FloatTensor` becomes `torch.FloatTensor`, and a move follows the call."""

    def __init__(self, device: str) -> None:
        self.device = device

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        func = updated_node.func
        is_cast = isinstance(func, cst.Attribute) and func.attr.value == "type"
        spelled = updated_node.args[0].value if is_cast else func
        package = spelled.value if isinstance(spelled, cst.Attribute) else None
        if not isinstance(package, cst.Attribute):
            return updated_node
        plain = cst.ensure_type(updated_node.deep_replace(package, package.value), cst.Call)
        return method_call(plain, "to", self.device)


class DropAttribute(Codemod):
    def leave_Attribute(
        self, original_node: cst.Attribute, updated_node: cst.Attribute
    ) -> cst.BaseExpression:
        value = updated_node.value
        return value.with_changes(
            lpar=[*updated_node.lpar, *value.lpar], rpar=[*value.rpar, *updated_node.rpar]
        )
