"""Builds and calls the project's own objects, and models whose code can't be seen."""

from __future__ import annotations

from devlint.flow.summary import Call, Calls
from devlint.flow.transfer import devices, meetings, project_calls, views
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import (
    LIKELY,
    MANY,
    MAX_DEPTH,
    UNKNOWN,
    UNSEEN,
    UNSHOWN,
    Anchor,
    Operand,
    Value,
    anchored,
    derive,
    leaves,
    union,
)
from devlint.knowledge import ecosystem, layers, names
from devlint.project import roles
from devlint.project.symbols import Class


def built(frame: Frame, call: Call, module: Value, name: str, has_weights: bool) -> Value:
    """A new module, which is on the CPU unless it is given a device."""
    if has_weights:
        frame.traits.add("weights")
    device = call.keywords.get("device")
    if device and device.value.kind != "none":
        place = devices.placement(frame, device)
        return module._replace(anchors=place.anchors, origins=place.origins)
    if not has_weights or call.options or frame.context.default_device or frame.context.no_gpu:
        return module
    return module._replace(origins=(frame.origin("layer", name),))


def instantiate(frame: Frame, call: Call, known: Class) -> Value:
    meetings.hand_over(frame, call)
    profile, constructor = roles.profile(known, frame.solver.extensions), known.method("__init__")
    if not profile.is_module:
        return _plain_object(frame, call, profile)
    frame.settle(value for value in call.everything if value.kind == "device" and value.origins)
    module = Value("module", rank=MANY, data=known)
    traits = frame.solver.summary(constructor).traits if constructor else set()
    frame.traits.update(traits & {"weights"})
    places = "places" in traits or profile.moves_parts
    if places and frame.phase == "building":
        frame.traits.add("places")
    if places or not profile.is_closed or "weights" not in traits:
        return module
    return built(frame, call, module, known.name, has_weights=True)


def _plain_object(frame: Frame, call: Call, profile: roles.Profile) -> Value:
    """It holds its constructor's arguments, in terms of which its attributes are known."""
    known, made = profile.known, Value("object", data=profile.known)
    if "data" in profile.traits or profile.is_data:
        methods = (method for ancestor in known.ancestors for method in ancestor.methods)
        placing = ("places" in frame.solver.summary(method).traits for method in methods)
        is_placed = "data" in profile.traits and any(placing)
        rows = (each for each in call.leaves if each.follows_device and each.evidence > UNSHOWN)
        anchors = union((), [anchor for each in rows for anchor in each.anchors])
        return made._replace(anchors=(Anchor("chosen"),) if is_placed else anchors)
    constructor, given = known.method("__init__"), call.everything
    if not any(v.anchors or v.origins or v.items or v.on_cpu or v.kind == "loader" for v in given):
        return made
    depth = 1 + max([value.depth for value in given])
    if profile.moves_itself or depth > MAX_DEPTH or call.starred or call.options:
        return made
    if constructor:
        items = [each or UNKNOWN for each in project_calls.match(constructor, call, UNKNOWN)]
    elif not known.bases:
        items = [call.value(at, name) for at, name in enumerate(known.code.variables)]
    else:
        return made
    return made._replace(items=tuple(items), exact=True, depth=depth)


def run(frame: Frame, call: Call, callee: Operand) -> Value:
    """Call an instance of one of the project's classes."""
    value = callee.value
    method = value.data.call_method
    if method is None:
        return run_opaque(frame, call, callee)
    if value.kind == "module" and value.cpu_origins:  # Its weights are still on the CPU.
        meetings.meet(frame, [callee, *meetings.flatten(frame, call.positional[:1])])
        meetings.hand_over(frame, call)
        return UNKNOWN
    found = project_calls.enter(frame, call, method, value)
    is_blank = found.kind in ("unknown", "object") and not (found.origins or found.marks)
    is_blank = is_blank and not found.on_cpu and found.evidence < LIKELY
    return output_of(frame, call, value) if is_blank and value.kind == "module" else found


def run_opaque(frame: Frame, call: Call, callee: Operand) -> Value:
    """Call something whose code can't be seen. It is most likely a model or a loss."""
    model, first = callee.value, call.value(0)
    if first.kind == "packed" and (state := call.get(1, "hx")):
        views.use_as_state(frame, state, None)
    is_loss = frame.function.callee_name(frame.op) in names.LOSSES and len(call.everything) == 2
    if is_loss and len(call.values) == 2 and not model.cpu_origins and first.has_basis("chosen"):
        first.observe(LIKELY)
        met = meetings.meet(frame, (), call.positional)
        if met.follows_device:
            return anchored(derive(met.anchors, LIKELY), rank=0)
    named = [each for name, each in call.keywords.items() if name in ecosystem.MODEL_INPUTS]
    path = model.alias
    is_method = path and path.step[:1] == ("attribute",) and path.parent is not frame.receiver
    is_placed = model.kind == "module" or model.has_basis("chosen") or (path and not is_method)
    if (is_placed and model.follows_device) or (model.cpu_origins and model.kind == "module"):
        inputs = meetings.flatten(frame, [*call.positional[:1], *named, *call.options])
        meetings.meet(frame, [callee, *(o for o in inputs if o.value.rank != 0)], (), "opaque")
        if model.kind == "unknown" and model.has_basis("chosen"):
            frame.note("model moved", model)
            _try_only_model(frame, call, model)
    if named and not call.options and not model.has_basis("chosen"):
        meetings.meet(frame, (), meetings.flatten(frame, [*call.positional[:1], *named]))
    meetings.hand_over(frame, call, model)
    return output_of(frame, call, model)


def _try_only_model(frame: Frame, call: Call, callee: Value) -> None:
    """Take a moved model of unknown class to be the one model that this file defines.

    That is a guess, so it serves only to see moved arguments reach operations that need the CPU.
    """
    if any(value.origins for value in call.everything):
        return
    classes = frame.module.classes()
    found = [known for known in classes if roles.profile(known, frame.solver.extensions).is_module]
    forward = found[0].method("forward") if len(found) == 1 else None
    if forward is None or forward.module is not frame.module:
        return
    receiver = callee.placed_like("module")._replace(data=found[0])
    matched = project_calls.match(forward, call, receiver)
    pairs = zip(matched, forward.code.parameters, strict=True)
    is_complete = all(value or parameter.default is not None for value, parameter in pairs)
    if is_complete and sum(map(bool, matched)) == len(call.everything) + 1:
        given = [each or UNKNOWN for each in matched]
        frame.traits.add("needs cpu")
        frame.events.append(Calls(frame.at, Value("function", data=forward), call, given))


def output_of(frame: Frame, call: Call, model: Value) -> Value:
    """What a model returns is where its weights and inputs are."""
    is_placed = (model.kind == "module" or model.has_basis("chosen")) and frame.phase != "building"
    anchors = model.anchors if is_placed and model.follows_device else ()
    is_fed_cpu = False
    for value in call.everything:
        for leaf in leaves(value) if value.items else (value,):
            if leaf.anchors and leaf.follows_device and leaf.evidence > UNSHOWN:
                anchors = union(anchors, leaf.anchors)
            elif leaf.on_cpu or leaf.cpu_origins:
                is_fed_cpu = True
    is_given = model.alias and (model.alias.depth == 0 or model.alias.parent is frame.receiver)
    gives_weights = frame.op[2].removeprefix("named_") in layers.TENSOR_ITERATORS
    holder, name = frame.registers[frame.op[1]], frame.op[2]  # Its methods may return anything.
    is_method = holder.kind == "unknown" and name and name not in ecosystem.MODEL_METHODS
    if is_placed and not is_method and not (model.kind == "unknown" and model.ref is None):
        return anchored(derive(anchors, LIKELY)) if anchors else UNKNOWN
    if model.kind == "unknown":
        if model.alias and is_given and not is_placed:  # Other code may show where it is.
            anchors = union(anchors, model.anchors if model.alias.basis == "held" else ())
        if not is_fed_cpu and _is_named_as_model(frame):  # One that is handed in may be anywhere.
            assumed = Anchor("input")
            assumed.model_input, assumed.is_guessed = True, not gives_weights
            anchors = union(anchors, [assumed])
    if not anchors:
        return UNKNOWN
    # What is handed in and called is a model or a loss. Any other code may move its result.
    return anchored(derive(anchors if is_given or gives_weights else (*anchors, UNSEEN)))


def _is_named_as_model(frame: Frame) -> bool:
    parts = frame.function.callee(frame.op).split(".")
    if names.MODELS.isdisjoint(parts[-2:]) or frame.phase not in ("model", "other"):
        return False
    holder = frame.registers[frame.slot_of[parts[0]]] if parts[0] in frame.slot_of else UNKNOWN
    is_torch = frame.module.uses_torch and not frame.module.packages & ecosystem.OTHER_FRAMEWORKS
    return holder.ref is not None and is_torch
