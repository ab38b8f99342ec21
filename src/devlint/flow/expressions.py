"""Evaluates expressions to abstract values."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import libcst as cst

from devlint.flow import assignments, attributes, calls, conditions, indexing, meetings, symbols
from devlint.flow.conditions import constant
from devlint.flow.facts import Escape, Operand
from devlint.flow.frame import Closure, Frame
from devlint.flow.library import moves
from devlint.flow.values import (
    NONE,
    NUMBER,
    PLAIN,
    UNKNOWN,
    Kind,
    Value,
    element,
    join,
    join_all,
    mapping,
    sequence,
)

_CONSTANTS = {"None": NONE, "True": constant(True), "False": constant(False)}
_DEVICE_STRING = re.compile(r"(?:cpu|cuda|mps|xpu)(?::\d+)?")


def evaluate(frame: Frame, node: cst.BaseExpression) -> Value:
    handler = _HANDLERS.get(type(node))
    return handler(frame, node) if handler else UNKNOWN


def _name(frame: Frame, node: cst.Name) -> Value:
    value = frame.lookup(node.value) or _CONSTANTS.get(node.value)
    if value is None:
        value = symbols.value_of(frame, node, frame.module.resolve(node.value))
    return moves.as_device_if_named(frame, node, value) if value.kind is Kind.UNKNOWN else value


def _integer(frame: Frame, node: cst.Integer) -> Value:
    return constant(int(node.value)) if node.value.isdigit() and len(node.value) < 9 else NUMBER


def _string(frame: Frame, node: cst.SimpleString) -> Value:
    if len(node.value) > 64:
        return PLAIN
    text = node.raw_value
    if _DEVICE_STRING.fullmatch(text):
        return moves.device_literal(frame, node, text)
    return Value(Kind.PLAIN, data=text)


def _formatted(frame: Frame, node: cst.FormattedString) -> Value:
    for part in node.parts if len(node.end) == 1 else ():  # Triple quotes count as prose.
        if isinstance(part, cst.FormattedStringExpression):
            frame.evaluate(part.expression)
    first = node.parts[0] if node.parts else None
    is_device = isinstance(first, cst.FormattedStringText) and first.value == "cuda:"
    return moves.chosen_device() if is_device else PLAIN


def _sequence(frame: Frame, node: cst.Tuple | cst.List | cst.Set) -> Value:
    items: list[Value] = []
    exact = True
    for item in node.elements:
        operand = frame.operand(item.value)
        if not isinstance(item, cst.StarredElement):
            items.append(operand.value)
        elif operand.value.kind is Kind.SEQUENCE and operand.value.exact:
            items += operand.value.items
        else:
            items.append(indexing.iterate(frame, item, operand).value)
            exact = False
    return sequence(items, exact)


def _dict(frame: Frame, node: cst.Dict) -> Value:
    keys, items = [], []
    for item in node.elements:
        if isinstance(item, cst.DictElement):
            keys.append(indexing.key_of(frame.evaluate(item.key)))
            items.append(frame.evaluate(item.value))
        else:
            spread = frame.evaluate(item.value)
            keys.append(None)
            items.append(element(spread) if spread.is_container else UNKNOWN)
    return mapping(items, None if None in keys else keys)


def _comprehension(frame: Frame, node: Any) -> Value:
    scope, guards, statement = frame.scope, frame.guards, frame.statement
    mark = scope.mark()
    clause: cst.CompFor | None = node.for_in
    while clause:
        source = frame.operand(clause.iter)
        frame.statement = clause
        assignments.assign(frame, clause.target, indexing.iterate(frame, clause.target, source))
        for condition in clause.ifs:
            frame.evaluate(condition.test)
            conditions.assume(frame, condition.test, True)
        clause = clause.inner_for_in
    if isinstance(node, cst.DictComp):
        frame.evaluate(node.key)
        made = mapping([frame.evaluate(node.value)])
    else:
        made = sequence([frame.evaluate(node.elt)], exact=False)
    scope.roll_back(mark)
    frame.guards, frame.statement = guards, statement
    return made


def _binary(frame: Frame, node: cst.BinaryOperation) -> Value:
    left, right = frame.operand(node.left), frame.operand(node.right)
    return assignments.operate(frame, node, left, right)


def _unary(frame: Frame, node: cst.UnaryOperation) -> Value:
    value = frame.evaluate(node.expression)
    if isinstance(node.operator, cst.Not):
        if value.kind is Kind.FLAG:
            return value._replace(data=not value.data)
        known = conditions.truth(value)
        return NUMBER if known is None else constant(not known)
    if value.kind is Kind.PLAIN:
        negated = isinstance(node.operator, cst.Minus) and type(value.data) is int
        return constant(-value.data) if negated else NUMBER
    return value._replace(ref=None)


def _boolean(frame: Frame, node: cst.BooleanOperation) -> Value:
    left = frame.evaluate(node.left)
    is_and = isinstance(node.operator, cst.And)
    known = conditions.truth(left)
    if known is not None and known != is_and:
        return left
    guards, mark = frame.guards, frame.scope.mark()
    conditions.assume(frame, node.left, is_and)
    right = frame.evaluate(node.right)
    frame.scope.roll_back(mark)
    frame.guards = guards
    if known is not None:
        return right
    flags = [side for side in (left, right) if side.kind is Kind.FLAG]
    if flags:
        return flags[0]
    return join(left if is_and else left._replace(doubtful=False), right)


def _comparison(frame: Frame, node: cst.Comparison) -> Value:
    operands = [frame.operand(node.left), *(frame.operand(c.comparator) for c in node.comparisons)]
    operator = node.comparisons[0].operator
    left, right = operands[0].value, operands[1].value
    differs = isinstance(operator, cst.IsNot | cst.NotEqual | cst.NotIn)
    if right.kind is Kind.NONE:
        known = conditions.is_none(left)
        return NUMBER if known is None else constant(known != differs)
    if type(left.data) is str is type(right.data) and isinstance(
        operator, cst.Equal | cst.NotEqual
    ):
        is_literal = Kind.LIBRARY not in (left.kind, right.kind) and Kind.PLAIN in (
            left.kind,
            right.kind,
        )
        if is_literal and not (left.doubtful or right.doubtful):
            return constant((left.data == right.data) != differs)
    for literal, subject in ((right, left), (left, right)):
        if literal.kind is Kind.DEVICE and type(literal.data) is str:
            if literal.data.startswith(("cuda", "cpu")):
                return conditions.flag(
                    literal.data.startswith("cuda") != differs, moves.subject(subject)
                )
            return NUMBER
    if left.kind is Kind.FLAG:
        is_zero = isinstance(operator, cst.Equal | cst.Is) and right.data in (0, False)
        return left._replace(data=left.data != is_zero)
    if isinstance(operator, cst.Is | cst.IsNot | cst.In | cst.NotIn):
        return NUMBER
    if left.is_container or right.is_container:
        return NUMBER
    return meetings.meet(frame, node, lenient=operands)._replace(dtype="bool")


def _conditional(frame: Frame, node: cst.IfExp) -> Value:
    found: list[Value] = []
    conditions.either(
        frame,
        node.test,
        lambda: found.append(frame.evaluate(node.body)),
        lambda: found.append(frame.evaluate(node.orelse)),
    )
    return join_all(found)


def _lambda(frame: Frame, node: cst.Lambda) -> Value:
    frame.closures.append(Closure(node, frame, frame.unit))
    return Value(Kind.FUNCTION, data=frame.closures[-1])


def _named(frame: Frame, node: cst.NamedExpr) -> Value:
    value = frame.evaluate(node.value)
    assignments.assign(frame, node.target, Operand(node.value, value))
    return value


def _yield(frame: Frame, node: cst.Yield) -> Value:
    if isinstance(node.value, cst.From):
        value = indexing.iterate(frame, node, frame.operand(node.value.item)).value
    else:
        value = frame.evaluate(node.value) if node.value else NONE
    frame.yielded.append(value)
    if frame.call is None:
        meetings.escape(frame, node, value, Escape.RETURNED)
    return UNKNOWN


_HANDLERS: dict[type, Callable[[Frame, Any], Value]] = {
    cst.Name: _name,
    cst.Attribute: attributes.evaluate,
    cst.Call: calls.evaluate,
    cst.Subscript: indexing.evaluate,
    cst.Integer: _integer,
    cst.Float: lambda frame, node: NUMBER,
    cst.Imaginary: lambda frame, node: NUMBER,
    cst.Ellipsis: lambda frame, node: Value(Kind.PLAIN, data=...),
    cst.SimpleString: _string,
    cst.ConcatenatedString: lambda frame, node: PLAIN,
    cst.FormattedString: _formatted,
    cst.Tuple: _sequence,
    cst.List: _sequence,
    cst.Set: _sequence,
    cst.Dict: _dict,
    cst.ListComp: _comprehension,
    cst.SetComp: _comprehension,
    cst.GeneratorExp: _comprehension,
    cst.DictComp: _comprehension,
    cst.BinaryOperation: _binary,
    cst.UnaryOperation: _unary,
    cst.BooleanOperation: _boolean,
    cst.Comparison: _comparison,
    cst.IfExp: _conditional,
    cst.Lambda: _lambda,
    cst.NamedExpr: _named,
    cst.Yield: _yield,
    cst.Await: lambda frame, node: frame.evaluate(node.expression),
}
