"""Facts about casts, views, checkpoints, parameters and guides, from the marks on their values."""

from __future__ import annotations

from typing import Any

from devlint import facts
from devlint.flow.summary import Does
from devlint.flow.values import ARRAY_LIKE, MANY, Origin
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts
from devlint.flow.verdicts.scenes import Point
from devlint.flow.verdicts.tracing import ESCAPES, Seen
from devlint.knowledge import names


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
    # Keeping the dtype is safe only if any other is sure to raise.
    sure = {each.other for each in uses if point.always_reaches(each.point)}
    makes_floats = target.dtype == "float"
    doubt = "" if sure and makes_floats else "other uses may need the dtype that it copies"
    if not uses or "bool" in sure or ("int" in sure and not _seen(case, group, *ESCAPES)):
        doubt = ""
    elif "class" in sure:
        doubt = "" if source.rank == 1 else "the labels may be meant as probabilities"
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
    point = case.point(origin)
    events = point.scene.summary.events
    writes = [each.at for each in events if isinstance(each, Does) and each.effect == "written"]
    end = max((use.point.at for use in uses if use.point.function is origin.function), default=0)
    is_shared = _seen(case, group, "written") or any(origin.at < at < end for at in writes)
    value = point.scene.summary.values[origin.at]
    has_axes = point.op[0] == "item" and len(point.op[2]) > 1
    is_tensor = has_axes or not (value.is_container or value.doubtful)
    copies, doubt = [case.span(origin)] * is_tensor, ""
    if is_shared or not is_tensor:
        states = [
            case.spans(point, register)
            if case.is_here(point) and state.evidence >= ARRAY_LIKE and not state.doubtful
            else []
            for _, point, (register, state), _ in uses
        ]
        if all(states):
            copies = [span for spans in states for span in spans]
        else:
            doubt = "the copy won't share later writes with the original"
    yield facts.StridedState(
        case.span(origin),
        origin.name,
        is_view and any(each.other for each in uses),
        tuple(case.span(each.point) for each in uses),
        case.source(origin),
        tuple(dict.fromkeys(copies)),
        doubt,
    )


def loads(case: Case, group: list[Origin]) -> Facts:
    origin, point = group[0], case.point(group[0])
    moves = [each for each in case.seen(origin, "moved") if each.other and each.other.may_be_placed]
    uses = [*case.seen(origin, "loaded"), *moves]
    if not uses and point.op[3] and _is_named_as_weights(point, point.op[3][0]):
        uses = case.seen(origin, "returned", "stored")
    if uses:
        is_copied = all(u.effect == "loaded" and _goes_straight_in(origin, u.point) for u in uses)
        places: Any = tuple((each.effect, case.span(each.point)) for each in uses)
        yield facts.UnmappedLoad(case.span(origin), places, is_copied)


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
    return bool(given == load.at) and "assign" not in dict(keywords)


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
