"""Rewrites calls into `torch.cuda`, and tests for CUDA, for any accelerator."""

from __future__ import annotations

import libcst as cst

from devlint.diagnostic import Edit, Fix
from devlint.facts import CudaCall, CudaTest, Device
from devlint.rules.fixes import choosing, pointless, repairs, statements
from devlint.rules.fixes.editor import Editor
from devlint.source.tree import code_of

_EVERYWHERE = "it then lowers the precision on other devices too"
_ON_CPU = "what takes the result may expect the saved device"
_GOES_ON = "the program goes on without CUDA"
_OTHERS = "other accelerators take this path too"
_LOOSER = (cst.If, cst.IfExp, cst.BooleanOperation, cst.Assign, cst.AnnAssign, cst.Arg, cst.Return)


def call_fix(editor: Editor, node: cst.CSTNode, fact: CudaCall) -> Fix | None:
    added = choosing.additions(editor, fact.device and fact.device.definition, fact.at)
    if added is None or not (fact.is_portable and isinstance(node, cst.Call)):
        return None
    if fact.topic == "precision":
        edits = _autocast(editor, node, fact.device, fact.has_device_type) if fact.device else []
        return editor.assemble(
            "use the device's type", edits and added + edits, _EVERYWHERE, [node]
        )
    question = choosing.question(editor, "cuda")
    if fact.topic in ("weights", "checkpoint"):
        cpu = choosing.quoted(editor, "cpu")
        place = cpu if fact.topic == "weights" else f"None if {question} else {cpu}"
        edits = editor.edits(node, repairs.add_keyword(editor, node, "map_location", place)[1])
        return editor.assemble("pass `map_location`", added + edits, _ON_CPU, [node])
    if fact.topic == "capture":
        (given,) = (a.value for a in node.args if a.keyword and a.keyword.value == "capturable")
        edits = [Edit(question, *editor.span(given)[1:])]
    else:
        edits = _guarded(editor, node, question)
    return editor.assemble("do so only on CUDA", edits and added + edits, _GOES_ON, [node])


def _guarded(editor: Editor, call: cst.Call, question: str) -> list[Edit]:
    statement = editor.parent(call)
    if not isinstance(statement, cst.Expr) or "\n" in code_of(call):
        return []
    code, span = code_of(call), editor.span(call)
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


def _autocast(editor: Editor, call: cst.Call, device: Device, has_kind: bool) -> list[Edit]:
    kind = choosing.type_of(editor, device)
    if has_kind:
        given = next(a for a in call.args if not a.keyword or a.keyword.value == "device_type")
        return [Edit(kind, *editor.span(given.value)[1:])]
    callee, first = editor.span(call.func), editor.span(call.args[0]).start
    name = f"{choosing.torch_name(editor)}.autocast"
    return [Edit(name, callee.start, callee.end), Edit(f"{kind}, ", first, first)]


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
