"""Builds modules, and instances of the project's own classes."""

from __future__ import annotations

from itertools import chain

from devlint import ir
from devlint.flow import values
from devlint.flow.summary import Call
from devlint.flow.transfer import devices, meetings, placing, project_calls, weights
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import loaders, optimizers
from devlint.flow.values import MAX_DEPTH, MODULE, UNKNOWN, UNSHOWN, Anchor, Operand, Value, union
from devlint.knowledge import layers, names
from devlint.project import roles
from devlint.project.symbols import Class

_UNPLACED = ("cpu weights", "optional device")


def built(frame: Frame, module: Value, name: str, device: Operand | None = None) -> Value:
    """A new module with weights, which is on the CPU unless it is given a device."""
    place = devices.placement(frame, device) if device and device.value.kind != "none" else None
    is_on_cpu = place is None or place.on_cpu
    if place is not None:
        module = module._replace(anchors=place.anchors, origins=place.origins)
    # Whether it is registered matters on any device that its constructor's caller may leave out.
    is_optional = frame.phase == "building" and weights.has_optional_device(frame, module)
    if (is_on_cpu or is_optional) and not (frame.context.default_device or frame.context.no_gpu):
        module = module._replace(origins=(frame.origin("layer", name),), on_cpu=False)
    weights.note(frame, module)
    return module


def from_library(frame: Frame, call: Call, module: Value, name: str) -> Value:
    """A library's module, whose constructor takes a `device` that may be in `**options`."""
    if call.options and "device" not in call.keywords:
        return built_anywhere(frame, module, name)
    return built(frame, module, name, call.keywords.get("device"))


def built_anywhere(frame: Frame, module: Value, name: str) -> Value:
    """A new module whose weights may be on any device. It still has to be registered."""
    frame.traits.add("weights")
    if frame.context.default_device or frame.context.no_gpu:
        return module
    return module._replace(origins=(frame.origin("layer", name, "anywhere"),))


def instantiate(frame: Frame, call: Call, known: Class) -> Value:
    profile, constructor = roles.profile(known, frame.solver.extensions), known.method("__init__")
    if not profile.is_module:
        return _new_object(frame, call, profile)
    parts = weights.unmoved_parts(frame, call.leaves)
    meetings.hand_over(frame, call)
    frame.settle(value for value in call.everything if value.kind == "device" and value.origins)
    module = Value("module", rank=values.MANY, data=known)
    traits = frame.solver.summary(constructor).traits if constructor else set()
    inherited = {"weights", "places"} if frame.phase == "building" else {"weights"}
    frame.traits.update(traits & inherited)
    if "placed weights" in traits or weights.are_moved_by_owner(frame, profile):
        frame.traits.add("placed weights")
        return _on_given_device(frame, call, module)
    is_wrapper = any(each.kind == "module" and each.cpu_origins for each in call.leaves)
    if "unknown" in profile.traits or not (is_wrapper or "weights" in traits):
        return module
    if constructor is None or traits.isdisjoint(_UNPLACED):
        if parts and not any(each.has_basis("chosen") for each in call.leaves):
            return weights.made_of(frame, built(frame, module, known.name), parts)
        return built_anywhere(frame, module, known.name)
    if "optional device" not in traits:
        return built(frame, module, known.name)
    given = project_calls.match(constructor, call, UNKNOWN)
    parameters = enumerate(constructor.code.parameters)
    passed = [given[at] for at, parameter in parameters if names.is_device(parameter.name)]
    if len(passed) != 1:
        return module
    return built(frame, module, known.name, passed[0] and project_calls.operand_of(call, passed[0]))


def _on_given_device(frame: Frame, call: Call, module: Value) -> Value:
    """A module that places its own weights is on the one device that it is given."""
    given = [each for each in call.everything if each.kind == "device"]
    if len(given) != 1 or given[0].doubtful or not given[0].follows_device:
        return module
    return module if frame.phase == "building" else module._replace(anchors=given[0].anchors)


def _new_object(frame: Frame, call: Call, profile: roles.Profile) -> Value:
    """A CPU model is followed into a constructor, unless the object may move it out of sight."""
    known, constructor = profile.known, profile.known.method("__init__")
    made = _plain_object(frame, call, profile)
    is_given_model = any(leaf.kind == "module" and leaf.cpu_origins for leaf in call.leaves)
    is_open = "unknown" in profile.traits or profile.moves_by_computed_name
    moved = _moved_arguments(frame, profile, made) if is_given_model and made.exact else None
    if is_open or moved is None:
        meetings.hand_over(frame, call)
    elif constructor:
        frame.settle(moved)
        project_calls.enter(frame, call, constructor, made)
    if "optimizer" in profile.traits:
        return optimizers.built(frame, call, optimizers.is_eager(known))
    return loaders.of_own_class(frame, call, known) or made


def _moved_arguments(frame: Frame, profile: roles.Profile, made: Value) -> list[Value] | None:
    """The constructor's arguments that a method moves, or None if that may be any of them."""
    constructor, found = profile.known.method("__init__"), list[Value]()
    stores = frame.solver.summary(constructor).stores if constructor else {}
    for name in profile.moved_attributes:
        if name not in stores:
            return None
        roots = (root for leaf in values.leaves(stores[name]) for root in (leaf.alias, *leaf.roots))
        given = [made.items[r.parameter] for r in roots if r and r.function is constructor]
        if not given and stores[name].kind == "unknown":
            return None
        found += given
    return found


def _plain_object(frame: Frame, call: Call, profile: roles.Profile) -> Value:
    """An object that isn't a module. It holds its arguments, as its attributes depend on them."""
    known, made = profile.known, Value("object", data=profile.known)
    if "data" in profile.traits or profile.is_data:
        methods = (method for ancestor in known.ancestors for method in ancestor.methods)
        own = ("places" in frame.solver.summary(method).traits for method in methods)
        given = (placing.is_placing(frame, each) for each in call.leaves)
        is_placed = "data" in profile.traits and (any(own) or any(given))
        rows = (each for each in call.leaves if each.follows_device and each.evidence > UNSHOWN)
        anchors = union((), [anchor for each in rows for anchor in each.anchors])
        made = made._replace(anchors=(Anchor("chosen"),) if is_placed else anchors)
        if not is_placed:
            return made
    constructor, args = known.method("__init__"), call.everything
    if not any(v.anchors or v.origins or v.items or v.on_cpu or v.kind == "loader" for v in args):
        return made
    depth = 1 + max([value.depth for value in args])
    if profile.moves_itself or depth > MAX_DEPTH or call.starred or call.options:
        return made
    if constructor:
        items = [each or UNKNOWN for each in project_calls.match(constructor, call, UNKNOWN)]
    elif not known.bases:
        items = [call.value(at, name) for at, name in enumerate(known.code.variables)]
    else:
        return made
    return made._replace(items=tuple(items), exact=True, depth=depth)


def from_possible_class(frame: Frame, call: Call, callee: Operand) -> Value | None:
    """The result of `norm_layer(64)` in a constructor, where the variable may be a layer class."""
    for option in _options(frame, callee) if frame.builds else ():
        known = option.known_class
        if option.kind == "class" and roles.profile(known, frame.solver.extensions).is_module:
            return instantiate(frame, call, known)._replace(data=None)
        home, _, name = option.text.rpartition(".") if option.kind == "library" else ("", "", "")
        if home == "torch.nn" and name[:1].isupper():
            meetings.hand_over(frame, call)
            return from_library(frame, call, MODULE, name) if name in layers.STATEFUL else MODULE
    return None


def _options(frame: Frame, callee: Operand) -> list[Value]:
    """What the callee may be: a parameter's default or fallback, or a side of `A if c else B`."""
    path, summary, function = callee.value.alias, frame.summary, frame.function
    if path and path.function is function and not path.depth:
        pairs = (pair for pair in summary.alternatives if path in (pair[0].alias, pair[1].alias))
        return [summary.defaults[path.parameter] or UNKNOWN, *chain.from_iterable(pairs)]
    op = function.op(function.sole_bindings.get(callee.register or 0, callee.register))
    return [frame.registers[each] for each in op.results] if isinstance(op, ir.Choose) else []


def copied(frame: Frame, call: Call, name: str) -> Value | None:
    """A copy of a model that this function has built, and not yet moved, needs its own move."""
    unmoved = weights.unmoved_parts(frame, call.values[:1])
    if unmoved:
        return built(frame, call.values[0], unmoved[0].name)
    meetings.hand_over(frame, call, meetings.NOT_MOVING)
    return UNKNOWN
