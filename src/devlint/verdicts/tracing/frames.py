"""Call frames: a function with the arguments of one call, and a point in it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from devlint import ir
from devlint.flow.joins import join_all
from devlint.flow.substitution import Binding
from devlint.flow.summary import Calls, Context, Summary
from devlint.flow.transfer.objects import Member, Objects
from devlint.flow.values import UNKNOWN, Operand, Value, derive, map_leaves
from devlint.project.roles import Phase
from devlint.project.symbols import Function


class Place(Protocol):
    """An operation of a function, or with `at` -1 its definition. Origins and points are places."""

    @property
    def function(self) -> Function: ...

    @property
    def at(self) -> int: ...


class At(NamedTuple):
    function: Function
    at: int = -1


class CallFrame:
    """One call of a function. A root has no caller, so its parameters are as assumed."""

    def __init__(
        self, summary: Summary, binding: Binding | None, caller: Point | None, event: Calls | None
    ) -> None:
        self.summary, self.function, self.binding = summary, summary.function, binding
        self.caller, self.event = caller, event
        self._root: CallFrame | None = caller.frame.root if caller else None
        self.depth: int = caller.frame.depth + 1 if caller else 0

    @property
    def root(self) -> CallFrame:
        return self._root or self

    def bound(self, value: Value) -> Value:
        """One of its summary's values, in the root's terms."""
        if self.binding is None:
            return value
        made = self.binding(value)
        is_open = made.kind == "unknown" == value.kind and made.anchors
        if is_open and value.evidence > made.evidence >= 0:
            # What this function does with an argument shows what it is.
            ref = derive(made.anchors, value.evidence)
            ref.presumed = bool(value.ref and value.ref.presumed)
            return made._replace(anchors=(ref,), ref=ref, alias=None)
        return made

    def operand(self, operand: Operand) -> Operand:
        return Operand(operand.register, self.bound(operand.value)) if self.binding else operand

    @property
    def is_called(self) -> bool:
        """False for a root, and for a closure that only unseen code calls."""
        return bool(self.event and any(self.event.given or ()))


class Point(NamedTuple):
    frame: CallFrame
    at: int

    @property
    def function(self) -> Function:
        return self.frame.function

    @property
    def op(self) -> ir.Op:
        return self.frame.function.code.ops[self.at]

    @property
    def call(self) -> ir.Call:
        """Its operation, where that is known to be a call."""
        assert isinstance(self.op, ir.Call)
        return self.op

    @property
    def context(self) -> Context:
        return self.frame.summary.context(self.at)

    @property
    def phase(self) -> Phase:
        """When its function runs: as "model" code, "building" a module, on "data", or "other"."""
        return self.frame.summary.phase

    @property
    def entry_phase(self) -> Phase:
        """The phase of the outermost function on the way here."""
        return self.frame.root.summary.phase

    @property
    def is_default(self) -> bool:
        """Whether it is in a parameter's default, and so runs before any variable is bound."""
        return self.at < self.function.code.start

    @property
    def result(self) -> Value:
        """The value of its operation, in its own function's terms."""
        return self.frame.summary.values[self.at]

    def to(self, at: int) -> Point:
        """Another operation in the same call."""
        return Point(self.frame, at)

    def value(self, register: int) -> Value:
        return self.frame.bound(self.frame.summary.value(register, self.at))

    def slot(self, name: str) -> int:
        """The slot of a variable or path which the function binds, or 0."""
        slots = self.function.code.slots
        slot = ~slots.index(name) if name in slots else 0
        return slot if slot in self.frame.summary.by_slot else 0

    def stack(self) -> Iterator[Point]:
        """This point, and the calls that lead to it."""
        point: Point | None = self
        while point:
            yield point
            point = point.frame.caller

    def own_guards(self) -> Iterator[tuple[int, bool]]:
        """The tests in its own function that lead here, each with its truth."""
        context: Context | None = self.context
        while context:
            yield from [context.guard] if context.guard else ()
            context = context.parent

    def guards(self) -> set[tuple[Function, int, bool]]:
        return {(each.function, *guard) for each in self.stack() for guard in each.own_guards()}

    def _beside(self, other: Point) -> tuple[Point | None, int]:
        """The positions of both points in the innermost frame that their call stacks share."""
        there = {point.frame: point.at for point in other.stack()}
        shared = next((point for point in self.stack() if point.frame in there), None)
        return shared, there[shared.frame] if shared else -1

    def precedes(self, later: Point) -> bool:
        """Whether it has run when the other does, judged in the innermost frame of both."""
        shared, there = self._beside(later)
        return bool(shared and shared.function.order.precedes(shared.at, there))

    def may_precede(self, later: Point) -> bool:
        """Whether it comes earlier, and not on the other side of a branch."""
        shared, there = self._beside(later)
        if shared is None or shared.at >= there:
            return False
        order = shared.function.order
        sides = {block.head: block for block in order.blocks(there)}
        return all(sides.get(block.head, block) is block for block in order.blocks(shared.at))

    def is_first_before(self, other: Point) -> bool:
        """Whether the other point can't have run when this one runs for the first time."""
        shared, there = self._beside(other)
        if shared is None or shared.at == there or other.may_precede(self):
            return False
        # In a loop around both, a branch may leave this one for a later pass.
        blocks = shared.function.order.blocks(shared.at)
        is_skipped = any(block.kind == "branch" and there not in block for block in blocks)
        outer = (block for call in shared.stack() for block in call.function.order.blocks(call.at))
        return not (is_skipped and any(block.kind == "loop" for block in outer))

    def always_reaches(self, later: Point, loops_run: bool = False) -> bool:
        """Whether a run that gets here either raises or goes on to the other point."""
        here = {point.frame: point.at for point in self.stack()}
        for point in later.stack():
            start = here.get(point.frame, -1)
            if not point.function.order.follows(start, point.at, loops_run, raises=False):
                return False
            if point.frame in here:
                return True
        return False


class SolvedObjects(Objects):
    """Once the summaries are there, what other methods store can be looked up as well."""

    def stored(self, holder: Value, name: str, found: Member) -> Value:
        if found.is_registered or not found.late_writers:
            return super().stored(holder, name, found)
        writers = (each for each in found.late_writers if each is not self.reader.function)
        values = [self.solver.summary(each).stores.get(name) for each in writers]
        values = [value and map_leaves(value, _as_stored) for value in values]
        if holder.kind == "module" and not holder.anchors:  # Nothing shows that it was moved.
            values = [value and map_leaves(value, _unplaced) for value in values]
        is_own = holder.path is not None and holder.path.function is self.reader.function
        values += [] if is_own else [self.built(holder, name, found)]
        return join_all([value for value in values if value and value.kind != "none"] or [UNKNOWN])


def _as_stored(value: Value) -> Value:
    """Drop the device of `x` in `self.cache = x`, unless it is a model's input or was moved."""
    follows_input = value.kind != "module"  # A layer that is sent to each input suits them all.
    is_input = follows_input and any(root.model_input for root in value.roots)
    is_placed = is_input or any(root.basis in ("chosen", "owner") for root in value.roots)
    return value if is_placed else _unplaced(value)


def _unplaced(value: Value) -> Value:
    return value._replace(anchors=(), ref=None, alias=None)
