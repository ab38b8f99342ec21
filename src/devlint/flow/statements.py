"""Interprets statements: blocks, branches and loops."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import libcst as cst

from devlint.flow import assignments, conditions, indexing, meetings, symbols
from devlint.flow.facts import Escape
from devlint.flow.frame import Closure, Frame, Loop
from devlint.flow.library import moves
from devlint.flow.values import NONE, UNKNOWN, Kind, Value, leaves
from devlint.knowledge import ecosystem
from devlint.source.outline import Import
from devlint.source.tree import code_of, dotted, walk

# A loop gets a second pass to see what the first one carried over. Deeper ones don't.
_MAX_REPEATED_LOOPS = 3
_DEVICE_ERRORS = re.compile(r"\b(?:Type|Attribute)Error\b")


def run_function(frame: Frame, body: cst.BaseSuite) -> None:
    run_block(frame, body.body)
    if frame.live and frame.returned:
        frame.returned.append(NONE)


def run_block(frame: Frame, body: Iterable[cst.CSTNode]) -> None:
    for node in body:
        if not frame.live:
            return
        if handler := _HANDLERS.get(type(node)):
            frame.statement = node
            handler(frame, node)


def _block(frame: Frame, node: Any) -> Callable[[], None]:
    """Runs the suite of a clause, if there is a clause."""
    return lambda: run_block(frame, node.body.body if node else ())


def _expression(frame: Frame, node: cst.Expr) -> None:
    frame.evaluate(node.value)
    if isinstance(node.value, cst.Call):
        moves.note_if_discarded(frame, node.value)


def _assign(frame: Frame, node: cst.Assign | cst.AnnAssign) -> None:
    if node.value is not None:
        value = frame.operand(node.value)
        targets = (
            [t.target for t in node.targets] if isinstance(node, cst.Assign) else [node.target]
        )
        for target in targets:
            assignments.assign(frame, target, value)


def _return(frame: Frame, node: cst.Return) -> None:
    value = frame.evaluate(node.value) if node.value else NONE
    frame.returned.append(value)
    if frame.call is None:
        meetings.escape(frame, node, value, Escape.RETURNED)
    frame.live = False


def _raise(frame: Frame, node: cst.Raise) -> None:
    frame.live = False


def _leave_loop(frame: Frame, node: cst.Break | cst.Continue) -> None:
    if frame.loops:
        frame.loops[-1].exits.append(frame.scope.changes_since(frame.loops[-1].mark))
    frame.live = False


def _assert(frame: Frame, node: cst.Assert) -> None:
    frame.evaluate(node.test)
    conditions.assume(frame, node.test, True)


def _delete(frame: Frame, node: cst.Del) -> None:
    for target in getattr(node.target, "elements", [node]):
        if name := dotted(target.target if target is node else target.value):
            frame.scope.set(name, UNKNOWN._replace(doubtful=True))


def _if(frame: Frame, node: cst.If) -> None:
    orelse = node.orelse
    otherwise = partial(_if, frame, orelse) if isinstance(orelse, cst.If) else _block(frame, orelse)
    conditions.either(frame, node.test, _block(frame, node), otherwise)


def _for(frame: Frame, node: cst.For) -> None:
    source = frame.operand(node.iter)

    def start() -> None:
        frame.statement = node
        assignments.assign(frame, node.target, indexing.iterate(frame, node.target, source))

    _loop(frame, node, start)


def _while(frame: Frame, node: cst.While) -> None:
    def start() -> None:
        frame.evaluate(node.test)

    _loop(frame, node, start)


def _loop(frame: Frame, node: cst.For | cst.While, start: Callable[[], None]) -> None:
    scope, guards = frame.scope, frame.guards
    for _ in range(2 if len(frame.loops) < _MAX_REPEATED_LOOPS else 1):
        loop = Loop(scope.mark())
        frame.loops.append(loop)
        start()
        run_block(frame, node.body.body)
        if frame.live:
            loop.exits.append(scope.changes_since(loop.mark))
        frame.loops.pop()
        scope.roll_back(loop.mark)
        names = {name: None for changes in loop.exits for name in changes if name in scope.values}
        before = [_shape(scope.values[name]) for name in names]
        scope.merge([{}, *loop.exits])
        frame.live, frame.guards = True, guards
        if before == [_shape(scope.values.get(name, UNKNOWN)) for name in names]:
            break
    conditions.alternatives(frame, [_block(frame, node.orelse), lambda: None])


def _shape(value: Value) -> object:
    """What must change for another pass to find something new."""
    return [
        (leaf.kind, bool(leaf.anchors), leaf.origins, leaf.marks, conditions.truth(leaf))
        for leaf in leaves(value)
    ]


def _with(frame: Frame, node: cst.With) -> None:
    outer = frame.default_device
    for item in node.items:
        value = frame.operand(item.item)
        callee = dotted(item.item.func) if isinstance(item.item, cst.Call) else None
        is_scope = (callee or "").rpartition(".")[2] in ecosystem.DEFAULT_DEVICE_SCOPES
        if is_scope or (value.value.kind is Kind.DEVICE and not value.value.on_cpu):
            frame.default_device = True
        if item.asname:
            assignments.assign(frame, item.asname.name, value)
    run_block(frame, node.body.body)
    frame.default_device = outer


def _try(frame: Frame, node: cst.Try | cst.TryStar) -> None:
    def attempt() -> None:
        outer = frame.catches_errors
        caught = " ".join(code_of(handler.type) for handler in node.handlers if handler.type)
        frame.catches_errors = outer or _DEVICE_ERRORS.search(caught) is not None
        run_block(frame, node.body.body)
        frame.catches_errors = outer
        _block(frame, node.orelse)()

    conditions.alternatives(frame, [attempt, *(_block(frame, each) for each in node.handlers)])
    live, frame.live = frame.live, True
    _block(frame, node.finalbody)()
    frame.live &= live


def _match(frame: Frame, node: cst.Match) -> None:
    frame.evaluate(node.subject)

    def case(clause: cst.MatchCase) -> None:
        for part in walk(clause.pattern):
            captured = getattr(part, "name", None) or getattr(part, "rest", None)
            if isinstance(captured, cst.Name):
                frame.scope.set(captured.value, UNKNOWN)
        run_block(frame, clause.body.body)

    conditions.alternatives(frame, [*(partial(case, each) for each in node.cases), lambda: None])


def _define(frame: Frame, node: cst.FunctionDef | cst.ClassDef) -> None:
    name = node.name.value
    if frame.function is None and frame.enclosing is None:
        return  # The outline has the definitions at the top of a file.
    if isinstance(node, cst.ClassDef):
        is_outlined = name in frame.module.outline.local_only
        frame.scope.set(name, None if is_outlined else UNKNOWN)
    else:
        frame.closures.append(Closure(node, frame, frame.unit))
        frame.scope.set(name, Value(Kind.FUNCTION, data=frame.closures[-1]))


def _import(frame: Frame, node: cst.Import | cst.ImportFrom) -> None:
    if frame.function is None or isinstance(node.names, cst.ImportStar):
        return
    for alias in node.names:
        name = alias.evaluated_name
        if isinstance(node, cst.ImportFrom):
            target = Import(dotted(node.module) or "", name, len(node.relative))
        else:
            name = name if alias.asname else name.partition(".")[0]
            target = Import(name)
        symbol = frame.module.imported(target)
        frame.scope.set(alias.evaluated_alias or name, symbols.value_of(frame, alias, symbol))


_HANDLERS: dict[type, Callable[[Frame, Any], None]] = {
    cst.SimpleStatementLine: lambda frame, node: run_block(frame, node.body),
    cst.Expr: _expression,
    cst.Assign: _assign,
    cst.AnnAssign: _assign,
    cst.AugAssign: assignments.augment,
    cst.Return: _return,
    cst.Raise: _raise,
    cst.Break: _leave_loop,
    cst.Continue: _leave_loop,
    cst.Assert: _assert,
    cst.Del: _delete,
    cst.If: _if,
    cst.For: _for,
    cst.While: _while,
    cst.With: _with,
    cst.Try: _try,
    cst.TryStar: _try,
    cst.Match: _match,
    cst.FunctionDef: _define,
    cst.ClassDef: _define,
    cst.Import: _import,
    cst.ImportFrom: _import,
}
