"""Follows a file's origins through the summaries, and records all that happens to each."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from devlint import ir
from devlint.flow.placement import WITHOUT_DEVICE, follows_caller
from devlint.flow.solver import Solver
from devlint.flow.summary import Call, Calls, Contiguous, Does, Effect, Event, OnCpu, Same, Summary
from devlint.flow.transfer import meetings, objects, project_calls
from devlint.flow.transfer.frame import settling
from devlint.flow.transfer.library.layers import starts_with_weights
from devlint.flow.values import (
    UNKNOWN,
    UNSHOWN,
    Layer,
    Operand,
    Origin,
    Value,
    leaves,
)
from devlint.knowledge import ecosystem
from devlint.project import roles
from devlint.project.symbols import Class, Function, Module
from devlint.verdicts.tracing import unseen_models
from devlint.verdicts.tracing.failures import ESCAPES, Conversion, CpuOnly, Mismatch, Packing, Use
from devlint.verdicts.tracing.frames import CallFrame, Point, SolvedObjects

# A function with one of these traits can fail on what its callers pass.
_MAY_FAIL = frozenset({"needs cpu", "rnn", "origin"})
_PACKING = "`pack_padded_sequence`"


@dataclass
class Record:
    """All that happens to the values with one origin."""

    mismatches: list[Mismatch] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)

    def having(self, *effects: Effect) -> list[Use]:
        return [each for each in self.uses if each.effect in effects]


class Tracer:
    def __init__(self, solver: Solver, module: Module) -> None:
        self.solver, self.module = solver, module
        self.records: dict[Origin, Record] = {}
        self.cpu_only: list[CpuOnly] = []
        self.settled: set[Origin] = set()
        self.frames: dict[Function, CallFrame] = {}  # The shallowest of each function.
        self._handed_over: dict[Origin, list[Point]] = {}  # Where a model may be moved.
        self._entry_chain: set[Function] = set()  # Through these, other files call into this one.
        self._visited: set[object] = set()
        self._pending: deque[CallFrame] = deque()
        roots = [solver.summary(each) for each in module.functions() if each.outermost is each]
        self.summaries = [summary for root in roots for summary in root.with_closures()]
        for summary in self.summaries:
            # Each call makes a new tensor or layer, so settling one says nothing of the others.
            fresh = {each.identity for each in summary.received if each.is_creation}
            # A model that is used before its own function moves it has failed by then.
            own = {each for each in summary.settled_at if each.function is summary.function}
            self.settled |= summary.settled - fresh - own
        for summary in roots:
            self.trace(summary)

    def is_settled(self, origin: Origin, point: Point) -> bool:
        """Whether it was moved or registered in place, everywhere or on the way to this point."""
        known = origin.identity
        if known in self.settled:
            return True
        moves = [*self._handed_over.get(known, ())]
        for frame, _ in point.stack():
            if known in frame.summary.settled and known not in frame.summary.settled_at:
                return True
            moves += [Point(frame, at) for at in frame.summary.settled_at.get(known, ())]
        return any(not point.is_first_before(each) for each in moves)

    def _settle(self, origins: list[Origin], point: Point) -> None:
        for origin in origins:
            if origin.cause == "layer" and point.entry_phase == "other":
                self._handed_over.setdefault(origin, []).append(point)
            else:
                self.settled.add(origin)

    def trace_callers(self, chain: set[Function], callers: list[Summary]) -> None:
        """Follow other files' calls into these functions, for the sake of this file's values."""
        own = len(self.cpu_only)
        self._entry_chain |= chain
        for summary in callers:
            self.trace(summary)
        del self.cpu_only[own:]  # They are reported at the caller's argument.

    def record(self, origin: Origin) -> Record:
        return self.records.get(origin) or self.records.setdefault(origin, Record())

    def root(self, function: Function) -> CallFrame:
        known = self.frames.get(function)
        if not known or (known.caller and function.outermost is function):
            summary, binding = self.solver.summary(function.outermost), None
            if summary.late_reads and function.outermost.takes_self:
                given = [summary.value(-1, 0), *[None] * (len(summary.parameters) - 1)]
                binding = SolvedObjects(self.solver, {}, summary).bind(summary.function, given)
            frame = self.frames[summary.function] = CallFrame(summary, binding, None, None)
            for each in summary.with_closures()[1:]:
                closure = CallFrame(each, binding, Point(frame, 0), None)
                self.frames.setdefault(each.function, closure)
        return self.frames[function]

    def trace(self, summary: Summary) -> None:
        """Follow a function and its calls. For speed, skip what involves no origin."""
        has_late = bool(summary.late_reads) and self._reads_late_origins(summary)
        has_unmoved = summary.closures or summary.origins.keys() - summary.settled - self.settled
        is_relevant = has_late or has_unmoved or summary.traits & _MAY_FAIL
        if summary.phase == "building" and not is_relevant:
            return
        frame = self.root(summary.function)
        for event in summary.events:
            if has_late or self._matters_alone(event):
                self._visit(Point(frame, event.at), event)
        while self._pending:
            frame = self._pending.popleft()
            for event in frame.summary.events:
                self._visit(Point(frame, event.at), event)

    def _matters_alone(self, event: Event) -> bool:
        """Whether it can matter without a caller."""
        if isinstance(event, Same):
            values: Sequence[Any] = [value for _, value in (*event.strict, *event.lenient)]
        elif not isinstance(event, Calls):
            return type(event) is OnCpu or _has_origin(event.operand.value)
        elif event.given is None:
            values = event.call.everything
        else:
            function, values = event.callee.function, event.given
            is_followed = function in self._entry_chain or function.outermost is not function
            if is_followed or _MAY_FAIL & self.solver.summary(function).traits:
                return True
            if any(each and self._is_risky_callback(each) for each in values):
                return True
        return any(map(_has_origin, values))

    def _is_risky_callback(self, value: Value) -> bool:
        function = value.function if value.kind == "function" else None
        is_own = function and function.module is self.module and function.outermost is function
        return bool(function and is_own and _MAY_FAIL & self.solver.summary(function).traits)

    def _reads_late_origins(self, summary: Summary) -> bool:
        """Whether it reads an attribute in which another method stores a value to follow."""
        if (owner := summary.function.owner) is None:
            return False
        for name in sorted(summary.late_reads):
            for writer in objects.member(self.solver, owner, name).late_writers:
                if writer.module is self.module and writer is not summary.function:
                    value = self.solver.summary(writer).stores.get(name, UNKNOWN)
                    if self._is_tracked(value, summary):
                        return True
        return False

    def _is_tracked(self, value: Value, callee: Summary) -> bool:
        if value.kind == "loader" or any(o.identity not in self.settled for o in value.origins):
            return True
        if self._is_risky_callback(value):
            return True
        if any(mark.cause != "view" or "rnn" in callee.traits for mark in value.marks):
            return True
        return any(self._is_tracked(item, callee) for item in value.items if value.kind != "module")

    def _visit(self, point: Point, event: Event) -> None:
        frame = point.frame
        if frame.caller and frame.binding and frame.binding.decide(point.context.tests) is None:
            return
        if isinstance(event, Same):
            self._meet(point, event)
        elif isinstance(event, Calls):
            self._call(point, event)
        elif isinstance(event, Does):
            self._use(point, event.effect, frame.operand(event.operand), event.other)
        elif isinstance(event, Contiguous):
            self._use(point, "state", frame.operand(event.operand), event.states)
        else:
            operand = frame.operand(event.operand)
            self._use(point, "needs cpu", operand, None)
            if operand.value.follows_device:
                kind = Packing if event.consumer == _PACKING else Conversion
                self.cpu_only.append(kind(point, operand, event.consumer, event.operand.value))

    def _use(self, point: Point, effect: Effect, operand: Operand, other: Any) -> None:
        frame = point.frame
        if effect == "returned" and frame.is_called:
            return
        if effect == "written" and operand.value.is_container:
            return
        if effect == "cast":
            other = source, target = tuple(map(frame.bound, other))
            is_move = source.cpu_origins and not source.anchors and target.follows_device
            if is_move and not operand.value.marks:
                mark = Origin("cast", point.function, point.at, "", "", source.origins[0])
                self.record(mark).uses.append(Use(effect, point, operand, other))
        for leaf in leaves(operand.value):
            is_kept = leaf.kind == "module" and effect in ("moved", "stored") and frame.is_called
            if is_kept or effect == "settled":
                self._settle(settling(leaf.origins), point)
            for origin in leaf.origins + leaf.marks:
                record, is_scalar = self.record(origin), leaf.rank == 0 and origin.is_cpu
                if is_scalar and effect in ESCAPES and not record.having("filled"):
                    seen = Use("beside", point, operand, UNKNOWN)  # A scalar works anywhere.
                else:
                    bound = frame.bound(other) if type(other) is Value else other
                    seen = Use(effect, point, operand, bound)
                record.uses.append(seen)

    def _meet(self, point: Point, event: Same) -> None:
        strict = [*map(point.frame.operand, event.strict)]
        operands = [*strict, *map(point.frame.operand, event.lenient)]
        if not any(_has_origin(value) for _, value in operands):
            return
        first, form = operands[0], event.form
        if form == "index" and not (first.value.cpu_origins and operands[1].value.rank):
            return
        if form == "drawn":
            if first.value.kind == "generator":
                self._compare(point, first, operands[1:], form, may_be_scalar=False)
            return
        if form in ("run", "run on GPU"):
            place = unseen_models.place_of(first.value, ir.method(point.op), form == "run on GPU")
            if place is not None:
                self._run(point, Operand(first.register, place), operands[1:])
            return
        if form == "opaque":
            model = first.value
            is_layer = type(model.data) is Layer
            if is_layer and (model.layer.has_weights or starts_with_weights(model)):
                form = ""
            elif not unseen_models.needs_inputs(model, any(v.cpu_origins for _, v in operands[1:])):
                return
        parts = [
            (Operand(None if value.is_container else register, leaf), at < len(strict))
            for at, (register, value) in enumerate(operands)
            for leaf in leaves(value)
            if leaf.kind not in WITHOUT_DEVICE and leaf.kind != "generator"
        ]
        for operand, is_strict in parts:
            others = [other for other, _ in parts if other is not operand]
            may_be_scalar = not operand.value.rank and not is_strict
            own_form = "" if form == "written" and operand != first else form
            self._compare(point, operand, others, own_form, may_be_scalar)

    def _run(self, point: Point, model: Operand, inputs: list[Operand]) -> None:
        """Each input meets the model, and not the other inputs."""
        parts = [
            Operand(None if value.is_container else register, leaf)
            for register, value in inputs
            for leaf in leaves(value)
            if leaf.kind in ("tensor", "unknown", "packed") and leaf.rank != 0
        ]
        if model.value.cpu_origins:
            self._compare(point, model, parts, "opaque", may_be_scalar=False)
            return
        is_guessed = any(root.is_guessed for root in model.value.roots)
        for part in parts:
            # A guess at where the model is doesn't outweigh a move, on any path.
            is_moved = part.value.anchors or any(
                o.cause == "brought back" for o in part.value.origins
            )
            if is_guessed and is_moved:
                continue
            self._compare(point, part, [model], "opaque", may_be_scalar=not part.value.rank)

    def _compare(
        self, point: Point, operand: Operand, others: list[Operand], form: str, may_be_scalar: bool
    ) -> None:
        """Record what one operand meets. A 0-dim CPU tensor goes with any device."""
        devices = [o for o in others if o.value.follows_device and o.value.may_be_placed]
        for mark in operand.value.marks:
            is_placed = mark.cause in ("placed plate", "cast")
            if is_placed and any(o.value.evidence > UNSHOWN for o in devices):
                self.record(mark).uses.append(Use("beside", point, operand, UNKNOWN))
        for origin in operand.value.origins:
            record = self.record(origin)
            against = [other for other in devices if follows_caller(other.value)]
            if origin.is_cpu:
                against = [] if may_be_scalar else devices
                for _, value in (other for other in others if other not in devices):
                    if value.origins != operand.value.origins:
                        record.uses.append(Use("beside", point, operand, value))
                    is_unplaced = value.kind == "tensor" and not (value.origins or value.on_cpu)
                    if is_unplaced and not may_be_scalar:
                        record.uses.append(Use("combined", point, operand, None))
            else:
                rest = (o.value for o in others if o not in against and not o.value.cpu_origins)
                record.uses += [Use("beside", point, operand, value) for value in rest]
            if against:
                in_place, opaque = form == "written", form == "opaque"
                found = Mismatch(point, origin, operand, against, in_place, opaque)
                record.mismatches.append(found)

    def _call(self, point: Point, event: Calls) -> None:
        frame, call = point.frame, event.call
        callee = frame.bound(event.callee)
        if callee.kind == "module" != event.callee.kind and call.values and ir.member(point.op):
            # What looked like a method of an argument is a model that the argument holds.
            operands = [Operand(point.at, event.callee), call.positional[0]]
            self._meet(point, Same(point.at, operands, (), "opaque"))
        function, receiver = callee.data, next(iter(callee.items), None)
        if type(function) is Class and callee.kind != "class":
            method = ir.member(point.op)
            named = function.method(method) if method in ecosystem.MODEL_METHODS else None
            # Weights that are on the CPU fail at the call, and not again at each layer.
            receiver = callee._replace(origins=(), anchors=()) if callee.cpu_origins else callee
            function = named or function.call_method
        if type(function) is not Function or not (inner := self.solver.finished(function)):
            for operand in map(frame.operand, call.operands):
                self._use(point, "passed", operand, None)
                moved = meetings.moved_in_place(operand.value, frame.root.summary.phase)
                self._settle([] if event.callee is meetings.NOT_MOVING else moved, point)
            return
        given = [value and frame.bound(value) for value in event.given or ()]
        if (
            event.given
            and event.given[0]
            and given[0]
            and unseen_models.is_unmoved_part(function, event.given[0], given[0])
        ):
            inputs = [*map(frame.operand, call.operands)]
            register = point.at if ir.method(point.op) else point.call.callee
            self._run(point, Operand(register, given[0]), inputs)
            given[0] = given[0]._replace(origins=(), anchors=())
        if event.given is None or (frame.is_called and (call.starred or call.options)):
            # The caller may have shown what is called, or what the stars stand for.
            receiver = receiver or next(iter(given), None)
            spelled = Call.of(point.call, point.value)
            given = [each or UNKNOWN for each in project_calls.match(function, spelled, receiver)]
            matched = project_calls.match(function, call, receiver and UNKNOWN)
            event = event._replace(given=[each or UNKNOWN for each in matched])
        is_nested = function.outermost is not function
        known = [value for value in (*given, *callee.items * is_nested) if value]
        is_tracked = any(self._is_tracked(value, inner) for value in known)
        is_followed = is_tracked or is_nested or function in self._entry_chain
        if is_followed or self._may_fail_on(inner, known):
            site = (point.function, point.at) if frame.caller else point  # A fix may go at each.
            key = (function, *map(signature, self._as_base(function, known)), is_tracked and site)
            if key not in self._visited or (is_nested and not frame.caller):
                self._visited.add(key)
                self._pending.append(self.enter(point, event, inner, given))

    def _as_base(self, method: Function, given: list[Value]) -> list[Value]:
        """A method isn't followed again for each subclass that changes nothing for it."""
        known = given[0].data if given and method.takes_self else None
        if type(known) is not Class or not method.owner:
            return given
        own, base = (roles.profile(each, self.solver.extensions) for each in (known, method.owner))
        return [given[0]._replace(data=method.owner), *given[1:]] if own.is_same_to(base) else given

    def _may_fail_on(self, callee: Summary, given: list[Value]) -> bool:
        """Whether the callee has something that these arguments could make fail."""
        if "needs cpu" not in callee.traits:
            if "origin" not in callee.traits or callee.function.module is not self.module:
                return False
        is_unmoved = callee.function.takes_self and given and not given[0].has_basis("chosen")
        arguments = given[bool(is_unmoved) :]
        return any(leaf.follows_device for value in arguments for leaf in leaves(value))

    def enter(
        self, point: Point, event: Calls, callee: Summary, given: list[Value | None]
    ) -> CallFrame:
        function, is_nested = callee.function, callee.function.outermost is not callee.function
        reader = SolvedObjects(self.solver, {}, point.frame.root.summary)
        outer = point.frame.binding if is_nested else None
        around = point.frame.bound(event.callee).items if is_nested else ()
        frame = CallFrame(callee, reader.bind(function, given, outer, around), point, event)
        if is_nested and function in self.frames and self.frames[function].event is None:
            self.frames[function] = frame
        return frame


def _has_origin(value: Value) -> bool:
    if value.origins or value.marks or value.kind == "loader":
        return True
    return value.kind != "module" and any(map(_has_origin, value.items))


def signature(value: Value) -> object:
    """What a callee's events can depend on."""
    bases = frozenset([(root.basis, root.model_input, root.is_batch) for root in value.roots])
    items = tuple(map(signature, value.items))
    rank = value.rank and 1
    shape = (value.kind, value.evidence, rank, value.doubtful, value.data, items)
    return shape, value.origins, value.marks, bases
