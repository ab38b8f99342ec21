"""What a function gives, requires and does, in terms of its parameters."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from devlint import ir
from devlint.flow.values import UNBOUND, UNKNOWN, Anchor, Operand, Origin, Value, leaves
from devlint.project.roles import Phase
from devlint.project.symbols import Function

_first = itemgetter(0)


class Call:
    """The evaluated arguments of a call."""

    __slots__ = ("keywords", "options", "registers", "starred", "values")

    def __init__(self, values: list[Value], registers: Sequence[int | None]) -> None:
        self.values, self.registers = values, registers  # The positional ones.
        self.keywords: dict[str, Operand] = {}
        self.starred: Sequence[Operand] = ()  # Of unknown length, and all that come after.
        self.options: Sequence[Operand] = ()  # Mappings with unknown keys.

    @staticmethod
    def of(op: ir.Call, read: Callable[[int], Value]) -> Call:
        """Those of an operation. Starred containers of known length are spelled out."""
        call = Call([*map(read, op.arguments)], op.arguments)
        if op.starred:
            plain: list[Operand] = []
            starred: list[Operand] = []
            for at, operand in enumerate(call.positional):
                value = operand.value
                if starred or (at in op.starred and not (value.kind == "sequence" and value.exact)):
                    starred.append(operand)
                elif at in op.starred:
                    plain += [Operand(None, item) for item in value.items]
                else:
                    plain.append(operand)
            call = Call([each.value for each in plain], [each.register for each in plain])
            call.starred = starred
        for name, register in op.keywords:
            value = read(register)
            if name:
                call.keywords[name] = Operand(register, value)
            elif value.kind == "mapping" and value.exact:
                for key, item in zip(value.keys, value.items, strict=True):
                    call.keywords[str(key)] = Operand(None, item)
            else:
                call.options = [*call.options, Operand(register, value)]
        return call

    def get(self, index: int | None, *names: str) -> Operand | None:
        if index is not None and -len(self.values) <= index < len(self.values):
            return Operand(self.registers[index], self.values[index])
        for name in names:
            if name in self.keywords:
                return self.keywords[name]
        return None

    def value(self, index: int | None, *names: str) -> Value:
        if index is not None and 0 <= index < len(self.values):
            return self.values[index]
        found = self.get(index, *names)
        return found.value if found else UNKNOWN

    @property
    def positional(self) -> list[Operand]:
        return [*map(Operand, self.registers, self.values)]

    @property
    def operands(self) -> list[Operand]:
        return [*self.positional, *self.keywords.values(), *self.starred, *self.options]

    @property
    def everything(self) -> list[Value]:
        if not (self.keywords or self.starred or self.options):
            return self.values
        others = (*self.keywords.values(), *self.starred, *self.options)
        return self.values + [operand.value for operand in others]

    @property
    def leaves(self) -> list[Value]:
        return [leaf for value in self.everything for leaf in leaves(value)]

    def without_first(self) -> Call:
        made = Call(self.values[1:], self.registers[1:])
        made.keywords, made.starred, made.options = self.keywords, self.starred, self.options
        return made


class Test(NamedTuple):
    """A condition on a parameter path, which a caller's arguments may decide."""

    subject: Anchor
    relation: Literal["none", "true", "equals", "type", "empty"]
    operand: Any
    holds: bool


class Context(NamedTuple):
    """What is known to hold at some point. Each adds one guard, or none, to its parent's."""

    parent: Any = None
    guard: tuple[int, bool] | None = None  # The register that was tested, and its truth.
    tests: tuple[Test, ...] = ()
    # What shows that a GPU is in use: a "flag", the "hardware", or the device of an "input".
    gpu: frozenset[str] = frozenset()
    no_gpu: bool = False
    catches_errors: bool = False
    default_device: bool = False
    asked: tuple[Anchor, ...] = ()  # What that input follows.
    shows_gpu: bool = False  # Its own guard does.


class Same(NamedTuple):
    """These must share a device. The `lenient` ones may be 0-dim CPU tensors."""

    at: int
    strict: Sequence[Operand]
    lenient: Sequence[Operand]
    # written: the first is changed in place. opaque: the first is a model whose code isn't known.
    # drawn: the first is a generator, which fills the second.
    # run: unseen code of the first, a model, gets the others. run on GPU: its caller uses one.
    form: Literal["", "written", "opaque", "index", "drawn", "run", "run on GPU"]


class OnCpu(NamedTuple):
    at: int
    operand: Operand
    consumer: str


class Contiguous(NamedTuple):
    at: int
    operand: Operand
    states: int | None  # Layers times directions.


Effect = Literal[
    "returned", "stored", "put away", "passed", "combined",  # It escapes.
    "written", "moved", "settled", "needs cpu", "beside", "filled", "needs dtype", "placed",
    "cast", "loaded", "state", "guided", "assigned", "model moved", "added", "optimized",
]  # fmt: skip


class Does(NamedTuple):
    """An effect on a value. It is "settled" if moved or registered in place, as by `net.cuda()`."""

    at: int
    effect: Effect
    operand: Operand
    other: Any  # A second value, a name or a family of dtypes.


class Calls(NamedTuple):
    """The callee's requirements and effects join these, for the arguments in `given`."""

    at: int
    callee: Value
    call: Call
    given: Sequence[Value | None] | None  # By parameter. None unless the callee is known.


Event = Same | OnCpu | Contiguous | Does | Calls


@dataclass(eq=False)
class Summary:
    """Nothing changes it once its function is solved."""

    function: Function
    phase: Phase = "other"
    parameters: list[Anchor] = field(default_factory=list)
    defaults: list[Value | None] = field(default_factory=list)
    results: list[tuple[tuple[Test, ...], Value]] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    stores: dict[str, Value] = field(default_factory=dict)  # Attributes of `self`, or globals.
    moves: dict[int, Value] = field(default_factory=dict)  # Where parameters end up, in place.
    origins: dict[Origin, tuple[Test, ...]] = field(default_factory=dict)  # Made or received.
    chosen: dict[Anchor, tuple[Test, ...]] = field(default_factory=dict)  # The same for devices.
    received: dict[Origin, list[Calls]] = field(default_factory=dict)
    parts: dict[Origin, tuple[Origin, ...]] = field(default_factory=dict)  # What each holds.
    arguments_kept: dict[Origin, Value] = field(default_factory=dict)  # In a module's attributes.
    settled: set[Origin] = field(default_factory=set)
    settled_at: dict[Origin, list[int]] = field(default_factory=dict)  # For a script's models.
    closures: dict[Function, Summary] = field(default_factory=dict)
    late_reads: set[str] = field(default_factory=set)  # Attributes that other methods change.
    # Whether it, or something that it calls: "places" a value on a device, builds "weights",
    # runs an "rnn", "needs cpu" arguments, or has arguments that meet an "origin" of its own.
    # Those weights are "cpu weights", "placed weights", or go to an "optional device", as in
    # `def __init__(self, device=None)`.
    traits: set[str] = field(default_factory=set)
    # For wording fixes: each register's last value, and each change of a slot or of the context.
    values: list[Value] = field(default_factory=list)
    history: list[tuple[int, int, Value]] = field(default_factory=list)
    contexts: list[tuple[int, Context]] = field(default_factory=list)
    alternatives: list[tuple[Value, Value]] = field(default_factory=list)  # Joined by branches.

    def with_closures(self) -> list[Summary]:
        found = [self]
        for each in found:
            found += each.closures.values()
        return found

    def context(self, at: int) -> Context:
        return self.contexts[max(bisect_left(self.contexts, at, key=_first) - 1, 0)][1]

    @cached_property
    def by_slot(self) -> Mapping[int, list[tuple[int, int, Value]]]:
        found: dict[int, list[tuple[int, int, Value]]] = {}
        for entry in self.history:
            found.setdefault(entry[1], []).append(entry)
        return found

    @cached_property
    def device_slots(self) -> list[int]:
        return [*{slot: None for _, slot, value in self.history if value.kind == "device"}]

    def value(self, register: int, at: int) -> Value:
        """What a register holds just before an operation."""
        writes = self.by_slot.get(register)
        if writes is None:
            return self.values[register]
        found = bisect_left(writes, at, key=_first)
        return writes[found - 1][2] if found else UNBOUND
