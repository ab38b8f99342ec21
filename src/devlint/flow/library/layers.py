"""Modules: building them, moving them and calling them."""

from __future__ import annotations

import re
from functools import partial

import libcst as cst

from devlint.flow import assignments, meetings
from devlint.flow.classes import Class
from devlint.flow.facts import Cause, Operand
from devlint.flow.frame import Call, Frame, Guard, Phase
from devlint.flow.library import moves, views
from devlint.flow.values import (
    MANY,
    NONE,
    PARAMETER,
    PLAIN,
    UNKNOWN,
    Anchor,
    Basis,
    Evidence,
    Kind,
    Layer,
    Value,
    anchored,
    derive,
    element,
    join_all,
    leaves,
    mapping,
    part_of,
    sequence,
    union,
)
from devlint.knowledge import ecosystem, layers
from devlint.source.tree import dotted

_HAS_STATE = re.compile(rf"\bnn\.(?:{'|'.join(sorted(layers.STATEFUL))}|Parameter)\(")


def create(frame: Frame, call: Call, qualified: str) -> Value | None:
    """The result of `torch.<qualified>`, if that is a class of `torch.nn`."""
    name = qualified.rpartition(".")[2]
    if not qualified.startswith("nn.") or not name[:1].isupper() or ".utils." in qualified:
        return None
    first = call.value(0, "data", "module")
    if name in layers.REGISTERED_TENSORS:
        meetings.settle(origin for origin in first.origins if origin.cause is Cause.EARLY_DEVICE)
        return first.placed_like(rank=first.rank)._replace(data=PARAMETER)
    parts = [leaf for operand in call.operands for leaf in leaves(operand.value)]
    if name in layers.LOSSES:  # Its class weights are buffers, which move only when it does.
        weights = union((), [o for part in parts if part.rank != 0 for o in part.cpu_origins])
        return Value(Kind.MODULE, origins=weights, rank=MANY, data=Layer(name))
    meetings.settle(origin for part in parts for origin in part.origins)
    if name in layers.PARALLEL:
        return Value(Kind.MODULE, rank=MANY, data=Layer(name))
    made = Value(Kind.MODULE, rank=MANY, data=Layer(name, _recurrent_states(call, name)))
    is_stateful = name in layers.STATEFUL and not any(
        call.keywords[switch].value.data is not True
        for switch in layers.STATE_SWITCHES & {*call.keywords}
    )
    if name in layers.SEQUENCES or name in layers.MAPPINGS:
        is_stateful = any(origin.cause is Cause.LAYER for part in parts for origin in part.origins)
        exact = name == "Sequential" and not call.starred and len(parts) == len(call.positional)
        children = [part._replace(origins=(), anchors=()) for part in parts]
        items = children if exact or not children else [join_all(children)]
        made = made._replace(items=tuple(items), exact=exact)
        if any(part.anchors and part.kind is Kind.MODULE for part in parts):
            return made
    return _built(frame, call, made, name, is_stateful)


def _built(frame: Frame, call: Call, module: Value, name: str, is_stateful: bool) -> Value:
    device = call.get(None, "device")
    if device and device.value.kind is not Kind.NONE:
        place = moves.placement(frame, device)
        return module._replace(anchors=place.anchors, origins=place.origins)
    if not is_stateful or call.double_starred or frame.default_device or frame.without_gpu:
        return module
    return module._replace(origins=(frame.origin(Cause.LAYER, call.node, name),))


def is_metric(qualified: str) -> bool:
    name = re.sub(r"Binary|Multiclass|Multilabel", "", qualified.rpartition(".")[2])
    return qualified.startswith("torchmetrics.") and name in ecosystem.METRICS


def metric(frame: Frame, call: Call, name: str) -> Value:
    return _built(frame, call, Value(Kind.MODULE, rank=MANY), name, is_stateful=True)


def _recurrent_states(call: Call, name: str) -> int | None:
    if name not in layers.RECURRENT or call.starred or call.double_starred:
        return None
    depth, both_ways = (
        call.get(2, "num_layers"),
        call.get(7 if name == "RNN" else 6, "bidirectional"),
    )
    count = depth.value.data if depth else 1
    directions = {True: 2, False: 1}.get(both_ways.value.data) if both_ways else 1
    if type(count) is int and directions:
        return count * directions
    return 2 if directions == 2 or (type(count) is int and count > 1) else None


def instantiate(frame: Frame, call: Call, known: Class) -> Value:
    """An instance of one of the project's classes."""
    meetings.hand_over(frame, call.node, call.operands)
    if not known.is_module:
        on_device = "data" in known.traits and any(
            moves.MAY_PLACE.search(m.text)
            for c in known.ancestors
            for m in c.outline.methods.values()
        )
        return Value(Kind.OBJECT, (Anchor(Basis.CHOSEN),) if on_device else (), data=known)
    meetings.settle(
        origin
        for operand in call.operands
        for origin in operand.value.origins
        if origin.names_device
    )
    module = Value(Kind.MODULE, rank=MANY, data=known)
    if not starts_on_cpu(known):
        return module
    return _built(frame, call, module, known.name, is_stateful=True)


def starts_on_cpu(known: Class) -> bool:
    """Whether a new instance is sure to have weights, and to leave them where they were made."""
    if not known.is_module or "closed" not in known.traits:
        return False
    # Any method of its own will do to remember the answer by.
    own = next(iter(known.outline.methods.values()), None)
    compute = partial(_has_unplaced_state, known)
    return known.module.function(own).remember("starts on CPU", compute) if own else compute()


def _has_unplaced_state(known: Class) -> bool:
    built = "\n".join(each.text for ancestor in known.ancestors for each in ancestor.builders)
    if moves.MAY_PLACE.search(built) or not _has_state(known, built):
        return False
    methods = (method for each in known.ancestors for method in each.outline.methods.values())
    return not any(re.search(r"self[\w.]*\.(?:to|cuda)\(", method.text) for method in methods)


def _has_state(known: Class, constructor: str) -> bool:
    """Whether it builds weights, itself or through a module of the same file."""
    names = set(re.findall(r"(\w+)\(", constructor))
    parts = [c for c in known.module.outline.classes if c.name in names and "__init__" in c.methods]
    return any(map(_HAS_STATE.search, [constructor, *(c.methods["__init__"].text for c in parts)]))


def child(container: Value, key: object) -> Value:
    """An element of a `ModuleList` or the like, which is wherever its container is."""
    if not isinstance(container.data, Layer):
        return UNKNOWN
    items = container.items
    is_known = container.exact and type(key) is int and -len(items) <= key < len(items)
    found = items[key] if is_known and type(key) is int else element(container)
    kind = Kind.TENSOR if container.data.name.startswith("Parameter") else Kind.MODULE
    if found.kind is not kind or kind is Kind.TENSOR:
        found = Value(kind, rank=MANY)
    fixed = tuple(origin for origin in container.origins if not origin.cause.is_cpu)
    return found._replace(anchors=container.anchors, origins=fixed)


def method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value | None:
    """A method that every `nn.Module` has."""
    module = receiver.value
    if name in ("to", "cuda", "cpu"):
        return _move(frame, call, receiver, name)
    if module.kind is not Kind.MODULE:
        return None
    if name in layers.CHAINING_METHODS:
        return module
    if name == "update" and module.data is None and module.cpu_origins:  # It is a metric.
        return run_opaque(frame, call, receiver)
    if name.removeprefix("named_") in layers.TENSOR_ITERATORS or name == "state_dict":
        is_placed = frame.phase is not Phase.BUILDING and not module.cpu_origins
        item = (module if is_placed else UNKNOWN).placed_like()
        if name == "state_dict":
            return mapping([item])
        return sequence([sequence([PLAIN, item]) if name.startswith("named_") else item], False)
    is_container = isinstance(module.data, Layer)
    if name in layers.REGISTERING_METHODS or (
        is_container and name in ("append", "extend", "insert")
    ):
        parts = [leaf for operand in call.operands for leaf in leaves(operand.value)]
        meetings.settle(origin for part in parts for origin in part.origins)
        added = [
            part._replace(origins=(), anchors=()) for part in parts if part.kind is not Kind.PLAIN
        ]
        if is_container and added:
            items = (join_all([*module.items, *added]),)
            assignments.update(frame, receiver.node, module._replace(items=items, exact=False))
        return NONE
    if is_container and name in ("values", "children"):
        return sequence([child(module, None)], exact=False)
    return None


def _move(frame: Frame, call: Call, receiver: Operand, name: str) -> Value:
    module = receiver.value
    to = moves.destination(frame, call, name, module)
    if to is None:
        return module
    meetings.settle((*module.origins, *(o for o in to.origins if o.cause is Cause.EARLY_DEVICE)))
    fixed = tuple(origin for origin in to.origins if not origin.cause.is_cpu)
    moved = module._replace(anchors=to.anchors, origins=fixed, on_cpu=to.on_cpu)
    if module.kind is Kind.MODULE:
        frame.analysis.facts.model_moves.append((frame.site(call.node), moved))
    node = receiver.node
    while isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute):
        if node.func.attr.value not in (*layers.CHAINING_METHODS, *moves.MOVES):
            break
        node = node.func.value  # As in `model.eval().cpu()`.
    if module is not frame.root.receiver:
        assignments.update(frame, node, moved)
    elif to.on_cpu:
        frame.guards += (Guard(call.node, True, gpu=False),)
    return moved


def unknown_method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value | None:
    """A method of an unknown object, where its name says enough."""
    value = receiver.value
    if name in layers.CHAINING_METHODS and not call.operands:
        return value
    if name in ("values", "items") and not call.operands:
        item = part_of(value, None, is_element=True)
        return sequence([item if name == "values" else sequence([UNKNOWN, item])], exact=False)
    if name == "update":
        given = [leaf for operand in call.operands for leaf in leaves(operand.value)]
        meetings.settle(origin for leaf in given for origin in leaf.moved)
        meetings.settle(value.origins if any(leaf.anchors for leaf in given) else ())
    if name in ("get", "pop") and call.positional:
        return part_of(value, None, is_element=True)._replace(doubtful=name == "get")
    return None


def run(frame: Frame, call: Call, callee: Operand) -> Value:
    """Call an instance of a `torch.nn` class."""
    module = callee.value
    name = module.data.name
    if name in layers.PARALLEL:
        return UNKNOWN
    has_weights = name in layers.STATEFUL
    if name == "Sequential":
        has_weights = _starts_with_weights(module)
        if not has_weights:
            return run_opaque(frame, call, callee)
    inputs = list(meetings.flatten(frame, call.operands))
    if name in layers.RECURRENT and (state := call.get(1, "hx")):
        views.use_as_state(frame, call.node, state, module.data.states)
    if name.startswith("Embedding"):
        meetings.need_dtype(frame, call.node, call.value(0, "input"), "int")
    if name in ("CrossEntropyLoss", "NLLLoss"):
        meetings.need_dtype(frame, call.node, call.value(1, "target"), "class")
    if name != "Identity" and name not in layers.RECURRENT:
        call.value(0, "input").observe(Evidence.TENSOR)
    if has_weights:
        met = meetings.meet(frame, call.node, [callee, *inputs])
    elif name in layers.LOSSES:
        strict = [callee, *inputs[:1]] if module.cpu_origins else inputs[:1]
        return meetings.meet(frame, call.node, strict, inputs[1:]).placed_like(rank=None)
    else:
        met = call.value(0, "input")
    output = met.placed_like()._replace(dtype="float" if has_weights else met.dtype)
    output = output._replace(origins=tuple(o for o in output.origins if o.cause is not Cause.LAYER))
    if name in layers.RECURRENT:
        is_packed = call.value(0, "input").kind is Kind.PACKED
        steps = output._replace(kind=Kind.PACKED) if is_packed else output
        return sequence([steps, sequence([output, output]) if name == "LSTM" else output])
    if name == "Sequential" and not isinstance(module.items[-1].data, Layer):
        return output_of(frame, call, module)
    return sequence([output, output]) if name in layers.RETURNS_TUPLE else output


def _starts_with_weights(sequential: Value) -> bool:
    """Whether its input reaches a layer with weights through `torch.nn` code alone."""
    for item in sequential.items:
        if not isinstance(item.data, Layer):
            return False
        if item.data.name in layers.STATEFUL:
            return True
    return False


def run_unplaced(frame: Frame, call: Call, callee: Operand) -> Value:
    """Call one of the project's modules whose weights are still on the CPU."""
    meetings.meet(frame, call.node, [callee, *meetings.flatten(frame, call.positional[:1])])
    meetings.escape_all(frame, call.node, call.operands)
    return UNKNOWN


def run_opaque(frame: Frame, call: Call, callee: Operand) -> Value:
    """Call something whose code can't be seen. It is most likely a model or a loss."""
    model = callee.value
    if call.value(0).kind is Kind.PACKED and (state := call.get(1, "hx")):
        views.use_as_state(frame, call.node, state, None)
    is_loss = (dotted(call.node.func) or "").rpartition(".")[2] in ecosystem.LOSS_NAMES
    if is_loss and len(call.operands) == len(call.positional) == 2 and not model.cpu_origins:
        if any(anchor.basis is Basis.CHOSEN for anchor in call.value(0).anchors):
            call.value(0).observe(Evidence.LIKELY)
            met = meetings.meet(frame, call.node, lenient=call.positional)
            if met.follows_device:
                return anchored(derive(met.anchors, Evidence.LIKELY), rank=0)
    is_moved = model.follows_device and any(a.basis is Basis.CHOSEN for a in model.anchors)
    named = [operand for name, operand in call.keywords.items() if name in ecosystem.MODEL_INPUTS]
    inputs = list(meetings.flatten(frame, [*call.positional[:1], *named, *call.double_starred]))
    if is_moved or (model.cpu_origins and model.kind is Kind.MODULE):
        batches = [each for each in inputs if each.value.rank != 0]
        meetings.meet(frame, call.node, [callee, *batches], opaque=True)
        if model.kind is Kind.UNKNOWN:
            frame.analysis.facts.model_moves.append((frame.site(call.node), model))
    elif named and not call.double_starred:
        meetings.meet(frame, call.node, lenient=inputs)
    meetings.hand_over(frame, call.node, call.operands)
    return output_of(frame, call, model)


def output_of(frame: Frame, call: Call, model: Value) -> Value:
    """What a model returns is where its weights and inputs are."""
    is_placed = model.kind is Kind.MODULE or any(a.basis is Basis.CHOSEN for a in model.anchors)
    is_placed &= frame.phase is not Phase.BUILDING
    inputs = [leaf for operand in call.operands for leaf in leaves(operand.value)]
    sources = [value for value in inputs if value.evidence > Evidence.NONE]
    anchors: tuple[Anchor, ...] = ()
    for source in [*sources, *([model] if is_placed else [])]:
        anchors = union(anchors, source.anchors if source.follows_device else ())
    if model.kind is Kind.UNKNOWN and not is_placed and _is_named_as_model(frame, call):
        # A model that is handed in may be anywhere, unless it is being fed CPU tensors.
        is_fed_cpu = any(value.cpu_origins or value.on_cpu for value in inputs)
        anchors = union(anchors, () if is_fed_cpu else (Anchor(Basis.INPUT, model_input=True),))
    if not anchors:
        return UNKNOWN
    is_model = is_placed and not (model.kind is Kind.UNKNOWN and model.ref is None)
    return anchored(derive(anchors, Evidence.LIKELY if is_model else Evidence.NONE))


def _is_named_as_model(frame: Frame, call: Call) -> bool:
    parts = (dotted(call.node.func) or "").split(".")
    holder = frame.lookup(parts[0])
    is_handed_in = holder is not None and (holder is frame.receiver or holder.ref is not None)
    is_running = frame.phase in (Phase.MODEL, Phase.OTHER) and frame.call is None
    is_torch = frame.module.uses_torch and not frame.module.packages & ecosystem.OTHER_FRAMEWORKS
    return is_handed_in and is_running and is_torch and bool(ecosystem.MODEL_NAMES & {*parts[-2:]})
