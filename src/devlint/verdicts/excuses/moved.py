"""Something may move a value, or put another in its place, before it is used."""

from __future__ import annotations

from itertools import chain

from devlint import ir
from devlint.flow.summary import Does
from devlint.flow.values import UNKNOWN, Origin, Value, leaves
from devlint.knowledge import layers
from devlint.project import callers, default_devices, parents, reachability
from devlint.project.symbols import Class, Function, Module
from devlint.verdicts.grading import Shown, Strength, excuse, mismatches
from devlint.verdicts.tracing import (
    At,
    Escape,
    Mismatch,
    Place,
    Point,
    StaleUse,
    Trace,
    cached,
    operands,
)

_ByClass = dict[Class | None, list[tuple[At, Does]]]
_STORED = ("attribute", "placed attribute", "listed layers", "captured")


@excuse("moved-in-place", Strength.HABIT, "", "DEV009", "DEV010")
def moved_in_place(trace: Trace, failure: Mismatch | Escape | Origin) -> Shown:
    """It is moved or registered in place, or is handed to code that devlint can't read and that
    may move it."""
    origin = failure if isinstance(failure, Origin) else failure.origin
    is_moved = origin.function.module is trace.module and trace.is_moved_in_place(origin)
    if origin.is_creation and not (is_moved or isinstance(failure, Origin)):
        is_moved = trace.is_settled(origin, failure.point)
    if not is_moved:
        return None
    uses = [use.point for use in trace.uses(origin, "moved", "settled", "passed")]
    is_overridden = uses and all(each.function.name in layers.MOVING_METHODS for each in uses)
    owner = origin.function.owner
    if is_overridden and owner and _is_skipped(trace, owner):
        return None
    return uses[0] if uses else origin


@excuse("follows-from-failure", Strength.PROOF)
def follows_from_failure(trace: Trace, failure: Mismatch) -> Shown:
    """The other side is computed from this very tensor, so an earlier line would have raised."""
    point, origin = failure.point, failure.origin
    if not operands.is_fed_by(origin, point, failure.others):
        return None
    # In `weight / x.max()` it is a scalar, and the result is where the weight is.
    own = (point.frame.summary.value(n or 0, point.at) for n, _ in failure.others)
    has_weights = any(each.has_basis("owner") and not each.is_from_unseen_code for each in own)
    return not has_weights or any(e.point.may_precede(point) for e in trace.mismatches(origin))


@excuse("copied-on-a-branch", Strength.HABIT)
def copied_on_a_branch(trace: Trace, failure: Mismatch) -> Shown:
    """Only one branch calls `.cpu()` on it, most often along with what it meets."""
    origin = failure.origin
    return origin.cause == "brought back" and bool(failure.operand.value.anchors) and origin


def _stored(trace: Trace, failure: Mismatch | StaleUse | Origin) -> tuple[Origin, Class] | None:
    """The origin of the attribute that a value is read from, and the class that reads it."""
    origin = failure if isinstance(failure, Origin) else failure.origin
    origin = origin.source if origin.source and origin.source.cause in _STORED else origin
    owner = origin.function.outermost.owner
    is_traced = isinstance(failure, Origin) and mismatches(trace, failure)
    if origin.cause not in _STORED or owner is None or is_traced:
        return None
    reader = None if isinstance(failure, Origin) else failure.point.frame.root.function.owner
    return origin, reader if reader and owner in reader.ancestors else owner


@excuse("attribute-reassigned", Strength.HABIT, "", "DEV009")
def attribute_reassigned(trace: Trace, failure: Mismatch | StaleUse | Origin) -> Shown:
    """Another method of the class assigns or moves the attribute."""
    if not (found := _stored(trace, failure)):
        return None
    stored, known = found
    # The function that reads it has its own stores in its flow.
    stack = () if isinstance(failure, Origin) else failure.point.stack()
    reading = [p.function for p in stack if stored.name in p.frame.summary.late_reads][:1]
    for writer in trace.profile(known).writers(stored.name):
        if writer.name in layers.MOVING_METHODS and _is_skipped(trace, known):
            continue
        if writer not in (*reading, stored.function) and writer.name != "__init__":
            values = leaves(trace.solver.summary(writer).stores.get(stored.name, Value("none")))
            if any(value.kind != "none" and not value.origins for value in values):
                if _may_run(trace, writer, all(value.path for value in values)):
                    return At(writer)
    return None


@cached()
def _may_run(trace: Trace, method: Function, is_setter: bool) -> bool:
    """Users out of sight may call a method such as `fit`, but needn't call a mere setter."""
    owner, name = method.owner, method.name
    is_hook = owner and owner.has_framework_base
    if is_hook or method.code.decorators or name.startswith("__") or name in layers.OVERRIDABLE:
        return True
    if not is_setter:
        return reachability.is_used(trace.project, method)
    modules = chain([method.module], trace.project.holding(method.module, [name]))
    return any(name in each.mentions for each in modules)


@excuse("own-move-method", Strength.HABIT, "", "DEV009")
def own_move_method(trace: Trace, failure: Mismatch | StaleUse | Origin) -> Shown:
    """The class has its own `to`, `cuda` or `_apply`, which may reach the attribute.

    A parent's move calls only `_apply`.
    """
    if not (found := _stored(trace, failure)):
        return None
    (stored, known), profile = found, trace.profile(found[1])
    is_named = stored.cause == "listed layers" and stored.name in profile.named_in_moves
    is_device = stored.cause in ("captured", "placed attribute")
    methods = map(At, filter(None, map(known.method, sorted(layers.MOVING_METHODS))))
    method = (is_device or is_named or profile.may_move_anything) and next(methods, None)
    return method and not _is_skipped(trace, known) and method


@excuse("child-moved-directly", Strength.WEAK_HABIT)
def child_moved_directly(trace: Trace, failure: Mismatch) -> Shown:
    """Its parent's move skips the class's own `to` or `cuda`, but other code may call that."""
    found = _stored(trace, failure)
    return bool(found and trace.profile(found[1]).moves_itself and _is_skipped(trace, found[1]))


@cached()
def _is_skipped(trace: Trace, known: Class) -> bool:
    return parents.skips_override(trace.project, known, trace.solver.extensions)


@excuse("unseen-base", Strength.HABIT)
def unseen_base(trace: Trace, failure: Mismatch) -> Shown:
    """The object is no module, and has a base that devlint can't read, which may move it."""
    found = _stored(trace, failure) if failure.origin.cause == "attribute" else None
    profile = found and trace.profile(found[1])
    is_open = profile and "unknown" in profile.traits and "trainer" not in profile.traits
    return bool(profile and is_open and not profile.is_module)


@excuse("computed-buffer", Strength.HABIT)
def computed_buffer(trace: Trace, failure: Mismatch) -> Shown:
    """The class registers buffers under computed names, and has this one's name in a string."""
    found = _stored(trace, failure) if failure.origin.cause == "attribute" else None
    if not (found and "" in trace.profile(found[1]).registered):
        return None
    methods = (method for each in found[1].ancestors for method in each.methods)
    return next((At(each) for each in methods if found[0].name in each.constants.values()), None)


@excuse("assigned-from-outside", Strength.HABIT, "", "DEV009")
def assigned_from_outside(trace: Trace, failure: Mismatch | StaleUse | Origin) -> Shown:
    """Code that uses the class assigns the attribute."""
    stored = (_stored(trace, failure) or [None])[0]
    owner = stored and stored.function.outermost.owner
    return assignment(trace, owner, stored.name) if stored and owner else None


@cached()
def assignment(trace: Trace, known: Class, name: str) -> Place | None:
    """Where a user of the class assigns the attribute to what may be an instance."""
    for module in trace.project.users(known, name):
        by_class = _assignments(trace, module, name)
        for place, event in by_class.get(known, []) + by_class.get(None, []):
            holder = event.operand.value
            parts = leaves(holder.items[0]) if holder.items else []
            is_placed = any(part.may_be_placed or part == UNKNOWN for part in parts)
            if type(holder.data) is Class:  # A computed name counts only with a moved value.
                may_set = is_placed or bool(event.other)
            else:
                is_near = module is known.module and holder.data is None
                may_set = is_near and event.other and is_placed
            if may_set and holder.items and event.other in (name, None):
                return place
    return None


@cached()
def _assignments(trace: Trace, module: Module, name: str) -> _ByClass:
    """By the classes of what they assign to, or None if that is unknown."""
    found: _ByClass = {}
    for summary, event in trace.callers.effects(callers.setters(module, name), "assigned"):
        known = event.operand.value.data
        for each in known.ancestors if type(known) is Class else [None]:
            found.setdefault(each, []).append((At(summary.function, event.at), event))
    return found


@excuse("default-device", Strength.PROOF, "", "DEV001")
def default_device(trace: Trace, failure: Mismatch | Escape | Point) -> Shown:
    """A default device is in force, so new tensors and layers are made on it."""
    if isinstance(failure, Point):
        withs = reversed(failure.function.ops(ir.With))
        scopes = (failure.to(at) for at, op in withs if at < failure.at < op.end)
        setters: list[Place] = [*default_devices.in_force(failure.function), *scopes, failure]
        return failure.context.default_device and setters[0]
    made = trace.first(failure.origin)
    return made.is_creation and made.name != "from_numpy" and _has_default(trace)


@cached()
def _has_default(trace: Trace) -> Place | None:
    return default_devices.set_from_elsewhere(trace.project, trace.module)


@excuse("made-under-device", Strength.HABIT)
def made_under_device(trace: Trace, failure: Mismatch | Escape) -> Shown:
    """The project calls the function that makes or stores it inside `with torch.device(...)`."""
    made = trace.first(failure.origin)
    if not made.is_creation or made.name == "from_numpy":
        return None
    stores = (use.point.frame.root.function for use in trace.uses(failure.origin, "stored"))
    makers = {made.function.name, *(each.name for each in stores)} - {"__init__", "forward"}
    return None if failure.entry.name in makers else _scope_around(trace, frozenset(makers))


@cached()
def _scope_around(trace: Trace, callees: frozenset[str]) -> Place | None:
    found = default_devices.scopes_around(trace.project, trace.module, callees)
    return next((At(*each) for each in found), None)


@excuse("moved-by-a-caller", Strength.HABIT)
def moved_by_a_caller(trace: Trace, failure: Mismatch) -> Shown:
    """Some caller moves or registers the function's result, and so expects it on the CPU."""
    origin = failure.origin
    is_own = origin.cause == "factory" and origin.function is failure.point.frame.root.function
    if not is_own or trace.is_shown(failure):
        return None
    for caller in callers.possible_callers(trace.project, origin.function):
        moved = (each for s in trace.solver.summary(caller).with_closures() for each in s.settled)
        if any(origin in (each, each.source) for each in moved):
            return At(caller)
    return None
