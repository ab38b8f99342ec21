"""The codemods that several rules share."""

from __future__ import annotations

from typing import Any

import libcst as cst

from devlint.rules.fixes.editor import Codemod

_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript)
_TIGHT_EQUAL = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


def parenthesised(node: Any) -> Any:
    return node if node.lpar else node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def atom(node: cst.BaseExpression) -> cst.BaseExpression:
    """The expression in a form that an attribute can follow."""
    return node if isinstance(node, _ATOMS) else parenthesised(node)


def keyword(name: str, value: cst.BaseExpression) -> cst.Arg:
    return cst.Arg(value, cst.Name(name), _TIGHT_EQUAL)


def method_call(receiver: cst.BaseExpression, name: str, *arguments: str) -> cst.Call:
    given = [cst.Arg(cst.parse_expression(each)) for each in arguments]
    return cst.Call(cst.Attribute(atom(receiver), cst.Name(name)), given)


class ExpressionCodemod(Codemod):
    """One that applies to an expression of any type."""

    def rewrite(self, node: cst.BaseExpression) -> cst.BaseExpression:
        raise NotImplementedError

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        is_expression = isinstance(updated_node, cst.BaseExpression)
        return self.rewrite(updated_node) if is_expression else updated_node


class AppendMethod(ExpressionCodemod):
    def __init__(self, name: str, *arguments: str) -> None:
        self.name, self.arguments = name, arguments

    def rewrite(self, node: cst.BaseExpression) -> cst.BaseExpression:
        return method_call(node, self.name, *self.arguments)


class Replace(ExpressionCodemod):
    def __init__(self, code: str) -> None:
        self.code = code

    def rewrite(self, node: cst.BaseExpression) -> cst.BaseExpression:
        return cst.parse_expression(self.code).with_changes(lpar=node.lpar, rpar=node.rpar)


class MoveHalves(ExpressionCodemod):
    """Moves both tensors of a pair."""

    def __init__(self, device: str) -> None:
        self.device = device

    def rewrite(self, node: cst.BaseExpression) -> cst.BaseExpression:
        half = cst.Name("half_" if self.device.partition(".")[0] == "half" else "half")
        each = cst.GeneratorExp(
            method_call(half, "to", self.device), cst.CompFor(half, node), (), ()
        )
        return cst.Call(cst.Name("tuple"), [cst.Arg(each)])


class AddKeyword(Codemod):
    """`margin` is the indentation of the last argument, if that has a line of its own."""

    def __init__(self, name: str, value: str, margin: str | None) -> None:
        self.argument, self.margin = keyword(name, cst.parse_expression(value)), margin

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        if not updated_node.args:
            return updated_node.with_changes(args=[self.argument])
        *others, last = updated_node.args
        added = self.argument.with_changes(
            comma=last.comma, whitespace_after_arg=last.whitespace_after_arg
        )
        comma = cst.Comma(whitespace_after=cst.SimpleWhitespace(" "))
        gaps = [getattr(last.comma, "whitespace_after", None), last.whitespace_after_arg]
        ending = next((gap for gap in gaps if isinstance(gap, cst.ParenthesizedWhitespace)), None)
        if isinstance(last.comma, cst.Comma) and ending and self.margin is not None:
            # The comment at the end of the line stays with its argument.
            line = cst.ParenthesizedWhitespace(
                ending.first_line, last_line=cst.SimpleWhitespace(self.margin)
            )
            comma = last.comma.with_changes(whitespace_after=line)
            rest = cst.Comma(
                whitespace_after=ending.with_changes(first_line=cst.TrailingWhitespace())
            )
            added = self.argument.with_changes(comma=rest)
        value = (
            parenthesised(last.value) if isinstance(last.value, cst.GeneratorExp) else last.value
        )
        last = last.with_changes(
            value=value, comma=comma, whitespace_after_arg=cst.SimpleWhitespace("")
        )
        return updated_node.with_changes(args=[*others, last, added])


class InsertStatement(Codemod):
    """Puts a line before or after a statement."""

    def __init__(self, code: str, after: bool, blank_lines: int = 0) -> None:
        blank = [cst.EmptyLine(indent=False)] * blank_lines
        self.line, self.after = cst.parse_statement(code).with_changes(leading_lines=blank), after

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        pair = [updated_node, self.line] if self.after else [self.line, updated_node]
        return cst.FlattenSentinel(pair)
