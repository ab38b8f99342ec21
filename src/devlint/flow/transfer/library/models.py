"""Calls the project's own models, and those whose code can't be seen."""

from __future__ import annotations

from devlint.flow import values
from devlint.flow.summary import Call, Calls
from devlint.flow.transfer import meetings, project_calls, running, views
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import UNKNOWN, Anchor, Operand, Value, anchored, derive, leaves, union
from devlint.knowledge import ecosystem, layers, names
from devlint.project import roles


def run(frame: Frame, call: Call, callee: Operand) -> Value:
    """Call an instance of one of the project's classes."""
    value = callee.value
    method = value.known_class.call_method
    if method is None:
        return run_opaque(frame, call, callee)
    if value.kind == "module" and value.cpu_origins:  # Its weights may still be on the CPU.
        meetings.meet(frame, [callee, *_inputs(frame, call, value)], (), "opaque")
        value = value._replace(origins=(), anchors=())
    found = project_calls.enter(frame, call, method, value)
    is_blank = found.kind in ("unknown", "object") and not (found.origins or found.marks)
    is_blank = is_blank and not found.on_cpu and found.evidence < values.LIKELY
    return output_of(frame, call, value) if is_blank and value.kind == "module" else found


def _inputs(frame: Frame, call: Call, model: Value) -> list[Operand]:
    """The arguments that have to be where the model is. Lengths and the like may stay behind."""
    if model.cpu_origins:
        found = meetings.flatten(frame, call.operands)
        return [each for each in found if each.value.rank != 0 and each.value.kind != "module"]
    named = _named_inputs(call)
    spread = [each for each in call.starred[: not call.values] if not each.value.is_container]
    found = meetings.flatten(frame, [*call.positional[:1], *named, *call.options, *spread])
    return [each for each in found if each.value.rank != 0]


def _named_inputs(call: Call) -> list[Operand]:
    return [each for name, each in call.keywords.items() if name in ecosystem.MODEL_INPUTS]


def run_opaque(frame: Frame, call: Call, callee: Operand) -> Value:
    """Call something whose code can't be seen. It is most likely a model or a loss."""
    model, first = callee.value, call.value(0)
    if first.kind == "packed" and (state := call.get(1, "hx")):
        views.use_as_state(frame, state, None)
    is_loss = names.is_loss(frame.function.callee_name(frame.call)) and len(call.values) > 1
    if is_loss and not model.cpu_origins and first.may_be_placed:
        is_run = first.has_basis("chosen") or any(each.is_guessed for each in first.roots)
        first.observe(values.LIKELY if is_run else values.UNSHOWN)
        met = meetings.meet(frame, (), meetings.batched(call.positional[:2])) if is_run else UNKNOWN
        if met.follows_device:
            running.meet_unseen(frame, call, met)
            return anchored(derive(met.anchors, values.LIKELY), rank=0)
    named = _named_inputs(call)
    path = model.alias
    is_method = path and path.step[:1] == ("attribute",) and path.parent is not frame.receiver
    is_placed = model.kind == "module" or model.has_basis("chosen") or (path and not is_method)
    is_placed = is_placed and not _is_custom_method(frame)
    if (is_placed and model.follows_device) or (model.cpu_origins and model.kind == "module"):
        meetings.meet(frame, [callee, *_inputs(frame, call, model)], (), "opaque")
        if model.kind == "unknown" and model.has_basis("chosen"):
            frame.note("model moved", model)
            _assume_only_model(frame, call, model)
    if named and not call.options and not model.has_basis("chosen"):
        meetings.meet(frame, (), meetings.flatten(frame, [*call.positional[:1], *named]))
    if model.data is not values.Tag.TAKES_CPU:  # A CPU tensor does no harm in there.
        meetings.hand_over(frame, call, model)
    running.meet_model(frame, call, callee)  # It comes last, as a surer meeting outranks it.
    return output_of(frame, call, model)


def _is_custom_method(frame: Frame) -> bool:
    """Whether this calls something other than `forward` on a moved value of unknown class."""
    holder, name = frame.registers[frame.call.callee], frame.call.method
    is_unknown = holder.data is None or type(holder.data) is values.Tag
    is_moved = holder.has_basis("chosen") and holder.follows_device and is_unknown
    return is_moved and name != "" and name not in ecosystem.MODEL_METHODS


def _assume_only_model(frame: Frame, call: Call, callee: Value) -> None:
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
            if leaf.anchors and leaf.follows_device and leaf.evidence > values.UNSHOWN:
                anchors = union(anchors, leaf.anchors)
            elif leaf.on_cpu or leaf.cpu_origins:
                is_fed_cpu = True
    is_given = model.alias and (model.alias.depth == 0 or model.alias.parent is frame.receiver)
    holder, name = frame.registers[frame.call.callee], frame.call.method
    gives_weights = name.removeprefix("named_") in layers.TENSOR_ITERATORS or name == "state_dict"
    # The methods of an unknown object may return anything.
    is_method = holder.kind == "unknown" and name and name not in ecosystem.MODEL_METHODS
    if is_placed and not is_method and not (model.kind == "unknown" and model.ref is None):
        return anchored(derive(anchors, values.LIKELY)) if anchors else UNKNOWN
    if model.kind == "unknown":
        if model.alias and is_given and not is_placed:  # Other code may show where it is.
            anchors = union(anchors, model.anchors if model.alias.basis == "held" else ())
        if not is_fed_cpu and _is_named_as_model(frame, gives_weights):  # It may be anywhere.
            assumed = Anchor("input")
            assumed.model_input, assumed.is_guessed = True, not gives_weights
            anchors = union(anchors, [assumed])
    if is_method and not (anchors or is_fed_cpu) and holder.path and holder.has_basis("input"):
        anchors = holder.anchors  # Its uses have yet to show that it is a tensor.
    if not anchors:
        return UNKNOWN
    # What is handed in and called is a model or a loss. Any other code may move its result.
    return anchored(derive(anchors if is_given or gives_weights else (*anchors, values.UNSEEN)))


def _is_named_as_model(frame: Frame, is_used_as_one: bool) -> bool:
    parts = frame.function.callee(frame.call).split(".")
    if names.MODELS.isdisjoint(parts[-2:]) or frame.phase not in ("model", "other"):
        return False
    holder = frame.registers[frame.slot_of[parts[0]]] if parts[0] in frame.slot_of else UNKNOWN
    return bool(holder.ref) and (frame.module.uses_torch or is_used_as_one)
