"""What a file's own calls give to the constructor of one of its classes, going by spelling."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint import ir
from devlint.knowledge import factories, operations
from devlint.project import bindings
from devlint.project.iteration import grouped
from devlint.project.symbols import Class, Function, Module, Symbol

Calls = dict[object, list[tuple[Function, int, ir.Call]]]


def calls(module: Module) -> Calls:
    """The file's calls of the project's classes, by class."""
    return module.remember(("built",), partial(_calls, module))


def _calls(module: Module) -> Calls:
    found = ((each, at, op) for each in module.functions() for at, op in each.ops(ir.Call))
    resolved = ((module.resolve(each.callee(op)), (each, at, op)) for each, at, op in found)
    return grouped(pair for pair in resolved if type(pair[0]) is Class)


def given_class(constructor: Function, number: int) -> Class | None:
    """The `Encoder` of `Model(Encoder())`, if each call in the file gives one."""
    first = next(makers := _makers(constructor, number), None)
    return first if isinstance(first, Class) and all(each is first for each in makers) else None


def is_given_tensor(constructor: Function, number: int) -> bool:
    """Whether a call in the file is like `Model(torch.ones(4))`."""
    names = (each.partition(".") for each in _makers(constructor, number) if isinstance(each, str))
    return any(home == "torch" and name in factories.ALL for home, _, name in names)


def _makers(constructor: Function, number: int) -> Iterator[Symbol]:
    """What is called to make the argument, in each call."""
    name, kind, _, _ = constructor.code.parameters[number]
    found = _calls_by_name(constructor.owner) if constructor.owner and "*" not in kind else ()
    for function, op in found:
        yield _maker(function, op.argument(None if kind or op.starred else number - 1, name))


def _calls_by_name(known: Class) -> list[tuple[Function, ir.Call]]:
    """Unlike `calls`, this loads none of the files that the class's own imports."""

    def compute() -> list[tuple[Function, ir.Call]]:
        users = known.module.mentioning(known.name)
        return [(f, op) for f in users for _, op in f.ops(ir.Call) if f.callee(op) == known.name]

    return known.module.remember((_calls_by_name, known), compute)


def _maker(function: Function, register: int | None) -> Symbol:
    if register is not None and function.path(register):
        bound = bindings.of(function, register)
        function, register = (
            (bound[0].function, bound[0].value) if len(bound) == 1 else (function, None)
        )
    while isinstance(op := function.op(register), ir.Call) and op.method in operations.MOVES:
        register = op.callee
    is_named = isinstance(op, ir.Call) and function.path(op.callee)
    return function.module.resolve(function.spelling(register)) if is_named else None
