"""Small edits. New code is built as LibCST nodes, and the code around it is never reprinted."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import libcst as cst

from devlint.diagnostic import Edit, Fix, Location
from devlint.flow.facts import Site
from devlint.source.tree import code_of

_TIGHT_EQUAL = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript)


def make_fix(message: str, edits: Iterable[Edit], doubt: str = "") -> Fix:
    """A fix that is safe unless there is a doubt, which then ends its message."""
    unique = tuple(sorted(dict.fromkeys(edits), key=lambda edit: edit.location))
    return Fix("unsafe", f"{message}; {doubt}", unique) if doubt else Fix("safe", message, unique)


def combine(fixes: Sequence[Fix | None]) -> Fix | None:
    """One fix that makes all of these, graded as the worst."""
    found = [fix for fix in fixes if fix]
    if len(found) < len(fixes) or not found:
        return None
    worst = max(found, key=lambda fix: fix.applicability)
    changes = dict.fromkeys(edit for fix in found for edit in fix.edits)
    return Fix(worst.applicability, worst.message, tuple(sorted(changes, key=lambda e: e.location)))


def insert(at: Location, content: str) -> Edit:
    return Edit(content, at, at)


def replace(site: Site, code: str) -> Edit:
    return Edit(code_of(cst.parse_expression(code)), *site.unit.tree.span(site.node))


def replace_between(site: Site, first: cst.CSTNode, last: cst.CSTNode, content: str) -> Edit:
    """Replace what lies after `first`, up to the end of `last`."""
    return Edit(content, outer_span(site.at(first))[1], outer_span(site.at(last))[1])


def append_method(site: Site, name: str, argument: str | None = None) -> list[Edit]:
    """`expression` becomes `expression.name(argument)`."""
    arguments = [cst.Arg(cst.parse_expression(argument))] if argument else []
    return append(site, "." + code_of(cst.Call(cst.Name(name), arguments)))


def append(site: Site, suffix: str) -> list[Edit]:
    start, end = outer_span(site)
    if isinstance(site.node, ATOMS) or getattr(site.node, "rpar", None):
        return [insert(end, suffix)]
    return [insert(start, "("), insert(end, ")" + suffix)]


def wrap(site: Site, callee: str) -> list[Edit]:
    start, end = outer_span(site)
    return [insert(start, f"{callee}("), insert(end, ")")]


def add_keyword(site: Site, name: str, value: str) -> list[Edit]:
    """Add an argument to a call, on its own line if the last one has its own."""
    call = cst.ensure_type(site.node, cst.Call)
    text = code_of(cst.Arg(cst.parse_expression(value), cst.Name(name), _TIGHT_EQUAL))
    tree = site.unit.tree
    closing = tree.span(call)[1]
    if not call.args:
        return [insert(Location(closing.row, closing.column - 1), text)]
    last = call.args[-1]
    start, end = outer_span(site.at(last.value))
    if isinstance(last.value, cst.GeneratorExp) and not last.value.lpar:
        return [insert(start, "("), insert(end, f"), {text}")]
    first = tree.span(last)[0]
    indent = site.unit.lines[first.row - 1][: first.column - 1]
    if isinstance(last.comma, cst.Comma) and not indent.strip():
        comma = tree.span(last.comma)[0]
        if comma.row == end.row < closing.row:
            line_end = Location(end.row, len(site.unit.lines[end.row - 1]) + 1)
            return [insert(line_end, f"\n{indent}{text},")]
    return [insert(end, f", {text}")]


def insert_statement(site: Site, code: str, after: bool) -> list[Edit]:
    """Put a line before or after the simple statement or block at `site`, if it has its own."""
    start, end = site.unit.tree.span(site.node)
    lines = site.unit.lines
    indent, rest = lines[start.row - 1][: start.column - 1], lines[end.row - 1][end.column - 1 :]
    line = code_of(cst.parse_statement(code)).rstrip()
    if indent.strip() or (after and rest.strip() and not rest.lstrip().startswith("#")):
        return []
    if after:
        return [insert(Location(end.row, len(lines[end.row - 1]) + 1), f"\n{indent}{line}")]
    return [insert(start, f"{line}\n{indent}")]


def outer_span(site: Site) -> tuple[Location, Location]:
    node, tree = site.node, site.unit.tree
    left, right = getattr(node, "lpar", None), getattr(node, "rpar", None)
    if left and right and isinstance(node, cst.BaseExpression):
        return tree.span(left[0])[0], tree.span(right[-1])[1]
    return tree.span(node)
