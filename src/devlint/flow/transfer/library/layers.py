"""The layers of `torch.nn`: building them, moving them and calling them."""

from __future__ import annotations

from devlint import ir
from devlint.flow import paths, values
from devlint.flow.joins import join_all, mapping, sequence
from devlint.flow.summary import Call
from devlint.flow.transfer import devices, meetings, placing, project_calls, updates, views, weights
from devlint.flow.transfer.attributes import add_layer
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import Model, building, models, moves
from devlint.flow.values import (
    MANY,
    MODULE,
    NONE,
    PARAMETER,
    PLAIN,
    UNKNOWN,
    Layer,
    Operand,
    Tag,
    Value,
)
from devlint.knowledge import ecosystem, layers, libraries, operations

_METRICS = {task + name for task in ecosystem.METRIC_TASKS for name in ecosystem.METRICS}


def model(qualified: str) -> Model | None:
    name = qualified.rpartition(".")[2]
    if qualified.startswith("torchmetrics.") and name in _METRICS:
        made = MODULE._replace(data=Tag.TAKES_CPU) if name in ecosystem.SUMMING_METRICS else MODULE
        return lambda frame, call, _: building.from_library(frame, call, made, name)
    if qualified in libraries.SCATTERING_WRAPPERS:
        return lambda frame, call, _: _parallel(frame, call, name)
    is_in_nn = qualified.startswith("torch.nn.") and ".utils." not in qualified
    if is_in_nn and name == libraries.ANY and "functional" not in qualified:
        return lambda frame, call, _: MODULE if frame.builds else None
    return _create if is_in_nn and name[:1].isupper() else None


def _create(frame: Frame, call: Call, qualified: str) -> Value:
    name = qualified.rpartition(".")[2]
    if name in layers.REGISTERED_TENSORS:
        first = call.value(0, "data")
        weights.note(frame, first)
        frame.settle([Value(origins=tuple([o for o in first.origins if o.cause == "early"]))])
        return first.placed_like(rank=first.rank)._replace(data=PARAMETER)
    is_container = name in layers.SEQUENCES or name in layers.MAPPINGS
    parts = call.leaves
    if name in layers.LOSSES:  # Its class weights are buffers, which move only when it does.
        held = values.union((), [o for part in parts if part.rank != 0 for o in part.cpu_origins])
        return Value("module", origins=held, rank=MANY, data=Layer(name))
    if name in layers.PARALLEL:
        return _parallel(frame, call, name)
    unmoved = weights.unmoved_parts(frame, parts)
    frame.settle([part for part in parts if part.origins or (is_container and part.alias)])
    has_weights = _has_weights(call, name)
    made = Value("module", rank=MANY, data=Layer(name, _recurrent_states(call, name), has_weights))
    if is_container:
        has_weights = any(origin.cause == "layer" for part in parts for origin in part.origins)
        exact = name == "Sequential" and not call.starred and len(parts) == len(call.values)
        children = [*map(_as_child, parts)]
        items = children if exact or not children else [join_all(children)]
        made = made._replace(items=tuple(items), exact=exact)
        if any(part.follows_device and part.kind == "module" for part in parts):
            return made
    if not has_weights:
        return made
    if is_container and all(o.role == "anywhere" for part in parts for o in part.origins):
        return building.built_anywhere(frame, made, name)
    for part in parts if is_container else ():
        if part.anchors and part.origins:  # It was built on a device that callers may leave out.
            return building.built(frame, made, name, Operand(None, Value("device", part.anchors)))
    return weights.made_of(frame, building.from_library(frame, call, made, name), unmoved)


def _parallel(frame: Frame, call: Call, name: str) -> Value:
    """`DataParallel` moves its model if there is one GPU. DDP never does, and needs it moved."""
    inner, places = call.get(0, "module"), call.get(1, "device_ids")
    if inner is None:
        return MODULE
    gpu = devices.chosen(frame).placed_like()
    if name == "DataParallel" or places is None or places.value.kind != "sequence":
        frame.settle([inner.value])
    elif inner.value.cpu_origins:
        meetings.meet(frame, [inner, Operand(places.register, gpu)])
    if _is_for_several_gpus(frame):  # With one, the bare model gets the same inputs.
        return inner.value._replace(origins=())
    anchors = inner.value.anchors if inner.value.has_basis("chosen") else gpu.anchors
    made = Value("module", anchors, rank=MANY, items=(_as_child(inner.value),), data=Layer(name))
    is_part = frame.phase == "building" and inner.value.cpu_origins
    return building.built_anywhere(frame, made._replace(anchors=()), name) if is_part else made


def _is_for_several_gpus(frame: Frame) -> bool:
    """Whether the nearest test is like `count > 1`."""
    test, holds = frame.context.guard or (None, False)
    parts = map(frame.function.op, [] if test is None else frame.function.subtree(test))
    comparisons = (op for op in parts if isinstance(op, ir.Compare))
    bounds = ((op.operator, frame.function.constants.get(op.operands[1])) for op in comparisons)
    return holds and any(each in (("Gt", 1), ("GtE", 2)) for each in bounds)


def _has_weights(call: Call, name: str) -> bool:
    """An option whose value isn't known counts as its default."""
    if name not in layers.STATE_OPTIONS:
        return name in layers.STATEFUL
    options = layers.STATE_OPTIONS[name]
    given = ((call.value(at, option).data, usual) for at, option, usual in options)
    return any(value if type(value) is bool else usual for value, usual in given)


def _as_child(part: Value) -> Value:
    child = Value("module", rank=part.rank, items=part.items, exact=part.exact, data=part.data)
    return child if part.kind == "module" else part if part.kind == "transform" else UNKNOWN


def _recurrent_states(call: Call, name: str) -> int | None:
    if name not in layers.RECURRENT or call.starred or call.options:
        return None
    depth, both = call.get(2, "num_layers"), call.get(7 if name == "RNN" else 6, "bidirectional")
    count = depth.value.data if depth else 1
    is_both = both.value.data if both else False
    directions = 1 + is_both if isinstance(is_both, int) and is_both in (0, 1) else None
    if type(count) is int and directions:
        return count * directions
    return 2 if directions == 2 or (type(count) is int and count > 1) else None


def method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value | None:
    """A method that every `nn.Module` has."""
    register, module = receiver
    if name in moves.MOVES - {"type_as"}:
        to = moves.destination(frame, call, name, module)
        while isinstance(op := frame.function.op(register), ir.Call):  # As in `model.eval().cpu()`.
            register = op.callee if op.method in operations.CHAINING else None
        return project_calls.move_module(frame, Operand(register, module), to) if to else module
    if name in operations.CHAINING:
        if name == "double" or (module.dtype and name in operations.CASTS):
            module = module._replace(dtype=operations.CASTS[name])
            updates.update(frame, register, module)
        return module
    if name == "load_state_dict" and "assign" not in call.keywords:
        return PLAIN  # It copies between any devices.
    if name == "update" and (
        module.data is Tag.TAKES_CPU or (module.data is None and module.cpu_origins)
    ):
        return models.run_opaque(frame, call, receiver)  # It is a metric.
    if name.removeprefix("named_") in layers.TENSOR_ITERATORS or name == "state_dict":
        item = (UNKNOWN if module.cpu_origins else module).placed_like()
        if name == "state_dict":
            return mapping([item])
        unmoved = (each for each in module.origins if each.cause == "layer")
        item = item._replace(marks=tuple([frame.origin("weights", source=o) for o in unmoved]))
        return sequence([sequence([PLAIN, item]) if name.startswith("named_") else item], False)
    is_container = type(module.data) is Layer
    if name in layers.REGISTERING_METHODS or (is_container and name in operations.FILLING):
        if register is not None and add_layer(frame, register, call.value(-1)):
            return NONE
        frame.settle(call.everything)
        added = [_as_child(leaf) for leaf in call.leaves if leaf.kind != "plain"]
        if is_container and added:
            items = (join_all([*module.items, *added]),)
            updates.update(frame, register, module._replace(items=items, exact=False))
        return NONE
    if name == "register_forward_pre_hook" and placing.is_placing(frame, call.value(0, "hook")):
        updates.update(frame, register, MODULE._replace(data=Tag.TAKES_CPU))
    if is_container and name in ("values", "children"):
        return sequence([paths.child(module, None)], exact=False)
    if name.removeprefix("named_") in layers.MODULE_ITERATORS and module.cpu_origins:
        part = Value("module", origins=module.origins)  # Moving one counts as moving them all.
        return sequence([sequence([PLAIN, part]) if name.startswith("named_") else part], False)
    return None


def run(frame: Frame, call: Call, callee: Operand) -> Value:
    """Call an instance of a `torch.nn` class."""
    module, first = callee.value, call.value(0, "input")
    name = module.layer.name
    if name in layers.PARALLEL:
        anchor = module.follows_device and values.derive(module.anchors, values.LIKELY)
        return values.anchored(anchor) if anchor else UNKNOWN
    if name == "Sequential" and _is_weightless(module):
        return first.placed_like()
    if name == "Sequential" and not starts_with_weights(module):
        return models.run_opaque(frame, call, callee)
    if name in layers.RECURRENT:
        if (state := call.get(1, "hx")) and first.data is not values.Tag.UNSORTED:
            views.use_as_state(frame, state, module.layer.states)
    elif name != "Identity":
        first.observe(values.CERTAIN)
    if module.layer.has_weights or name == "Sequential":
        if name.startswith("Embedding"):
            meetings.need_dtype(frame, first, "int")
        sizes = [each for key, each in call.keywords.items() if key in layers.SIZE_ARGUMENTS]
        given = [each for each in call.operands if each not in sizes]
        met = meetings.meet(frame, [callee, *meetings.flatten(frame, given)])
        output = met.placed_like(rank=None if "Loss" in name else MANY, dtype="float")
    elif name in layers.LOSSES:
        if name in layers.CLASSIFYING:
            meetings.need_dtype(frame, call.value(1, "target"), "class")
        inputs = meetings.batched(meetings.flatten(frame, call.operands))
        count = 2 if name in layers.STRICT_LOSSES else 0
        strict = [callee, *inputs[:count]] if module.cpu_origins else inputs[:count]
        return meetings.meet(frame, strict, inputs[count:]).placed_like(rank=None)
    else:
        output = first.placed_like(dtype=first.dtype)
    if output.origins:
        output = output._replace(origins=tuple([o for o in output.origins if o.cause != "layer"]))
    if name in layers.RECURRENT:
        steps = output._replace(kind="packed") if first.kind == "packed" else output
        return sequence([steps, sequence([output, output]) if name == "LSTM" else output])
    if name == "Sequential" and type(module.items[-1].data) is not Layer:
        return models.output_of(frame, call, module)
    return sequence([output, output]) if name in layers.RETURNS_TUPLE else output


def _is_weightless(part: Value) -> bool:
    """Whether it is made of activations and image transforms, which run on their input's device."""
    if type(part.data) is not Layer:
        return part.kind == "transform" and part.data is None
    if part.layer.name == "Sequential":
        return part.exact and bool(part.items) and all(map(_is_weightless, part.items))
    return not (part.layer.has_weights or part.items)


def starts_with_weights(sequential: Value) -> bool:
    """Whether its input reaches a layer with weights through `torch.nn` code alone."""
    for item in sequential.items:
        if type(item.data) is not Layer or item.data.has_weights:
            return type(item.data) is Layer
    return False
