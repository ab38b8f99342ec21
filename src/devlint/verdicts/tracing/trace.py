"""What tracing has found in one file, as checks, excuses and repairs ask for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, wraps
from typing import Any, TypeVar

from devlint import facts
from devlint.diagnostic import Target
from devlint.facts import Span
from devlint.flow.solver import Solver
from devlint.flow.summary import Effect
from devlint.flow.values import Cause, Origin
from devlint.ir.layout import CALLEE
from devlint.knowledge.tools import Tool
from devlint.project import roles, usage
from devlint.project.imports import Project
from devlint.project.iteration import grouped
from devlint.project.symbols import Class, Function, Module
from devlint.verdicts.tracing import operands, training_loops
from devlint.verdicts.tracing.callers import Callers
from devlint.verdicts.tracing.failures import CpuOnly, Escape, Failure, Mismatch, Use
from devlint.verdicts.tracing.frames import Place, Point
from devlint.verdicts.tracing.tracer import Record, Tracer, signature

C = TypeVar("C", bound=CpuOnly)
F = TypeVar("F", bound=Callable[..., Any])


def cached(recursive: object = None) -> Callable[[F], F]:
    """As `functools.cache`, while the trace lasts. A call within itself gets `recursive`."""

    def decorate(function: Any) -> Any:
        @wraps(function)
        def remembering(trace: Trace, *given: object) -> object:
            if (key := (function, *given)) not in trace.memo:
                trace.memo[key] = recursive
                trace.memo[key] = function(trace, *given)
            return trace.memo[key]

        return remembering

    return decorate


class Trace(Tracer):
    def __init__(
        self, project: Project, solver: Solver, module: Module, targets: Sequence[Target] = ()
    ) -> None:
        super().__init__(solver, module)
        self.targets = targets  # Those that the user has set.
        self.project, self.callers = project, Callers(project, solver)
        self.memo: dict[object, Any] = {}
        training_loops.follow(self, self.callers)

    @cached()
    def of(self, module: Module) -> Trace:
        """The trace of another file."""
        return Trace(self.project, self.solver, module, self.targets)

    @cached()
    def project_uses(self, tool: Tool) -> bool:
        return usage.uses(self.project, self.module, tool)

    def profile(self, known: Class) -> roles.Profile:
        return roles.profile(known, self.solver.extensions)

    def origins(self, *causes: Cause) -> list[Origin]:
        """This file's, apart from those that are moved or registered before they meet anything."""
        return [each for cause in causes for each in self._origins.get(cause, ())]

    @cached_property
    def _origins(self) -> dict[Cause, list[Origin]]:
        made = [origin for summary in self.summaries for origin in summary.origins]
        own = (o for o in dict.fromkeys([*made, *self.records]) if o.function.module is self.module)
        unmoved = (o for o in own if self.mismatches(o) or not self.is_moved_in_place(o))
        return grouped((each.cause, each) for each in unmoved)

    def by_operation(self, cause: Cause) -> list[list[Origin]]:
        """One operation has several origins if it has several values, as from another file."""
        return [*grouped(((o.function, o.at), o) for o in self.origins(cause)).values()]

    def is_moved_in_place(self, origin: Origin) -> bool:
        """Whether it, or a value that it holds, is moved or registered by the time it is made."""
        if origin.identity in self.settled:
            return True
        return any(self.is_settled(each, self.birth(origin)) for each in self.parts(origin))

    def parts(self, origin: Origin) -> Sequence[Origin]:
        """The origins of what an attribute holds, or of what a batch's variable is taken from."""
        if origin.cause not in ("attribute", "listed layers", "batch"):
            return ()
        is_here = origin.function.module is self.module
        parts = self.root(origin.function).summary.parts if is_here else {}
        return parts.get(origin, [origin.source] if origin.source else ())

    def first(self, origin: Origin) -> Origin:
        """What it was first made from, or itself."""
        while further := origin.source or next(iter(self.parts(origin)), None):
            origin = further
        return origin

    def mismatches(self, origin: Origin) -> Sequence[Mismatch]:
        """All that were traced. `grading.mismatches` leaves out the excused ones."""
        return self.records[origin].mismatches if origin in self.records else ()

    def uses(self, origin: Origin, *effects: Effect) -> list[Use]:
        return self.records.get(origin, Record()).having(*effects)

    def placements(self, device: Origin) -> list[Origin]:
        """The origins of the tensors that are sent to a fixed device."""
        return self._placements.get(device, [])

    @cached_property
    def _placements(self) -> dict[Origin | None, list[Origin]]:
        placed = (each for each in self.records if each.role == "placed")
        return grouped((each.source, each) for each in placed if self.uses(each, "placed"))

    def cpu_only_groups(self, kind: type[C]) -> list[list[C]]:
        """By the operation of this file that they are reported at, the most direct first."""
        groups: dict[object, list[C]] = {}
        for each in (each for each in self.cpu_only if isinstance(each, kind)):
            here: CpuOnly | None = each
            while here and not self.is_here(here.point):
                here = operands.in_caller(here)
            if here:
                each.reported = here
                groups.setdefault((here.point.function, here.point.at), []).append(each)
        return [sorted(g, key=lambda f: f.reported.point.frame.depth) for g in groups.values()]

    def is_shown(self, mismatch: Mismatch) -> bool:
        """Whether the other side is on a GPU by more than an assumption about an argument."""
        return any(map(self.callers.is_sent_to_gpu, mismatch.other_values))

    def is_assumed(self, failure: Failure) -> bool:
        """Whether the failure rests on a guess, so that a name or a path may silence it."""
        if isinstance(failure, Mismatch):
            return self.first(failure.origin).role == "assumed"
        if isinstance(failure, CpuOnly):
            value = failure.operand.value
            return self.callers.is_guessed(value) or not self.callers.is_sent_to_gpu(value)
        return isinstance(failure, Escape) and failure.kind != "model"

    def point(self, function: Function, at: int) -> Point:
        return Point(self.root(function), at)

    def points(self, functions: list[Function]) -> Iterator[Point]:
        """Each of their operations."""
        for frame in map(self.root, filter(self.solver.finished, functions)):
            yield from (Point(frame, at) for at in range(len(frame.function.code.ops)))

    def birth(self, origin: Origin, near: Point | None = None) -> Point:
        """Where it is made, in the call that takes it to `near`."""
        return self._descend(origin, near, set()) or self.point(origin.function, origin.at)

    def births(self, origin: Origin) -> list[Point]:
        """Where it is made, in each kind of call that was seen to lead there."""
        record, seen = self.record(origin), set[object]()
        points = [each.point for each in record.mismatches] + [use.point for use in record.uses]
        found = (self._descend(origin, p, seen) for p in {p.frame.root: p for p in points}.values())
        return [self.birth(origin), *filter(None, found)]

    def _descend(self, origin: Origin, near: Point | None, seen: set[object]) -> Point | None:
        for point in near.stack() if near else ():
            frame = point.frame
            while frame.function is not origin.function and origin in frame.summary.received:
                event = frame.summary.received[origin][0]
                callee = self.solver.finished(event.callee.function)
                given = [value and frame.bound(value) for value in event.given or ()]
                key = (callee, *map(signature, filter(None, given)))
                if callee is None or key in seen:
                    break
                seen.add(key)
                frame = self.enter(Point(frame, event.at), event, callee, given)
            if frame.function is origin.function:
                return Point(frame, origin.at)
        return None

    def is_here(self, point: Point) -> bool:
        return point.function.module is self.module

    def span(self, place: Place) -> Span:
        return self.module.files.spans(*place.function.key, place.at)[0]

    def spans(self, place: Place, register: int | None) -> list[Span]:
        """Where an operand is written."""
        function = place.function
        if register is None or not (register >= 0 or function.path(register)):
            return []
        at, part = (register, "") if register >= 0 else (place.at, function.path(register))
        return self.module.files.spans(*function.key, at, CALLEE if register == place.at else part)

    def operand_span(self, place: Place, register: int | None) -> Span | None:
        return next(iter(self.spans(place, register)), None)

    def described(self, failures: Sequence[Failure]) -> tuple[facts.Failure, ...]:
        """Those that raise, with positions in place of points."""
        found = []
        for each in (each for each in failures if each.raises):
            point, other, name = each.point, None, ""
            call = next((call for call in point.stack() if self.is_here(call)), point)
            if isinstance(each, Mismatch):
                name = operands.name_of(point, each.others[0], self.module)
                other = self.operand_span(point, each.others[0].register) if call is point else None
            way_in = None if call is point else self.span(call)
            found.append(facts.Failure(self.span(point), other, way_in, name))
        return tuple(dict.fromkeys(found))
