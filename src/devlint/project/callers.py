"""Finds the code that may use a function. Only the summaries of that code can say that it does."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from devlint import ir
from devlint.knowledge import ecosystem
from devlint.project.imports import Project
from devlint.project.symbols import Class, Function, Module


class Search(NamedTuple):
    """The functions of one file that mention a name, or all of them."""

    module: Module
    name: str

    def functions(self) -> list[Function]:
        found = self.module.mentioning(self.name) if self.name else self.module.functions()
        return [*dict.fromkeys(each.outermost for each in found)]


def searches(project: Project, function: Function) -> Iterator[Search]:
    """Where its callers may be, starting with its own file."""
    owner, is_implicit = function.owner, function.name in ("__call__", "forward")
    if function.outermost is not function:
        yield Search(function.module, "")
        return
    words = [function.name] if owner and not is_implicit else []
    for module in project.users(owner or function, *words):
        yield Search(module, "" if is_implicit else function.name)


def possible_callers(project: Project, function: Function) -> Iterator[Function]:
    """The outermost functions that mention it, starting with those of its own file."""
    if function.outermost is not function:
        return iter([function.outermost])
    return (each for search in searches(project, function) for each in search.functions())


def setters(module: Module, name: str) -> list[Function]:
    """The functions that may assign an attribute of this name, or of a computed one."""
    changing = [module.function(index) for index, _ in module.assigned.get(name, ())]
    return changing + module.mentioning("setattr", "vars", "__dict__")


def prepares_data(project: Project, symbol: Function | Class) -> bool:
    """Whether it is given to a loader or a dataset, as a `collate_fn` or a transform."""
    for word in ("collate_fn", "transform", *ecosystem.COMPOSING):
        for module in project.users(symbol, word):
            for function in module.mentioning(symbol.name):
                given = (n for op in function.code.ops for n in _data_code(function, op))
                if any(module.resolve(function.spelling(n)) is symbol for n in given):
                    return True
    return False


def _data_code(function: Function, op: ir.Op) -> list[int]:
    """The operands that this operation will run on the rows of a dataset."""
    if isinstance(op, ir.Mapping):
        pairs = zip(op.keys, op.values, strict=True)
        return [value for key, value in pairs if function.constants.get(key or 0) == "collate_fn"]
    if not isinstance(op, ir.Call):
        return []
    given = [register for name, register in op.keywords if name in ecosystem.DATA_ARGUMENTS]
    if function.callee_name(op) in ecosystem.COMPOSING and op.arguments:
        given = function.subtree(op.arguments[0])
    binds = function.ops(ir.Bind) if given else ()
    return given + [bind.value for _, bind in binds if bind.slot in given]
