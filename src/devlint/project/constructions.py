"""What a file's own calls give to the constructor of one of its classes, going by spelling."""

from __future__ import annotations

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
    first, *others = _makers(constructor, number) or [None]
    return first if isinstance(first, Class) and all(each is first for each in others) else None


def is_given_tensor(constructor: Function, number: int) -> bool:
    """Whether a call in the file is like `Model(torch.ones(4))`."""
    names = (each.partition(".") for each in _makers(constructor, number) if isinstance(each, str))
    return any(home == "torch" and name in factories.ALL for home, _, name in names)


def _makers(constructor: Function, number: int) -> list[Symbol]:
    """What is called to make the argument, in each call."""
    module, owner = constructor.module, constructor.owner
    name, kind, _, _ = constructor.code.parameters[number]
    users = module.mentioning(owner.name) if owner and "*" not in kind else ()
    found = []
    for function in users:
        for _, op in function.ops(ir.Call):
            if owner and function.callee(op) == owner.name:
                position = None if kind or op.starred else number - 1
                found.append(_maker(function, op.argument(position, name)))
    return found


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
