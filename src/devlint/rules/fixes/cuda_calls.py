"""Rewrites calls into `torch.cuda`, and tests for CUDA, for any accelerator."""

from __future__ import annotations

import libcst as cst

from devlint.diagnostic import Edit, Fix
from devlint.facts import CudaCall, CudaTest, Device
from devlint.knowledge.porting import AUTOCAST_PARAMETERS
from devlint.rules.fixes import choosing, codemods, pointless, repairs, statements
from devlint.rules.fixes.editor import Codemod, Editor
from devlint.source.tree import code_of

_NEWER = "it needs a recent version of PyTorch"
_GOES_ON = "the program goes on without CUDA"
_OTHERS = "other accelerators take this path too"
_LOOSER = (cst.If, cst.IfExp, cst.BooleanOperation, cst.Assign, cst.AnnAssign, cst.Arg)


def call_fix(editor: Editor, node: cst.CSTNode, fact: CudaCall) -> Fix | None:
    if not (fact.neutral and isinstance(node, cst.Call)):
        return None
    callee = f"{choosing.torch_name(editor)}.{fact.neutral}"
    added = choosing.additions(editor, fact.device and fact.device.definition, fact.at)
    if fact.topic == "capture":
        (given,) = (a.value for a in node.args if a.keyword and a.keyword.value == "capturable")
        edits = [Edit(f"{callee}()", *editor.span(given)[1:])]
    elif fact.topic == "precision":
        edits = _precision(editor, node, fact, callee) if fact.device else []
    else:
        edits = _command(editor, node, fact, callee)
    if added is None or not edits:
        return None
    if fact.neutral.startswith("cuda."):
        return editor.assemble("do so only on CUDA", added + edits, _GOES_ON, [node])
    return editor.assemble(f"use `{callee}`", added + edits, _NEWER, [node])


def _command(editor: Editor, call: cst.Call, fact: CudaCall, callee: str) -> list[Edit]:
    """`torch.cuda` and `torch.accelerator` raise where there is none, so it goes under a test."""
    question = f"{callee.rpartition('.')[0]}.is_available()"
    statement = editor.parent(call)
    if not isinstance(statement, cst.Expr) or "\n" in code_of(call):
        return []
    code = code_of(call) if fact.topic == "setting" else f"{callee}()"
    span, test = editor.span(call), fact.test and editor.node(fact.test)
    if fact.is_guarded:
        guard = editor.parent(test) if test else None
        is_plain = isinstance(guard, cst.If) and not guard.orelse
        is_sole = guard and is_plain and statements.flattened(guard.body) == [statement]
        asked = [Edit(question, *fact.test[1:])] if fact.test and is_sole else []
        return [*asked, Edit(code, span.start, span.end)]
    line, margin = editor.parent(statement), editor.margin(statement)
    if margin is None or not isinstance(line, cst.SimpleStatementLine) or len(line.body) > 1:
        return []
    inner, before = margin + editor.units.indent, statements.preceding(editor, statement)
    is_next = before and editor.span(before).end.row == span.start.row - 1
    if is_next and isinstance(before, cst.If) and not before.orelse:
        if code_of(before.test) == question and editor.margin(before.body.body[0]) == inner:
            return [Edit(editor.units.indent + code, span.start, span.end)]
    guarded = f"if {question}:\n{inner}{code}"
    if before and is_next and isinstance(before, cst.Expr):
        # This touches any fix of the command before, and so waits to share its test.
        start = editor.span(before).end
        return [Edit(editor.units.text(start, span.start) + guarded, start, span.end)]
    return [Edit(guarded, span.start, span.end)]


def _precision(editor: Editor, call: cst.Call, fact: CudaCall, callee: str) -> list[Edit]:
    device = fact.device or Device("")
    kind = choosing.type_of(editor, device)
    active = choosing.is_cpu(editor, device, False) if fact.neutral == "autocast" else ""
    return editor.edits(call, _ForDeviceType(callee, kind, active, fact.has_device_type))


class _ForDeviceType(Codemod):
    """Autocast stays off on the CPU, where it did nothing before."""

    def __init__(self, callee: str, kind: str, active: str, has_kind: bool) -> None:
        self.callee, self.kind, self.active, self.has_kind = callee, kind, active, has_kind

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        arguments, kind = list(updated_node.args), cst.parse_expression(self.kind)
        if self.has_kind:
            at = next(
                n for n, a in enumerate(arguments) if not a.keyword or "device" in a.keyword.value
            )
            arguments[at] = arguments[at].with_changes(value=kind)
            if self.active and sum(not each.keyword for each in arguments) > 2:
                return updated_node
        else:
            names = AUTOCAST_PARAMETERS if self.active else ()
            for at, (name, given) in enumerate(zip(names, arguments, strict=False)):
                arguments[at] = given if given.keyword else codemods.keyword(name, given.value)
            arguments.insert(0, cst.Arg(kind))
        func = updated_node.func if self.has_kind else cst.parse_expression(self.callee)
        call = updated_node.with_changes(func=func, args=arguments)
        return self._enabled(call) if self.active else call

    def _enabled(self, call: cst.Call) -> cst.Call:
        given = next((a for a in call.args if a.keyword and a.keyword.value == "enabled"), None)
        if given is None:
            return codemods.AddKeyword("enabled", self.active, None).leave_Call(call, call)
        is_loose = isinstance(given.value, cst.BooleanOperation | cst.IfExp | cst.NamedExpr)
        code = code_of(codemods.parenthesised(given.value) if is_loose else given.value)
        code = {"False": code, "True": self.active}.get(code, f"{code} and {self.active}")
        value = given.with_changes(value=cst.parse_expression(code))
        return call.with_changes(args=[value if each is given else each for each in call.args])


def test_fix(editor: Editor, node: cst.CSTNode, fact: CudaTest) -> Fix | None:
    if not fact.is_portable:
        return None
    if fact.role == "fallback":
        return repairs.fix(editor, fact.repairs[0], [], _OTHERS)
    if fact.role in ("required", "unused"):
        statement = (
            editor.parent(node) if fact.role == "required" else statements.around(editor, node)
        )
        is_chain = isinstance(statement, cst.Assign) and len(statement.targets) > 1
        is_elif = isinstance(statement, cst.If) and isinstance(editor.parent(statement), cst.If)
        edits = (
            [] if not statement or is_chain or is_elif else statements.remove(editor, [statement])
        )
        doubt = _GOES_ON if fact.role == "required" else "code outside the project may read it"
        return editor.assemble("remove it", edits, doubt, [node])
    moves = {each for each in map(editor.node, fact.moves) if each}
    if moves and (removal := pointless.removal(editor, node, moves)):
        return editor.assemble("remove the test", removal, _OTHERS, [node])
    if fact.device is None:
        return None
    added, parent = choosing.additions(editor, fact.device.definition, None), editor.parent(node)
    if isinstance(parent, cst.UnaryOperation) and isinstance(parent.operator, cst.Not):
        node = parent
    code = choosing.is_cpu(editor, fact.device, isinstance(node, cst.UnaryOperation))
    written = code if isinstance(editor.parent(node), _LOOSER) else f"({code})"
    edits = [] if added is None else [*added, Edit(written, *editor.span(node)[1:])]
    return editor.assemble(f"test `{code}`", edits, _OTHERS, [node])
