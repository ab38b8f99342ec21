"""Turns the repairs that the analysis proposes into fixes."""

from __future__ import annotations

import libcst as cst

from devlint.diagnostic import Edit, Fix, Location
from devlint.facts import Repair, Rewrite, Span, Verdict
from devlint.knowledge.porting import TENSOR_TYPES
from devlint.rules.fixes import choosing, codemods, cuda, statements
from devlint.rules.fixes.editor import Change, Codemod, Editor
from devlint.source.tree import code_of

_WITH_TORCH = (
    "creation",
    "cast",
    "sized",
    "filled",
    "copied",
    "default",
    "add mps",
    "fall back",
    "fall back as text",
)
_METHODS = {"to cpu": "cpu", "others to cpu": "cpu", "contiguous": "contiguous"}
_NEEDING_NO_BRACKETS = (cst.Arg, cst.Assign, cst.AnnAssign, cst.Return, cst.Param, cst.DictElement)


def best(editor: Editor, verdict: Verdict) -> Fix | None:
    """The first of a verdict's repairs that can be written."""
    return next(
        filter(None, (fix(editor, each, [], "", at=verdict.at) for each in verdict.repairs)), None
    )


def add_keyword(editor: Editor, call: cst.CSTNode | None, name: str, value: str) -> Change:
    arguments = call.args if isinstance(call, cst.Call) else ()
    return call, codemods.AddKeyword(
        name, value, editor.margin(arguments[-1]) if arguments else None
    )


def fix(
    editor: Editor,
    repair: Repair,
    more: list[Edit],
    doubt: str,
    ending: str = "",
    at: Span | None = None,
) -> Fix | None:
    """One repair, with `more` edits. `at` is the finding, if the message is to say where."""
    nodes = [editor.node(each.at) for each in repair]
    doomed = [
        statements.around(editor, node)
        for each, node in zip(repair, nodes, strict=True)
        if node and each.form == "remove"
    ]
    if not repair or None in nodes or None in doomed:
        return None
    edits = [*more, *statements.remove(editor, [each for each in doomed if each])]
    for rewrite, node in zip(repair, nodes, strict=True):
        definition = rewrite.device.definition
        uses_torch = rewrite.form in _WITH_TORCH
        added = choosing.additions(editor, definition, rewrite.at if uses_torch else None)
        own = _edits(editor, rewrite, node) if node and rewrite.form != "remove" else []
        if added is None or not (own or rewrite.form == "remove"):
            return None
        edits += added + own
    doubt = next(filter(None, (each.device.doubt for each in repair)), doubt)
    shown = max(repair, key=lambda each: bool(each.device.doubt)) if at else repair[0]
    return editor.assemble(
        _message(shown, shown.at != at) + ending, edits, doubt, [each for each in nodes if each]
    )


def _message(rewrite: Rewrite, is_elsewhere: bool) -> str:
    code = rewrite.device.code + "(...)" * rewrite.device.takes_index
    if rewrite.form in ("creation", "sized", "filled"):
        return f"create it with `device={code}`"
    messages = {
        **dict.fromkeys(
            ("result", "halves", "before"),
            f"add `.to({code})`" + " where it is used" * is_elsewhere,
        ),
        "after": f"add `{rewrite.detail} = {rewrite.detail}.to({code})`",
        "to cpu": "add `.cpu()`",
        "others to cpu": "bring the other side to the CPU too",
        "contiguous": "add `.contiguous()`" + " at the RNN" * is_elsewhere,
        "made first": "create it on the CPU, and move it",
        "device attribute": "use `.device` instead",
        "unmove": "remove the move",
        "rename": "use `.to(...)`",
        "replace": f"use `{code}` instead",
        "text": f"use `str({code})` instead",
        "type": f"use `{code}.type` instead",
        "argument": f"pass `{rewrite.detail}={code}`",
        "default": f"make `{code}` the default device",
        "add mps": "prefer MPS to the CPU",
        "late default": f"default to None, and use `{code}` in the function",
        "assign": f"assign `{code}` instead",
        "remove": "remove it",
    }
    is_choice = rewrite.form.startswith("fall back")
    return (
        "fall back on other devices"
        if is_choice
        else messages.get(rewrite.form, f"use `.to({code})`")
    )


def _edits(editor: Editor, rewrite: Rewrite, node: cst.CSTNode) -> list[Edit]:
    if (
        rewrite.form == "unmove"
        and isinstance(node, cst.Call)
        and isinstance(node.func, cst.Attribute)
    ):
        start, dot = editor.outer_span(node.func.value)[1], editor.span(node.func.attr).start
        if "#" in editor.units.text(start, dot):  # The comment stays.
            start = Location(dot.row, dot.column - 1)
        return [Edit("", start, editor.span(node).end)]
    if rewrite.form.startswith("fall back") or rewrite.form == "add mps":
        return [_choice(editor, rewrite, node)]
    if rewrite.form == "late default":
        name, code = rewrite.detail, rewrite.device.code
        check = f"if {name} is None:\n{editor.units.indent}{name} = {code}"
        added = statements.at_start(editor, node, check)
        return added and [Edit("None", *editor.span(node)[1:]), *added]
    if rewrite.form == "assign":
        whole = next(each for each in editor.ancestry(node) if isinstance(each, cst.If))
        is_elif = isinstance(editor.parent(whole), cst.If)
        line = f"{rewrite.detail} = {rewrite.device.code}"
        line = f"else:\n{editor.margin(whole)}{editor.units.indent}{line}" if is_elif else line
        return [Edit(line, *editor.span(whole)[1:])]
    if rewrite.form in ("before", "after"):
        return _beside(editor, rewrite, node)
    return editor.edits(node, _codemod(editor, rewrite, node))


def _codemod(editor: Editor, rewrite: Rewrite, node: cst.CSTNode) -> Codemod:
    form, detail, device, torch = (
        rewrite.form,
        rewrite.detail,
        rewrite.device,
        choosing.torch_name(editor),
    )
    arguments = node.args if isinstance(node, cst.Call) else ()
    margin = editor.margin(arguments[-1]) if arguments else None
    if form in ("move", "indexed move", "rename"):
        return cuda.CudaToMove("" if form == "rename" else device.code, device.takes_index)
    if form == "result":
        return codemods.AppendMethod("to", device.code)
    if form == "halves":
        return codemods.MoveHalves(device.code)
    if form in _METHODS:
        return codemods.AppendMethod(_METHODS[form])
    if form == "cast":
        return cuda.CastToMove(device.code, f"{torch}.{detail}")
    if form == "argument":
        return codemods.AddKeyword(detail, device.code, margin)
    if form == "creation":
        dtype = {"dtype": f"{torch}.{detail}"} if detail else {}
        return cuda.Recall("", dtype | {"device": device.code}, margin, "out")
    if form in ("sized", "filled"):
        dtype = {"dtype": f"{torch}.{TENSOR_TYPES[detail]}"} if detail in TENSOR_TYPES else {}
        keywords = dtype | {"device": device.code}
        return cuda.Recall(f"{torch}.{'empty' if form == 'sized' else 'tensor'}", keywords, margin)
    if form == "copied":
        return cuda.CopyFromCpu(f"{torch}.{detail}", device.code)
    if form == "made first":
        return cuda.MoveAfterwards()
    if form == "device attribute":
        return cuda.ReadDevice()
    if form == "default":
        return codemods.Replace(f"{torch}.set_default_device({device.code})")
    texts = {"text": f"str({device.code})", "type": f"{device.code}.type"}
    return codemods.Replace(texts.get(form, device.code))


def _choice(editor: Editor, rewrite: Rewrite, node: cst.CSTNode) -> Edit:
    """A conditional expression in a device's place. One that defines a device gets its own line."""
    span, torch, parent = editor.span(node), choosing.torch_name(editor), editor.parent(node)
    own = editor.units.text(span.start, span.end)
    if rewrite.form == "add mps":
        code = f"{choosing.quoted(editor, 'mps')} if {_test_for_mps(editor, rewrite)} else {own}"
    else:
        other, is_text = (
            choosing.others(editor, rewrite.detail),
            rewrite.form == "fall back as text",
        )
        other = other if is_text else f"{torch}.device({other})"
        if rewrite.device.code:
            other = f"str({rewrite.device.code})" if is_text else rewrite.device.code
        code = f"{own} if {choosing.question(editor, rewrite.detail)} else {other}"
    is_last = isinstance(parent, cst.IfExp) and parent.orelse is node
    if not (is_last or isinstance(parent, _NEEDING_NO_BRACKETS) or getattr(node, "lpar", None)):
        return Edit(f"({code})", span.start, span.end)
    whole = editor.span(parent) if is_last else span
    call = editor.parent(editor.parent(parent) if is_last else parent)
    is_wrapped = (
        isinstance(call, cst.Call)
        and len(call.args) == 1
        and code_of(call.func) == f"{torch}.device"
    )
    statement = editor.parent(call) if is_wrapped else None
    margin = editor.margin(statement) if isinstance(statement, cst.Assign | cst.AnnAssign) else None
    if margin is None or editor.span(call).start.row != editor.span(call).end.row:
        return Edit(code, span.start, span.end)
    code = editor.units.text(whole.start, span.start) + code
    return Edit(f"\n{margin}{editor.units.indent}{code}\n{margin}", whole.start, whole.end)


def _test_for_mps(editor: Editor, rewrite: Rewrite) -> str:
    """The test that chooses CUDA, with MPS in CUDA's place."""
    question = choosing.question(editor, "mps")
    if rewrite.test is None:
        return question
    whole, asking, holds = rewrite.test
    text = editor.units.text
    code = text(whole.start, asking.start) + question + text(asking.end, whole.end)
    code = f"({code})" if "\n" in code or not holds else code
    return code if holds else f"not {code}"


def _beside(editor: Editor, rewrite: Rewrite, node: cst.CSTNode) -> list[Edit]:
    """A line that moves a variable, before or after a statement or at the top of a loop."""
    name, parent = rewrite.detail, editor.parent(node)
    parent = editor.parent(parent) if isinstance(parent, cst.Expr) else parent
    line = f"{name} = {name}.to({rewrite.device.code})"
    if isinstance(parent, cst.For) and isinstance(parent.body, cst.IndentedBlock):
        return editor.edits(parent.body.body[0], codemods.InsertStatement(line, after=False))
    has_own_line = isinstance(parent, cst.SimpleStatementLine) and len(parent.body) == 1
    insertion = codemods.InsertStatement(line, after=rewrite.form == "after")
    return editor.edits(parent, insertion) if has_own_line else []
