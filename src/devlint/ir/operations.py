"""The operations of the intermediate representation (IR).

An operand is a register. Register `n >= 0` holds the result of operation `n`. A negative one is a
slot: a variable, a dotted path such as `self.mask`, or a constant. 0 in a `slot` field means none.
An operation with an `end` governs the operations up to that index, as an `if` does its branches.
"""

from __future__ import annotations

from dataclasses import dataclass

Register = int
Index = int  # Of an operation.


class Op:
    __slots__ = ()


@dataclass(slots=True)
class Global(Op):
    name: str
    slot: int


@dataclass(slots=True, frozen=True)
class Import(Op):
    module: str
    member: str
    level: int


@dataclass(slots=True)
class Attribute(Op):
    holder: Register
    name: str
    slot: int


@dataclass(slots=True)
class Item(Op):
    holder: Register
    indices: tuple[Register, ...]


@dataclass(slots=True)
class Call(Op):
    callee: Register  # For a method, the receiver.
    method: str
    arguments: tuple[Register, ...]
    keywords: tuple[tuple[str, Register], ...]  # The name of `**options` is empty.
    starred: tuple[int, ...]  # The positions of the arguments that have a `*`.
    slot: int

    @property
    def given(self) -> tuple[Register, ...]:
        """All its arguments, with or without a keyword."""
        return (*self.arguments, *(register for _, register in self.keywords))

    def argument(self, position: int | None, keyword: str | None = None) -> Register | None:
        """The one at this position, or else under this keyword."""
        is_positional = position is not None and position < len(self.arguments)
        named = (register for name, register in self.keywords if name == keyword)
        return self.arguments[position or 0] if is_positional else next(named, None)


@dataclass(slots=True)
class Operate(Op):
    operator: str
    left: Register
    right: Register


@dataclass(slots=True)
class Unary(Op):
    operator: str
    operand: Register


@dataclass(slots=True)
class Compare(Op):
    operator: str
    operands: tuple[Register, ...]


@dataclass(slots=True)
class Sequence(Op):
    items: tuple[Register, ...]
    starred: tuple[int, ...]
    kind: str


@dataclass(slots=True)
class Mapping(Op):
    keys: tuple[Register | None, ...]
    values: tuple[Register, ...]


@dataclass(slots=True)
class Device(Op):
    text: str


@dataclass(slots=True)
class Gpu(Op):
    index: Register  # As in `f"cuda:{rank}"`.


@dataclass(slots=True)
class Closure(Op):
    function: int


@dataclass(slots=True)
class Copy(Op):
    value: Register


@dataclass(slots=True)
class Format(Op):
    parts: tuple[Register, ...]


@dataclass(slots=True)
class Iterate(Op):
    source: Register


@dataclass(slots=True)
class Unpack(Op):
    source: Register
    index: int
    count: int
    star: int | None


@dataclass(slots=True)
class Bind(Op):
    slot: Register
    value: Register


@dataclass(slots=True)
class Store(Op):
    holder: Register
    name: str
    slot: int
    value: Register


@dataclass(slots=True)
class StoreItem(Op):
    holder: Register
    indices: tuple[Register, ...]
    value: Register


@dataclass(slots=True)
class Augment(Op):
    operator: str
    left: Register
    right: Register


@dataclass(slots=True)
class Discard(Op):
    call: Register


@dataclass(slots=True)
class Yield(Op):
    value: Register


@dataclass(slots=True)
class Assume(Op):
    test: Register


@dataclass(slots=True)
class If(Op):
    test: Register
    otherwise: Index
    end: Index


@dataclass(slots=True)
class Choose(Op):
    test: Register
    otherwise: Index
    end: Index
    results: tuple[Register, Register]


@dataclass(slots=True)
class And(Op):
    left: Register
    right: Register
    end: Index


@dataclass(slots=True)
class Or(Op):
    left: Register
    right: Register
    end: Index


@dataclass(slots=True)
class Either(Op):
    starts: tuple[Index, ...]
    end: Index


@dataclass(slots=True)
class Loop(Op):
    end: Index


@dataclass(slots=True)
class Collect(Op):
    kind: str
    element: Register
    end: Index


@dataclass(slots=True)
class With(Op):
    managers: tuple[Register, ...]
    end: Index


@dataclass(slots=True)
class Catch(Op):
    errors: tuple[str, ...]
    end: Index


@dataclass(slots=True)
class Finally(Op):
    start: Index
    end: Index


@dataclass(slots=True)
class Return(Op):
    value: Register


@dataclass(slots=True)
class Raise(Op):
    """A `raise`, or a call such as `sys.exit`."""


@dataclass(slots=True)
class Leave(Op):
    """A `break` or a `continue`."""


@dataclass(slots=True)
class Unknown(Op):
    """An expression that isn't lowered."""


def member(op: Op) -> str:
    """The `abs` of `x.abs` or of `x.abs()`. It is empty for other operations."""
    return op.method if type(op) is Call else op.name if type(op) is Attribute else ""


def method(op: Op) -> str:
    """The `abs` of `x.abs()`. It is empty for other operations."""
    return op.method if type(op) is Call else ""


def base(op: Op) -> Register | None:
    """The `x` of `x.abs`, `x.abs()` or `x[0]`."""
    if type(op) is Call:
        return op.callee
    return op.holder if isinstance(op, (Attribute, Item)) else None
