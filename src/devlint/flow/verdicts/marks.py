"""Facts about casts, views, checkpoints, parameters and guides, from the marks on their values."""

from __future__ import annotations

from typing import Any

from devlint import facts
from devlint.flow.summary import Calls, Does, Event
from devlint.flow.values import MANY, UNSHOWN, Origin, leaves
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts
from devlint.flow.verdicts.scenes import Point
from devlint.flow.verdicts.tracing import ESCAPES, Seen
from devlint.ir.code import Op, operands
from devlint.knowledge import names, operations, words
from devlint.project.symbols import Function

_HANDING_ON = ("bind", "copy", "sequence", "unpack", "choose", "collect", "iterate")


def _seen(case: Case, group: list[Origin], *effects: str) -> list[Seen]:
    return [each for origin in group for each in case.seen(origin, *effects)]


def casts(case: Case, group: list[Origin]) -> Facts:
    origin, has_device = group[0], group[0].role == "keyword"
    casts = [each for each in _seen(case, group, "cast") if each.point.at == origin.at]
    is_moved_later = any(each.point.op[2] == "to" for each in _seen(case, group, "moved"))
    if not casts or not (has_device or not (is_moved_later or casts[0].point.context.no_gpu)):
        return
    point, (source, target) = casts[0].point, casts[0].other
    if not (has_device or case.evidence.may_be_on_gpu(target.placed_like())):
        return
    every_use = _seen(case, group, "needs dtype")
    is_labels = source.rank in (1, MANY)
    accepted = {"bool": ("bool", "index"), "int": ("int", "index", "class" * is_labels)}
    families = accepted.get(source.dtype, ()) if target.dtype != source.dtype else ()
    uses = [each for each in every_use if each.other in families]
    # A 0-dim tensor needs no move, so the cast is there for its dtype.
    is_matched = any(each.other == "same" for each in every_use)
    is_scalar = source.rank == 0 or (source.rank is None and is_matched)
    if is_scalar and not uses and not has_device:
        return
    # Unlike `to`, `type_as` goes on following its argument in a traced graph.
    if not (uses or has_device) and point.op[2] == "type_as" and case.uses("trace"):
        return
    # Keeping the dtype is safe only if any other is sure to raise.
    sure = {each.other for each in uses if point.always_reaches(each.point)}
    makes_floats = target.dtype == "float"
    doubt = "" if sure and makes_floats else "other uses may need the dtype that it copies"
    if not uses or "bool" in sure or ("int" in sure and not _seen(case, group, *ESCAPES)):
        doubt = ""
    elif "class" in sure:
        doubt = "" if source.rank == 1 else "the labels may be meant as probabilities"
    is_met = any(point.always_reaches(each.point) for each in _seen(case, group, "companion"))
    if point.op[2] == "type" and not (is_met or sure):
        doubt = doubt or "on a second GPU, the result moves there from the current one"
    spans = tuple(case.span(each.point) for each in uses)
    at, made_at = case.span(origin), case.source(origin)
    yield facts.CastMove(at, has_device, made_at, spans, makes_floats, doubt)


def views(case: Case, group: list[Origin]) -> Facts:
    origin, is_view = group[0], group[0].name != "index_select"
    uses = [
        use
        for each in group
        for use in case.seen(each, "state")
        if use.other != 1 or each.role or not is_view
    ]
    if not uses:
        return
    value = case.point(origin).scene.summary.values[origin.at]
    op = origin.function.op(origin.at)
    is_tensor = (op[0] == "item" and len(op[2]) > 1) or not (value.is_container or value.doubtful)
    copies, doubt = [case.span(origin)] * is_tensor, ""
    if not (is_tensor and _is_only_state(case, group, uses)):
        states = [_state_spans(case, use) for use in uses]
        if all(states):
            copies = [span for spans in states for span in spans]
        else:
            doubt = "other code may rely on the view's layout, or on its sharing memory"
    yield facts.StridedState(
        case.span(origin),
        origin.name,
        is_view and any(each.other for each in uses),
        tuple(case.span(each.point) for each in uses),
        case.source(origin),
        tuple(dict.fromkeys(copies)),
        doubt,
    )


def _state_spans(case: Case, use: Seen) -> list[facts.Span]:
    """Where the RNN is given the state, if it is sure to be a tensor there."""
    point, register = use.point, use.operand.register
    if register is None or not case.is_here(point):
        return []
    summary = point.scene.summary
    value = summary.value(register, point.at)
    is_made = bool(value.marks) and value.evidence > UNSHOWN and not (value.doubtful or value.alias)
    is_tensor = is_made or case.proofs.is_tensor(summary, point.at, value)
    return case.spans(point, register) if is_tensor else []


def _is_only_state(case: Case, group: list[Origin], uses: list[Seen]) -> bool:
    """Whether nothing but these RNNs reads the view, and nothing is written while it waits."""
    origin = group[0]
    if origin.name == "index_select":  # It is a contiguous copy already.
        return True
    on_the_way = {point for use in uses for point in use.point.stack()}
    births = {point for use in uses for point in case.point(origin, use.point).stack()}
    for scene in {point.scene for point in on_the_way | births}:
        start = min([point.at for point in births if point.scene is scene], default=-1)
        end = max([_last_run(point) for point in on_the_way if point.scene is scene], default=-1)
        written = {each.at for each in scene.summary.events if _is_write(each)}
        for point in (Point(scene, at) for at in range(start + 1, end)):
            if point not in on_the_way and (point.at in written or _may_write(point)):
                return False
        before = scene.function.code.ops[: max(start, 0)]
        if any(op[0] == "with" and start < op[2] <= end for op in before):
            return False  # A copy that is made under `no_grad` wants no gradients.
        for point in (Point(scene, at) for at in range(start + 1, len(scene.function.code.ops))):
            if point not in on_the_way and _reads(case, point, group):
                return False
    return True


def _is_write(event: Event) -> bool:
    return isinstance(event, Calls) or (isinstance(event, Does) and event.effect == "written")


def _may_write(point: Point) -> bool:
    """Whether it calls a layer or a callback, or names the tensor that takes its result."""
    if point.op[0] != "call":
        return False
    is_known = point.value(point.op[1]).kind not in ("module", "object", "function", "unknown")
    is_tensor_method = point.op[2] in operations.ONLY_TENSORS | operations.ARRAYS_OR_TENSORS
    return not (is_known or is_tensor_method) or bool({"out", "inplace"} & dict(point.op[4]).keys())


def _last_run(point: Point) -> int:
    """The end of the outermost loop around it, or else its own place."""
    blocks = point.function.order.blocks(point.at)
    return max([point.at, *(block.end for block in blocks if block.kind != "branch")])


def _reads(case: Case, point: Point, group: list[Origin]) -> bool:
    """Whether the operation does more with the view than to hand it on, or ask what it is."""

    def is_view(register: int) -> bool:
        return any(mark in group for leaf in leaves(point.value(register)) for mark in leaf.marks)

    op = point.op
    if op[0] in _HANDING_ON or not any(map(is_view, operands(op))):
        return False
    if op[0] == "return":
        return not point.scene.caller or case.evidence.has_unseen_users(point.function)
    is_plain = op[0] in ("attribute", "call", "compare") and point.value(point.at).kind == "plain"
    return not (is_plain or is_view(point.at)) or op[0] == "augment"


def loads(case: Case, group: list[Origin]) -> Facts:
    origin, point = group[0], case.point(group[0])
    if _has_its_device(point):
        return
    moves = [each for each in case.seen(origin, "moved") if each.other and each.other.may_be_placed]
    is_weights = point.op[3] and _is_named_as_weights(point, point.op[3][0])
    # Cached data is moved too, but is most often saved from the CPU.
    moves = [each for each in moves if is_weights or _moves_model(each.point)]
    uses = [*case.seen(origin, "loaded"), *moves]
    if not uses and is_weights:
        uses = case.seen(origin, "returned", "stored")
    if uses:
        is_copied = all(u.effect == "loaded" and _goes_straight_in(origin, u.point) for u in uses)
        is_copied = is_copied and all(_copies_weights(case, use.point) for use in uses)
        places: Any = tuple((each.effect, case.span(each.point)) for each in uses)
        yield facts.UnmappedLoad(case.span(origin), places, is_copied)


def _moves_model(move: Point) -> bool:
    """Whether what is moved, or what the result is assigned to, is named like a model."""
    function, after = (
        move.function,
        move.function.op(min(move.at + 1, len(move.function.code.ops) - 1)),
    )
    paths = [function.path(move.op[1]), function.path(after[1]) if after[0] == "bind" else ""]
    return any(map(names.is_model, paths))


def _has_its_device(load: Point) -> bool:
    """Whether a guard or a fallback is there, or this very run has written the file."""
    function = load.function
    if load.context.gpu or "runtimeerror" in function.order.caught(load.at):
        return True
    earlier = (op for op in function.code.ops[: load.at] if op[0] == "call")
    if any(op[2] == "backward" or _is_save(function, op) for op in earlier):
        return True
    path = function.path(load.op[3][0]) if load.op[3] else ""
    methods = function.owner.methods if function.owner and function.own_attributes([path]) else ()
    saves = ((each, op) for each in methods for op in each.calls(words("save")))
    return any(_is_save(each, op) and path in map(each.path, op[3][1:]) for each, op in saves)


def _is_save(function: Function, call: Op) -> bool:
    return function.module.resolve(function.callee(call)) == "torch.save"


def _is_named_as_weights(point: Point, register: int) -> bool:
    function = point.function
    for each in function.subtree(register):
        op = function.op(each)
        constant = point.value(each).data if each < 0 and not function.path(each) else None
        texts = (part for part in (*op[1:], function.path(each), constant) if type(part) is str)
        if any(map(names.is_weights, texts)):
            return True
    return False


def _goes_straight_in(load: Origin, call: Point) -> bool:
    _, _, name, arguments, keywords, *_ = call.op
    is_loading = name == "load_state_dict" and 0 < len(arguments) < 3
    if call.function is not load.function or not is_loading:
        return False
    given = arguments[0]
    while (op := load.function.op(given))[0] == "item":
        given = op[1]
    return bool(given == load.at) and not {"assign", ""} & dict(keywords).keys()


def _copies_weights(case: Case, call: Point) -> bool:
    """Whether this is torch's own `load_state_dict`. Another may keep the tensors as they are."""
    receiver = call.value(call.op[1])
    if receiver.kind == "unknown":
        return names.is_model(call.function.path(call.op[1]).rpartition(".")[2])
    hooks = ("load_state_dict", "set_extra_state", "_load_from_state_dict")
    is_own = any(case.changes.may_override(case.module, receiver, hook) for hook in hooks)
    return receiver.kind == "module" and not is_own


def moved_parameters(case: Case, group: list[Origin]) -> Facts:
    for seen in case.seen(group[0], "assigned")[:1]:
        yield facts.MovedParameter(case.span(group[0]), seen.other)


def autoguides(case: Case, group: list[Origin]) -> Facts:
    guide = group[0]
    # The parts of an `AutoGuideList` get their plates from the list.
    if any(each.point.op[2] in ("append", "add") for each in case.seen(guide, "passed")):
        return
    models = [each.other for each in case.seen(guide, "guided")]
    for model in (each for each in models if each.module is not case.module):
        case.tracer.trace(case.solver.summary(model.outermost))
    for plate in (each for each in case.tracer.records if each.cause == "placed plate"):
        for use in case.seen(plate, "companion"):
            if use.point.scene.root.function in models and use.point.op[0] != "item":
                places = case.span(plate), case.span(use.point)
                yield facts.RebuiltPlate(case.span(guide), guide.name, *places)
                return
