"""Tells whether the program is waiting for an error, so that raising it is no failure."""

from __future__ import annotations

import ast
import linecache
import os
from functools import cache

from devlint.simulation.sites import Owner, code_of, owners, running_frames

_ASSERTIONS = {"raises", "assertRaises", "assertRaisesRegex"}
_RUNNERS = {"_pytest", "pluggy", "unittest", "runpy", "threading"}


def is_expected(error: Exception, is_probe: bool) -> bool:
    """A test may assert any error. Code tries its luck only with a TypeError, or with a probe.

    Handlers of other errors, or far away, are there for something else, such as full memory.
    """
    name, is_near = type(error).__name__, is_probe or isinstance(error, TypeError)
    for frame in running_frames():
        filename = code_of(frame).co_filename
        if str(frame.f_globals.get("__name__")).partition(".")[0] in _RUNNERS:
            break
        if (owner := owners[filename]) is Owner.NOBODY:
            is_near &= os.path.isabs(filename)  # Code without a file is taken for the project's.
            continue
        asserted, caught = _around(filename, frame.f_lineno)
        fallbacks = {name, "Exception"} if owner is Owner.LIBRARY else {name}
        # Which error a probe raises depends on the call and on torch's build.
        if name in asserted or (is_near and (caught if is_probe else caught & fallbacks)):
            return True
        is_near &= owner is not Owner.PROJECT
    return False


@cache
def _around(filename: str, row: int) -> tuple[set[str], set[str]]:
    """The errors that blocks around a row assert, and those that they catch for good."""
    asserted: set[str] = set()
    caught: set[str] = set()
    pending = [_parsed(filename)]
    while pending:
        node = pending.pop()
        pending += [each for each in ast.iter_child_nodes(node) if _may_hold(each, row)]
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            asserted, caught = set(), set()
        elif isinstance(node, ast.Try) and any(_may_hold(each, row) for each in node.body):
            for handler in node.handlers:
                if not any(isinstance(each, ast.Raise) for each in ast.walk(handler)):
                    caught |= _names(handler.type) if handler.type else {"Exception"}
        calls = [each.context_expr for each in node.items] if isinstance(node, ast.With) else [node]
        for call in calls:
            if isinstance(call, ast.Call) and call.args and _names(call.func) & _ASSERTIONS:
                asserted |= _names(call.args[0])
            elif isinstance(call, ast.Call) and "suppress" in _names(call.func):
                caught.update(*map(_names, call.args))
    return asserted, caught


@cache
def _parsed(filename: str) -> ast.AST:
    try:
        return ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):  # The file has changed since it was imported.
        return ast.Pass()


def _may_hold(node: ast.AST, row: int) -> bool:
    return getattr(node, "lineno", row) <= row <= getattr(node, "end_lineno", row)


def _names(node: ast.expr) -> set[str]:
    if isinstance(node, ast.Tuple):
        return set().union(*map(_names, node.elts))
    return {node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")}
