"""Finds the code that may use a function. Only the summaries of that code can say that it does."""

from __future__ import annotations

from collections.abc import Iterator

from devlint.ir.code import Op
from devlint.knowledge import ecosystem
from devlint.project.imports import Project
from devlint.project.symbols import Class, Function, Module


def possible_callers(project: Project, function: Function) -> Iterator[Function]:
    """The outermost functions that mention it, starting with those of its own file."""
    if function.outermost is not function:
        yield function.outermost
        return
    owner, is_implicit = function.owner, function.name in ("__call__", "forward")
    users = project.users(owner or function, *[function.name] * bool(owner and not is_implicit))
    for module in users:
        mentions = _mentions(module)
        names = sorted(module.spellings(frozenset([function.name])))
        indices = [index for name in names for index in mentions.get(name, ())]
        for index in range(len(module.code.functions)) if is_implicit else indices:
            yield module.function(index).outermost


def _mentions(module: Module) -> dict[str, list[int]]:
    def compute() -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, code in enumerate(module.code.functions):
            for name in {
                *code.slots,
                *(op[2] for op in code.ops if op[0] in ("call", "attribute")),
            }:
                found.setdefault(name, []).append(index)
        return found

    return module.files.remember(module.memo, ("mentions",), compute)


def prepares_data(project: Project, symbol: Function | Class) -> bool:
    """Whether it is given to a loader or a dataset, as a `collate_fn` or a transform."""
    for word in ("collate_fn", "transform", *ecosystem.COMPOSING):
        for module in project.users(symbol, word):
            names = module.spellings(frozenset([symbol.name]))
            for index in {n for name in names for n in _mentions(module).get(name, ())}:
                function = module.function(index)
                for register in (r for op in function.code.ops for r in _data_code(function, op)):
                    op = function.code.ops[register] if register >= 0 else ("",)
                    path = function.callee(op) if op[0] == "call" else function.path(register)
                    if module.resolve(path) is symbol:
                        return True
    return False


def _data_code(function: Function, op: Op) -> list[int]:
    """The operands that this operation will run on the rows of a dataset."""
    if op[0] == "mapping":
        constants = dict(function.code.constants)
        return [v for k, v in zip(*op[1:], strict=True) if constants.get(k) == "collate_fn"]
    if op[0] != "call":
        return []
    if function.callee(op).rpartition(".")[2] in ecosystem.COMPOSING and op[3]:
        return function.subtree(op[3][0])
    return [register for name, register in op[4] if name in ecosystem.DATA_ARGUMENTS]
