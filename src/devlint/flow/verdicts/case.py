"""All that is known about one file's origins, with the conflicts that can't happen taken out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from devlint.facts import Device, Form, Meeting, Move, Remedy, Span
from devlint.flow.solver import Solver
from devlint.flow.summary import Does, Summary
from devlint.flow.values import Origin, Value, leaves
from devlint.flow.verdicts import placeholders, sources
from devlint.flow.verdicts.changes import Changes
from devlint.flow.verdicts.evidence import Evidence
from devlint.flow.verdicts.proofs import Proofs
from devlint.flow.verdicts.scenes import Point, Scene
from devlint.flow.verdicts.tracing import Conflict, Record, Seen, Tracer, signature
from devlint.ir.layout import CALLEE
from devlint.knowledge import operations, words
from devlint.knowledge.tools import Tool
from devlint.project import roles, usage
from devlint.project.imports import Project
from devlint.project.symbols import Class, Function, Module

_STORED = ("attribute", "placed attribute", "listed layers", "captured")


class Case:
    def __init__(self, project: Project, solver: Solver, module: Module) -> None:
        self.solver, self.module = solver, module
        self.tracer, self.evidence = Tracer(solver, module), Evidence(project, solver)
        self.proofs, self.changes = Proofs(self.evidence), Changes(self.evidence)
        self._others: dict[Module, Case] = {}
        self._tools: dict[Tool, bool] = {}
        self._conflicts: dict[Origin, list[Conflict]] = {}

    def of(self, module: Module) -> Case:
        """That of another file."""
        if module not in self._others:
            self._others[module] = Case(self.evidence.project, self.solver, module)
        return self._others[module]

    def profile(self, known: Class) -> roles.Profile:
        return roles.profile(known, self.solver.extensions)

    def uses(self, tool: Tool) -> bool:
        """Whether anything in the project does."""
        if tool not in self._tools:
            self._tools[tool] = usage.uses(self.evidence.project, self.module, tool)
        return self._tools[tool]

    def origins(self) -> Iterator[Origin]:
        """This file's, apart from those that something has put right in place."""
        made = [origin for summary in self.tracer.summaries for origin in summary.origins]
        for origin in dict.fromkeys([*made, *self.tracer.records]):
            if origin.function.module is self.module and origin not in self.tracer.settled:
                if not any(
                    self.tracer.is_settled(p, self.point(origin)) for p in self.parts(origin)
                ):
                    yield origin

    def parts(self, origin: Origin) -> Sequence[Origin]:
        if origin.cause not in ("attribute", "listed layers", "batch"):
            return ()
        is_here = origin.function.module is self.module
        parts = self.tracer.root(origin.function).summary.parts if is_here else {}
        return parts.get(origin, [origin.source] if origin.source else ())

    def seen(self, origin: Origin, *effects: str) -> list[Seen]:
        return self.tracer.records.get(origin, Record()).seen(*effects)

    @cached_property
    def moved_models(self) -> list[tuple[Summary, Does]]:
        return [*self.evidence.effects(self.module.functions(), "model moved")]

    def placements(self, device: Origin) -> list[Origin]:
        """The origins of the tensors that are sent to a fixed device."""
        return self._placements.get(device, [])

    @cached_property
    def _placements(self) -> dict[Origin | None, list[Origin]]:
        found: dict[Origin | None, list[Origin]] = {}
        for origin, record in self.tracer.records.items():
            if origin.role == "placed" and record.seen("placed"):
                found.setdefault(origin.source, []).append(origin)
        return found

    @cached_property
    def selects_gpu(self) -> bool:
        """Whether the file chooses which GPU is the current one."""
        functions = self.module.mentioning("set_device")
        callees = (each.callee(op) for each in functions for op in each.calls(words("set_device")))
        return any(self.module.resolve(each) == "torch.cuda.set_device" for each in callees)

    def conflicts(self, origin: Origin) -> list[Conflict]:
        """Where the value fails. Those found from its own function come first."""
        if origin not in self._conflicts:
            found: dict[object, Conflict] = {}
            for each in self.tracer.records.get(origin, Record()).conflicts:
                key = (*((p.function, p.at) for p in each.point.stack()), each.operand.register)
                if key not in found and self._can_happen(origin, each):
                    found[key] = each
            own = origin.function.outermost
            self._conflicts[origin] = sorted(
                found.values(), key=lambda c: c.point.scene.root.function is not own
            )
        return self._conflicts[origin]

    def _can_happen(self, origin: Origin, conflict: Conflict) -> bool:
        point = conflict.point
        if origin.is_creation and self.tracer.is_settled(origin, point):
            return False
        then, now = self.point(origin).guards(), point.guards()
        opposed = {
            (_shape(f, test), not holds)
            for f, test, holds in then
            if test < 0 or (f, test, not holds) not in now
        }
        if opposed and any((_shape(f, test), holds) in opposed for f, test, holds in now - then):
            return False
        # Only joining can use an empty tensor. Before anything else, it will have been replaced.
        callee = point.function.callee_name(point.op) if point.op[0] == "call" else ""
        if self.first(origin).role == "empty" and callee not in operations.JOINING:
            return False
        if _is_turned_away(origin, point):
            return False
        stored = origin.source if origin.source and origin.source.cause in _STORED else origin
        if stored.cause in _STORED and self.is_replaced(stored, point):
            return False
        root = point.scene.root
        is_passed_in = point.scene.is_called and origin.function is root.function
        is_wary = is_passed_in and root.summary.phase != "model"
        others = [value for _, value in conflict.others if not is_wary or _is_shown_by(root, value)]
        is_cuda = origin.cause == "cuda"
        is_on_gpu = any(self.evidence.may_be_on_gpu(each, is_wary, is_cuda) for each in others)
        if not is_on_gpu or self.evidence.prepares_data(root.function) or self.is_harmless(origin):
            return False
        if self.evidence.is_cpu_test(root.function) and origin.is_cpu:
            return False
        if conflict.opaque and origin.is_cpu and not origin.is_creation:
            if all(each.data is None for each in others) and self.changes.feed_themselves(
                self.module
            ):
                return False
        is_assumed = not any(self.evidence.is_sent_to_gpu(v) for _, v in conflict.others)
        is_own = origin.cause == "factory" and origin.function is root.function
        if not (is_own and is_assumed):
            return True
        works_on_host = root.summary.phase != "model" and any(
            map(self.is_staging, root.summary.origins)
        )
        return not (works_on_host or self.evidence.is_left_to_caller(origin))

    def is_harmless(self, origin: Origin) -> bool:
        """Whether it is a placeholder, or the program's default device puts it on the GPU."""
        made = self.first(origin)
        if made.is_creation and made.name != "from_numpy" and self._has_default_device:
            return True
        kept = origin.source or origin if origin.cause == "attribute" else made
        return placeholders.is_placeholder(self.solver, made, kept)

    @cached_property
    def _has_default_device(self) -> bool:
        return usage.is_run_under_default_device(self.evidence.project, self.module)

    def is_staging(self, buffer: Origin) -> bool:
        """Whether values are copied into it for work that goes on among other CPU tensors."""
        companions = (each.other for each in self.seen(buffer, "companion") if each.other.rank != 0)
        others = (origin for each in companions for origin in each.cpu_origins)
        return bool(self.seen(buffer, "filled")) and any(not self.seen(o, "filled") for o in others)

    def is_replaced(self, stored: Origin, use: Point | None = None) -> bool:
        """Whether something may put another value into the attribute, or move it, before a use."""
        owner = stored.function.outermost.owner
        if owner is None:
            return False
        reader = use and use.scene.root.function.owner
        profile = self.profile(reader if reader and owner in reader.ancestors else owner)
        # The function that reads it has its own stores in its flow.
        stack = use.stack() if use else ()
        running = [p.function for p in stack if stored.name in p.scene.summary.late_reads][:1]
        for writer in profile.writers(stored.name):
            if writer not in (*running, stored.function) and writer.name != "__init__":
                values = leaves(self.solver.summary(writer).stores.get(stored.name, Value("none")))
                if any(value.kind != "none" and not value.origins for value in values):
                    return True
        return profile.moves_itself or self.changes.is_set_from_outside(owner, stored.name)

    def point(self, origin: Origin, near: Point | None = None) -> Point:
        """Where it is made, in the terms of the root from which it reached `near`."""
        found = self._descend(origin, near, set())
        return found or Point(self.tracer.root(origin.function), origin.at)

    def births(self, origin: Origin) -> list[Point]:
        """Its place of birth, as each kind of call that was seen to lead there has it."""
        record, seen = self.tracer.record(origin), set[object]()
        points = [each.point for each in record.conflicts] + [s.point for s in record.effects]
        found = (self._descend(origin, p, seen) for p in {p.scene.root: p for p in points}.values())
        return [self.point(origin), *filter(None, found)]

    def _descend(self, origin: Origin, near: Point | None, seen: set[object]) -> Point | None:
        for point in near.stack() if near else ():
            scene = point.scene
            while scene.function is not origin.function and origin in scene.summary.received:
                event = scene.summary.received[origin][0]
                callee = self.solver.finished(event.callee.data)
                given = [value and scene.bound(value) for value in event.given or ()]
                key = (callee, *map(signature, filter(None, given)))
                if callee is None or key in seen:
                    break
                seen.add(key)
                scene = self.tracer.enter(Point(scene, event.at), event, callee, given)
            if scene.function is origin.function:
                return Point(scene, origin.at)
        return None

    def span(self, where: Point | Origin) -> Span:
        function = where.function
        return self.module.files.spans(function.module.path, function.index, where.at)[0]

    def remedy(self, at: Origin, form: Form, device: Device | None, name: str = "") -> Remedy:
        """One move at an origin, if there is a device to move to."""
        return (Move(self.span(at), form, device, name),) if device else ()

    def spans(self, where: Point | Origin, register: int | None) -> list[Span]:
        """Where an operand is written."""
        function, files = where.function, self.module.files
        if register is None or not (register >= 0 or function.path(register)):
            return []
        at, part = (register, "") if register >= 0 else (where.at, function.path(register))
        part = CALLEE if register == where.at else part
        return files.spans(function.module.path, function.index, at, part)

    def operand_span(self, where: Point | Origin, register: int | None) -> Span | None:
        return next(iter(self.spans(where, register)), None)

    def first(self, origin: Origin) -> Origin:
        """What it was first made from, or itself."""
        while further := origin.source or next(iter(self.parts(origin)), None):
            origin = further
        return origin

    def source(self, origin: Origin) -> Span | None:
        return None if self.first(origin) is origin else self.span(self.first(origin))

    def is_here(self, point: Point) -> bool:
        return point.function.module is self.module

    def meetings(self, conflicts: Sequence[Conflict]) -> tuple[Meeting, ...]:
        found = []
        for point, _, others, _, _ in conflicts:
            call = next(each for each in point.stack() if self.is_here(each))
            name = sources.name_of(point, others[0])
            if call is point:
                other = self.operand_span(point, others[0].register)
                found.append(Meeting(self.span(point), other, None, name))
            else:
                found.append(Meeting(self.span(point), None, self.span(call), name))
        return tuple(dict.fromkeys(found))


def _is_shown_by(root: Scene, value: Value) -> bool:
    """Whether its device is more than an assumption about a parameter that other code gives."""
    own = root.function.owner.ancestors if root.function.owner else ()
    homes = (each.function if each.basis != "owner" else None for each in value.roots)
    return any(not f or f.outermost is root.function or f.outermost.owner in own for f in homes)


def _is_turned_away(origin: Origin, point: Point) -> bool:
    """Whether a guard asks the value for something that a plain CPU tensor isn't."""
    scenes = {each.function: each.scene for each in point.stack()}
    for function, test, holds in point.guards() if origin.is_cpu else ():
        op = function.op(test)
        if holds and op[0] == "attribute" and op[2] in operations.FALSE_WHEN_PLAIN:
            if origin in Point(scenes[function], test).value(op[1]).origins:
                return True
    return False


def _shape(function: Function, register: int) -> object:
    """Equal for two tests that are written alike."""
    ops, constants = function.code.ops, function.constants
    return tuple(
        tuple(part for part in ops[each] if type(part) is str)
        if each >= 0
        else function.path(each) or repr(constants[each])
        for each in function.subtree(register)
    )
