"""The intermediate representation.

An operand is a register. Register `n >= 0` holds the result of operation `n`. A negative one is a
slot: a variable, a dotted path such as `self.mask`, or a constant. 0 in a `slot` field means none.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

Op = tuple[Any, ...]
CLASS_BODY = "<class>"

# The fields that follow each operation's name. `%` marks registers, and `@` the index of an
# operation. One with an `@end` governs the operations up to there.
FIELDS = {
    "global": "name slot",
    "import": "module member level",
    "attribute": "%holder name slot",
    "item": "%holder %indices",
    "call": "%callee name %arguments %keywords starred slot",  # With a name, it is a method.
    "operate": "operator %left %right",
    "unary": "operator %operand",
    "compare": "operator %operands",
    "sequence": "%items starred kind",
    "mapping": "%keys %values",
    "device": "text",
    "gpu": "%index",  # A CUDA device whose text is computed, as in `f"cuda:{rank}"`.
    "closure": "function",
    "copy": "%value",
    "format": "%parts",
    "unknown": "",
    "iterate": "%source",
    "unpack": "%source index count star",
    "bind": "%slot %value",
    "store": "%holder name slot %value",
    "store_item": "%holder %indices %value",
    "augment": "operator %target %value",
    "discard": "%call",
    "yield": "%value",
    "assume": "%test",
    "if": "%test @otherwise @end",
    "choose": "%test @otherwise @end %then %else",
    "and": "%left %right @end",
    "or": "%left %right @end",
    "either": "@starts @end",
    "loop": "@end",
    "collect": "kind %element @end",
    "with": "%managers @end",
    "catch": "errors @end",
    "finally": "@start @end",
    "return": "%value",
    "raise": "",
    "leave": "",
}


def operands(op: Op) -> list[int]:
    """The registers that an operation reads, or for `bind` writes."""
    fields = zip(FIELDS[op[0]].split(), op[1:], strict=True)
    pending = [given for field, given in fields if field[0] == "%"]
    for each in pending:
        pending += each if type(each) is tuple else ()
    return [each for each in pending if type(each) is int]


def path_of(ops: Sequence[Op], slots: Sequence[str], register: int | None) -> str:
    """The variable or dotted name that a register was read from, if there is one."""
    if register is not None and register >= 0:
        op = ops[register]
        register = op[-1] if op[0] == "attribute" or op[0] == "global" else None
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
    # ("import", module, member, level), ("function", n), ("class", n) or ("variable", alias).
    names: dict[str, Op]
    star_imports: tuple[Op, ...]
    unlowered: tuple[str, ...] = ()  # The names in annotations and decorators' calls.
    own_imports: tuple[tuple[int, Op], ...] = ()  # At the top level, each after so many operations.
    sure_imports: tuple[Op, ...] = ()  # Those outside any function, branch or `try`.

    def plain(self) -> Any:
        """The same in built-in types alone."""
        functions = [(*f[:4], [*map(tuple, f.parameters)], *f[5:]) for f in self.functions]
        return (functions, [*map(tuple, self.classes)], *self[2:])


def from_plain(data: Any) -> ModuleCode:
    functions = (
        FunctionCode._make((*each[:4], tuple(map(Parameter._make, each[4])), *each[5:]))
        for each in data[0]
    )
    return ModuleCode(tuple(functions), tuple(map(ClassCode._make, data[1])), *data[2:])
