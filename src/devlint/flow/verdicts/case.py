"""All that is known about one file's origins, with the conflicts that can't happen taken out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from devlint import ir
from devlint.facts import Device, Form, Meeting, Move, Remedy, Span
from devlint.flow.solver import Solver
from devlint.flow.summary import Does, Summary
from devlint.flow.values import UNSHOWN, Origin, Value, leaves
from devlint.flow.verdicts import drivers, guards, placeholders, sources
from devlint.flow.verdicts.changes import Changes
from devlint.flow.verdicts.evidence import Evidence
from devlint.flow.verdicts.scenes import Point, Scene
from devlint.flow.verdicts.tracing import Conflict, Record, Seen, Tracer, signature
from devlint.ir.layout import CALLEE
from devlint.knowledge import ecosystem, operations, words
from devlint.knowledge.tools import Tool
from devlint.project import roles, usage
from devlint.project.imports import Project
from devlint.project.symbols import Class, Module

_STORED = ("attribute", "placed attribute", "listed layers", "captured")


class Case:
    def __init__(self, project: Project, solver: Solver, module: Module) -> None:
        self.solver, self.module = solver, module
        self.tracer, self.evidence = Tracer(solver, module), Evidence(project, solver)
        self.changes = Changes(self.evidence)
        drivers.follow(self.tracer, self.evidence)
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
            if origin.function.module is self.module and origin.identity not in self.tracer.settled:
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
            # What is computed from it can be elsewhere only after an earlier failure.
            if all(sources.is_fed_by(origin, c.point, c.others) for c in found.values()):
                found = {}
            own = origin.function.outermost
            self._conflicts[origin] = sorted(
                found.values(), key=lambda c: c.point.scene.root.function is not own
            )
        return self._conflicts[origin]

    def _can_happen(self, origin: Origin, conflict: Conflict) -> bool:
        point = conflict.point
        if not guards.can_pass(origin, self.point(origin), point) or self._is_gone(origin, point):
            return False
        return not self._is_by_design(origin, conflict) and self._may_meet_gpu(origin, conflict)

    def _is_gone(self, origin: Origin, point: Point) -> bool:
        """Whether the value has been moved, or has given way, by this point."""
        if origin.is_creation and self.tracer.is_settled(origin, point):
            return True
        # An empty tensor is used only by joining, and by code that doesn't ask if it is empty.
        callee = point.function.callee_name(point.op) if isinstance(point.op, ir.Call) else ""
        is_joined = callee in operations.JOINING and not guards.has_measured(origin, point)
        if self.first(origin).role == "empty" and not is_joined:
            return True
        made = self.first(origin)
        is_returned = made.function not in (each.function for each in point.stack())
        if is_returned and made.role == "single" and placeholders.is_replaced(self.solver, made):
            return True
        stored = origin.source if origin.source and origin.source.cause in _STORED else origin
        is_replaced = stored.cause in _STORED and self.is_replaced(stored, point)
        return is_replaced or self.is_harmless(origin)

    def _may_meet_gpu(self, origin: Origin, conflict: Conflict) -> bool:
        root = conflict.point.scene.root
        is_passed_in = conflict.point.scene.is_called and origin.function is root.function
        is_wary = is_passed_in and root.summary.phase != "model"
        others = [value for _, value in conflict.others if not is_wary or _is_shown_by(root, value)]
        if origin.cause == "layer":  # What its own methods have stored is where it is.
            others = [value for value in others if not _is_from_other_object(root, value)]
        if conflict.opaque:  # One side is called like a model, and the other is given to it.
            others = [each.placed_like() if each.has_basis("chosen") else each for each in others]
        is_cuda = origin.cause == "cuda"
        if not any(self.evidence.may_be_on_gpu(each, is_wary, is_cuda) for each in others):
            return False
        is_unseen = conflict.opaque and all(v.is_from_unseen_code for _, v in conflict.others)
        if is_unseen and self.first(origin).role == "collated":
            return False  # It may be a plain list of examples, which that code turns into tensors.
        is_unknown = conflict.opaque and all(each.data is None for _, each in conflict.others)
        is_fed = is_unknown and origin.is_cpu and not origin.is_creation
        return not (is_fed and self.changes.feed_themselves(self.module))

    def _is_by_design(self, origin: Origin, conflict: Conflict) -> bool:
        """Whether the code that they meet in is meant to have both where this one is."""
        root, evidence = conflict.point.scene.root, self.evidence
        is_cpu_test = origin.is_cpu and evidence.is_cpu_test(root.function)
        if is_cpu_test or evidence.prepares_data(root.function):
            return True
        if origin.cause == "brought back" and conflict.operand.value.anchors:
            return True  # A branch brings it back, most often along with what it meets.
        if any(evidence.is_sent_to_gpu(value) for _, value in conflict.others):
            return False
        # From here on, the other side is only assumed to be on a GPU.
        if origin.cause in ("captured", "placed attribute"):
            return True  # Callers of a method put their arguments where the object says.
        if origin.cause == "brought back":
            return not self._shares_source(origin, conflict)
        if origin.cause == "layer" and (origin.source or root.summary.phase == "other"):
            homes = {each.function for _, value in conflict.others for each in value.roots}
            return bool(origin.source) or not homes <= {origin.function, None}
        if origin.is_cpu and self._is_converted_too(conflict):
            return True
        if origin.cause != "factory" or origin.function is not root.function:
            return False
        is_staged = root.summary.phase != "model" and root.summary in self._with_staging
        return is_staged or evidence.is_left_to_caller(origin)

    @cached_property
    def _with_staging(self) -> set[Summary]:
        return {each for each in self.tracer.summaries if any(map(self.is_staging, each.origins))}

    def _shares_source(self, origin: Origin, conflict: Conflict) -> bool:
        """Whether what it meets is on the very device that it was brought back from."""
        birth = self.point(origin, conflict.point)
        given = (birth.op.callee, *birth.op.arguments[:1]) if isinstance(birth.op, ir.Call) else ()
        roots = {root for each in given for root in birth.value(each).roots}
        return any(not roots.isdisjoint(value.roots) for _, value in conflict.others)

    def _is_converted_too(self, conflict: Conflict) -> bool:
        """Whether each run that gets there also hands the other side to NumPy."""
        point, roots = conflict.point, {root for _, v in conflict.others for root in v.roots}
        for there, (_, value), *_ in self.tracer.cpu_uses:
            if value.evidence > UNSHOWN and not roots.isdisjoint(value.roots):
                if there.precedes(point) or point.always_reaches(there, loops_run=True):
                    return True
        return False

    def is_sure(self, origin: Origin, conflict: Conflict) -> bool:
        """Whether both sides are shown to get there, and not just allowed to."""
        use, others = conflict.point, [value for _, value in conflict.others]
        birth = self.point(origin, use)
        is_decided = guards.are_decided(birth) and guards.are_decided(use)
        may_be_moved = conflict.opaque and ir.member(use.op) in ecosystem.MAY_MOVE_INPUTS
        if may_be_moved and origin.cause != "layer":
            return False
        if not is_decided or all(map(self.evidence.is_guessed, others)):
            return False
        if birth.always_reaches(use, loops_run=True):
            return True
        # One method leaves it for another, and nothing shows in which order they are called.
        is_left = origin.is_creation and birth.scene.root is not use.scene.root
        is_left = is_left and bool(origin.function.outermost.owner)
        return not is_left and any(map(self.evidence.is_sent_to_gpu, others))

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
        is_moved = profile.moves_itself
        if stored.cause == "attribute":
            is_moved = profile.may_move_anything
        elif stored.cause == "listed layers":
            is_moved = profile.may_move_anything or stored.name in profile.named_in_moves
        return is_moved or self.changes.is_set_from_outside(owner, stored.name)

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
                callee = self.solver.finished(event.callee.function)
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


def _is_from_other_object(root: Scene, value: Value) -> bool:
    own = root.function.owner.ancestors if root.function.owner else ()
    homes = (each.function if each.basis == "owner" else None for each in value.roots)
    return all(home and home.outermost.owner not in own for home in homes)
