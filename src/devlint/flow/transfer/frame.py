"""The state of the function being solved, from which its summary grows."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any, Protocol

from devlint import ir
from devlint.flow import values
from devlint.flow.joins import join, sequence
from devlint.flow.paths import Paths, extend, part_of
from devlint.flow.summary import Context, Does, Effect, Summary, Test
from devlint.flow.transfer.objects import Objects, Summaries
from devlint.flow.values import NONE, NUMBER, UNBOUND, Anchor, Cause, Operand, Origin, Role, Value
from devlint.knowledge import ecosystem
from devlint.project import default_devices, roles
from devlint.project.symbols import Function

Changes = dict[int, Value]
_STARTS = (Context(), Context(default_device=True))


class Solver(Summaries, Protocol):
    def run(self, frame: Frame, start: int, end: int) -> None:
        """Carry out a range of operations."""

    def closure(self, outer: Frame, function: Function) -> Summary: ...


@lru_cache(maxsize=4096, typed=True)
def constant(data: Any) -> Value:
    if data is None or type(data) is float:
        return NONE if data is None else NUMBER
    return Value("plain", rank=0 if isinstance(data, int) else None, data=data)


class Frame:
    def __init__(self, solver: Solver, function: Function, enclosing: Frame | None = None) -> None:
        self.solver, self.function, self.enclosing = solver, function, enclosing
        self.module, self.ops, self.slots = function.module, function.code.ops, function.code.slots
        self.registers = [UNBOUND] * (len(self.ops) + len(self.slots))
        for slot, data in function.code.constants:
            self.registers[slot] = constant(data)
        outer = function.outermost
        self.phase = roles.phase(outer, solver.extensions)
        self.builds = not enclosing and roles.builds(outer, solver.extensions)
        self.summary = Summary(function, self.phase, values=self.registers)
        self.events, self.traits = self.summary.events, self.summary.traits
        self.paths: Paths = enclosing.paths if enclosing else {}
        self.objects = Objects(solver, self.paths, self.summary)
        self.receiver: Anchor | None = enclosing.receiver if enclosing else None
        self.at = -1  # The operation being carried out.
        self.live = True
        self.loops: list[tuple[int, list[Changes]]] = []  # Each one's mark, and its exits.
        self.arguments: list[Value] = []  # What its parameters hold at the start.
        self.yielded: list[Value] = []
        self.uncalled: dict[Function, int] = {}  # Closures, with where they are made.
        self.last_read: Changes = {}  # What each path held when it was last read from its holder.
        self.assigned: dict[str, tuple[int, int]] = {}  # The slot and `store` of `self.<name>`.
        self.inherited: dict[str, Value] = {}  # What the methods that it has called store.
        self.parent_models: dict[Origin, tuple[Origin, ...]] = {}  # Those that hold each layer.
        self._trail: list[tuple[int, Value]] = []
        self._dotted: dict[str, set[int]] = {}  # The paths that are bound, by their first name.
        has_default = not all(each.is_cpu for each in default_devices.in_force(function))
        hook = {ecosystem.LIGHTNING_DEFAULT_DEVICE_HOOK}
        has_default |= self.builds and roles.runs_only_in(function, hook, solver.extensions)
        around = enclosing and enclosing.context._replace(parent=None, guard=None)
        self.enter(around or _STARTS[has_default])

    def enter(self, context: Context) -> None:
        self.context = context
        self.summary.contexts.append((self.at, context))

    def amend(self, **settings: Any) -> None:
        self.enter(self.context._replace(parent=self.context, guard=None, **settings))

    @cached_property
    def slot_of(self) -> dict[str, int]:
        return {name: ~number for number, name in enumerate(self.slots)}

    @property
    def call(self) -> ir.Call:
        """The operation being carried out, for the code that models a call."""
        return self.ops[self.at]  # type: ignore[return-value]

    def operand(self, register: int) -> Operand:
        return Operand(register, self.registers[register])

    def slot_behind(self, register: int | None) -> int:
        """The variable or path that a register is, or was read from. Otherwise 0."""
        if register is None or register < 0:
            return register if register and self.slots[~register] else 0
        op = self.ops[register]
        return op.slot if isinstance(op, (ir.Attribute, ir.Global)) else 0

    def is_self(self, value: Value) -> bool:
        return value.ref is self.receiver and value.ref is not None

    @property
    def makes_cpu_tensors(self) -> bool:
        """Whether a tensor that is made here without a device could be a mistake."""
        return not (self.context.default_device or self.context.no_gpu or self.phase == "data")

    def set(self, slot: int, value: Value) -> None:
        self._trail.append((slot, self.registers[slot]))
        self.registers[slot] = value
        self.summary.history.append((self.at, slot, value))

    def bind(self, slot: int, value: Value) -> None:
        """Give a variable a new object, whose attributes aren't those of the old one."""
        for path in self._dotted.get(self.slots[~slot], ()) if self._dotted else ():
            if self.registers[path] is not UNBOUND:
                self.set(path, UNBOUND)
        self.set(slot, value)

    def remember(self, slot: int, value: Value) -> None:
        """Bind a path such as `batch.mask`, until `batch` is bound again."""
        name, dot, _ = self.slots[~slot].partition(".")
        if dot:
            self._dotted.setdefault(name, set()).add(slot)
        self.set(slot, value)

    def mark(self) -> int:
        return len(self._trail)

    def changes_since(self, mark: int) -> Changes:
        if len(self._trail) == mark:
            return {}
        return {slot: self.registers[slot] for slot, _ in self._trail[mark:]}

    def roll_back(self, mark: int) -> None:
        trail, history = self._trail, self.summary.history
        while len(trail) > mark:
            slot, self.registers[slot] = trail.pop()
            history.append((self.at, slot, self.registers[slot]))

    def merge(self, branches: list[Changes]) -> None:
        """Continue after branches that each made their changes to the present state."""
        slots: Changes = {}
        for changes in branches:
            slots |= changes
        for slot in slots:
            before, merged, is_partial = self.registers[slot], None, False
            for changes in branches:
                option = changes.get(slot, before)
                if option is UNBOUND:
                    option = self.last_read.get(slot, UNBOUND)
                if option is UNBOUND:
                    is_partial = True
                else:
                    merged = option if merged is None else self.either(merged, option)
            merged = UNBOUND if merged is None else values.doubted(merged) if is_partial else merged
            if merged is not before:
                self.set(slot, merged)

    def origin(
        self,
        cause: Cause,
        name: str = "",
        role: Role = "",
        source: Origin | None = None,
        register: int | None = None,
    ) -> Origin:
        made = Origin(cause, self.function, self.at, name, role, source, register)
        self.summary.origins[made] = self.context.tests
        return made

    def choose(self, device: Anchor, tests: tuple[Test, ...] = ()) -> Anchor:
        """Note the tests that hold wherever this device is chosen, or comes back from a call."""
        chosen, tests = self.summary.chosen, tests + self.context.tests
        chosen[device] = tuple([each for each in chosen.get(device, tests) if each in tests])
        return device

    def note(self, effect: Effect, value: Value, other: Any = None) -> None:
        """Record an effect, if the value has an origin or a caller could give it one."""
        if value.anchors or value.origins or value.marks or value.items:
            self.events.append(Does(self.at, effect, Operand(None, value), other))

    def either(self, a: Value, b: Value) -> Value:
        """Join what two branches give."""
        for given, default in ((a, b), (b, a)) if a.kind == "device" == b.kind else ():
            if (path := given.path) and self.is_optional(path) and not default.alias:
                if default.anchors and not default.origins:  # As after `if device is None:`.
                    return Value("device", (extend(self.paths, path, ("or", default)),))
        if a.kind != b.kind:
            a, b = self._unpacked_like(a, b), self._unpacked_like(b, a)
        if a.anchors != b.anchors:
            self.summary.alternatives.append((a, b))
        return join(a, b)

    def _unpacked_like(self, value: Value, other: Value) -> Value:
        """After `if state is None: state = (zeros(n), zeros(n))`, any `state` is a pair."""
        is_tuple = other.kind == "sequence" and other.exact and other.items
        if not (value.kind == "unknown" and is_tuple and all(i.cpu_origins for i in other.items)):
            return value
        parts = [part_of(self.paths, value, ("item", at)) for at in range(len(other.items))]
        return values.doubted(sequence(parts))

    def is_optional(self, path: Anchor) -> bool:
        is_own = path.function is self.function and not path.depth
        return is_own and self.summary.defaults[path.parameter] is NONE

    def is_moved_in_place(self, path: str) -> bool:
        """Whether `x.to(device)` has stood as a statement, which suggests that `x` is a module."""
        moves = (o for o in self.summary.origins if o.cause == "discarded move")
        return bool(path) and any(each.name == path for each in moves)

    def settle_origins(self, origins: Iterable[Origin]) -> None:
        for origin in origins:
            self.summary.settled.add(origin)
            if origin.cause == "layer" and self.phase == "other":
                self.summary.settled_at.setdefault(origin, []).append(self.at)

    def settle(self, moved: Iterable[Value]) -> None:
        """Note that these have been moved or registered in place."""
        for value in moved:
            for leaf in values.leaves(value):
                self.settle_origins(settling(leaf.origins))
                if leaf.alias:
                    self.note("settled", leaf)

    def settle_moved(self, value: Value) -> None:
        """After `self.x = x.to(device)`, the moved copy takes the place of the original."""
        for leaf in values.leaves(value):
            if leaf.moved:
                origins = (each for each in leaf.moved if isinstance(each, Origin))
                self.settle_origins(settling(origins))
                if anchors := tuple([each for each in leaf.moved if isinstance(each, Anchor)]):
                    self.note("settled", Value("tensor", anchors))


def settling(origins: Iterable[Origin]) -> list[Origin]:
    """The origins that are no longer a fault once a value with these has moved in place."""
    movable = ("early", "placed attribute")
    return [origin.identity for origin in origins if origin.is_cpu or origin.cause in movable]
