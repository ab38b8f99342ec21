"""A lowered file: its functions and classes, and what its top-level names stand for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, NamedTuple

from devlint.ir import operations as ir
from devlint.ir.operations import Import, Op

CLASS_BODY = "<class>"
NO_OPERATION = Op()  # What a variable or a constant is the result of.


@dataclass(slots=True)
class Defined(Op):
    """A top-level `def` or `class`."""

    is_class: bool
    index: int


@dataclass(slots=True)
class Assigned(Op):
    """A global variable. One that is assigned once, as in `F = nn.functional`, is an alias."""

    alias: str


Name = Import | Defined | Assigned
_KINDS: list[Any] = [k for k in vars(ir).values() if type(k) is type and k.__base__ is Op]
_KINDS += [Defined, Assigned]
for _number, _kind in enumerate(_KINDS):
    _kind.number = _number
# With the number twice, even an operation without fields gives a tuple.
_READERS = {k: attrgetter("number", "number", *[f.name for f in fields(k)]) for k in _KINDS}
_OPERANDS = {k: [each for each in fields(k) if "Register" in str(each.type)] for k in _KINDS}
_OPERANDS[Op] = []
_SINGLE = {k: [f.name for f in found if f.type == "Register"] for k, found in _OPERANDS.items()}
_SEVERAL = {k: [f.name for f in found if f.type != "Register"] for k, found in _OPERANDS.items()}


def operands(op: Op) -> list[int]:
    """The registers that an operation reads, or for `Bind` writes."""
    found = []
    for name in _SINGLE[type(op)]:
        found.append(getattr(op, name))
    for name in _SEVERAL[type(op)]:
        for each in getattr(op, name):
            if each is not None:
                found.append(each[1] if type(each) is tuple else each)  # A keyword has its name.
    return found


def path_of(ops: Sequence[Op], slots: Sequence[str], register: int | None) -> str:
    """The variable or dotted name that a register was read from, if there is one."""
    if register is not None and register >= 0:
        op = ops[register]
        register = op.slot if type(op) is ir.Attribute or type(op) is ir.Global else None
    return slots[~register] if register else ""


class Parameter(NamedTuple):
    name: str
    kind: str  # "", "keyword", "*" or "**".
    types: tuple[str, ...]  # The last part of each name in its annotation, in lower case.
    default: int | None  # A register.


class FunctionCode(NamedTuple):
    """Parameter `n` has the slot `~n`. A file's top level is function 0, and has no name.

    The body of a class that has variables is a function too. All of it runs as defaults do.
    """

    name: str
    owner: int | None  # Its class.
    parent: int | None  # The function that it is nested in.
    decorators: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    returns: str
    start: int  # The operations before this one compute the defaults.
    ops: tuple[Op, ...]
    slots: tuple[str, ...]  # Their names, which are empty for constants.
    constants: tuple[tuple[int, Any], ...]  # A slice is a tuple of its bounds, or () if unknown.
    # The globals and paths that it changes, each with "=", "[]" or the name of a method.
    changes: tuple[tuple[str, str], ...]
    own_calls: tuple[str, ...]  # The methods that it calls on its first parameter.
    mentions: tuple[str, ...]  # The globals, attributes and methods that it names.
    closures: tuple[int, ...]
    names_accelerator: bool  # It has a string such as `"cuda"`, `"mps"` or `"nccl"`.
    defined_at: int  # How many top-level operations come before it.


class ClassCode(NamedTuple):
    name: str
    bases: tuple[str, ...]
    decorators: tuple[str, ...]
    methods: dict[str, int]
    variables: tuple[str, ...]


class ModuleCode(NamedTuple):
    functions: tuple[FunctionCode, ...]
    classes: tuple[ClassCode, ...]
    names: dict[str, Name]
    star_imports: tuple[Import, ...]
    unlowered: tuple[str, ...] = ()  # The names in annotations and decorators' calls.
    own_imports: tuple[tuple[int, Import], ...] = ()  # Each after so many top-level operations.
    sure_imports: tuple[Import, ...] = ()  # Those outside any function, branch or `try`.


def to_plain(code: ModuleCode) -> Any:
    """The same in built-in types alone, for the cache."""
    functions = [
        (*f._replace(parameters=(), ops=()), [*map(tuple, f.parameters)], _plain(f.ops))
        for f in code.functions
    ]
    names = dict(zip(code.names, _plain(code.names.values()), strict=True))
    own = [(at, *_plain([entry])) for at, entry in code.own_imports]
    imports = (_plain(code.star_imports), code.unlowered, own, _plain(code.sure_imports))
    return (functions, [*map(tuple, code.classes)], names, *imports)


def from_plain(data: Any) -> ModuleCode:
    functions, classes, names, stars, unlowered, own, sure = data
    made = [
        FunctionCode._make(f)._replace(parameters=tuple(map(Parameter._make, p)), ops=_typed(ops))
        for *f, p, ops in functions
    ]
    return ModuleCode(
        tuple(made),
        tuple(map(ClassCode._make, classes)),
        dict(zip(names, _typed(names.values()), strict=True)),
        _typed(stars),
        unlowered,
        tuple([(at, *_typed([entry])) for at, entry in own]),
        _typed(sure),
    )


def _plain(ops: Iterable[Op]) -> list[Any]:
    return [_READERS[type(op)](op) for op in ops]


def _typed(plain: Iterable[Any]) -> tuple[Any, ...]:
    return tuple([_KINDS[each[0]](*each[2:]) for each in plain])
