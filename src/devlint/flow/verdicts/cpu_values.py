"""Facts about tensors, batches and layers that stay on the CPU."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from devlint import facts
from devlint.facts import Device, Remedy
from devlint.flow.summary import Call
from devlint.flow.values import CERTAIN, UNBOUND, Origin, Value, leaves
from devlint.flow.verdicts import constructors, escapes, remedies, spelling
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.scenes import Point
from devlint.knowledge import factories, names, training
from devlint.project import usage
from devlint.project.symbols import Function, Module

_SERVING = [f"def+{name}" for name in sorted(training.SERVING_METHODS)]
Facts = Iterator[facts.Fact]
Misplacement = tuple[
    facts.Span, tuple[facts.Meeting, ...], facts.Span | None, tuple[Remedy, ...], bool
]


def misplaced(case: Case, origin: Origin, options: list[Remedy]) -> Misplacement:
    """The fields that every `Misplaced` has."""
    meetings = case.meetings(case.conflicts(origin))
    is_sure = any(case.is_sure(origin, each) for each in case.conflicts(origin))
    return case.span(origin), meetings, case.source(origin), tuple(filter(None, options)), is_sure


def tensors(case: Case, group: list[Origin]) -> Facts:
    origin = next((each for each in group if case.conflicts(each)), group[0])
    conflicts = case.conflicts(origin)
    leaving = [] if conflicts else escapes.notable(case, origin)
    if not (conflicts or leaving) or is_reported_at_source(case, origin):
        return
    options = remedies.ranked(case, origin, _place) if conflicts else [_guessed(case, origin)]
    calls = [[*case.point(origin, each.point).stack()][1:][-1:] for each in conflicts]
    yield facts.CpuTensor(
        *misplaced(case, origin, options),
        factory="" if origin.role == "omitted" else origin.name,
        omitted=origin.name if origin.role == "omitted" else "",
        returned_to=tuple(case.span(call) for each in calls for call in each),
        escapes=tuple((each.effect, case.span(each.point)) for each in leaving),  # type: ignore[misc]
        in_model=case.point(origin).scene.summary.phase == "model",
        fills=tuple(case.span(each.point) for each in escapes.fills(case, origin)),
    )


def is_reported_at_source(case: Case, origin: Origin) -> bool:
    """Whether it comes from another file, and has a finding there or where it first came in."""
    source = origin.source
    if source is None or source.function.module is case.module:
        return False
    twins = (each for each in case.origins() if each.source == source and case.conflicts(each))
    first = next(twins, origin)
    if first != origin and _raising(case, origin) <= _raising(case, first):
        return True
    home = case.of(source.function.module)
    is_warned = (
        source.cause == "factory" and not case.conflicts(origin) and escapes.notable(home, source)
    )
    return bool(home.conflicts(source) or is_warned)


def _raising(case: Case, origin: Origin) -> set[tuple[Function, int]]:
    return {(each.point.function, each.point.at) for each in case.conflicts(origin)}


def _place(case: Case, origin: Origin, device: Device) -> Remedy:
    point = case.point(origin)
    keywords = dict(point.op[4]) if point.op[0] == "call" else {}
    takes_device = origin.name in factories.ALL - factories.WITHOUT_DEVICE_ARGUMENT
    # A moved tensor is no leaf, so one that wants gradients has to be created in place.
    may_move = "requires_grad" not in keywords or "generator" in keywords
    keeps_seed = may_move and origin.name in factories.RANDOM
    if origin.role == "omitted" or (
        takes_device and not keeps_seed and not {"device", ""} & {*keywords}
    ):
        name = origin.name if origin.role == "omitted" else "device"
        if origin.name in factories.RANDOM and not remedies.always_fails(case, origin):
            device = Device(device.code, "a seed gives other numbers on a GPU")
        return case.remedy(origin, "creation", device, name)
    value = point.scene.summary.values[origin.at]
    return () if value.is_container or value.doubtful else case.remedy(origin, "result", device)


def _guessed(case: Case, origin: Origin) -> Remedy:
    device, companions = spelling.guess(case, case.point(origin)), case.seen(origin, "companion")
    if device is None or any(each.other.cpu_origins for each in companions):
        return ()
    doubt = "code out of sight may need it on the CPU"
    return _place(case, origin, Device(device.code, device.doubt or doubt))


def batches(case: Case, group: list[Origin]) -> Facts:
    failing = [each for each in group if case.conflicts(each) and not _is_placed_loader(case, each)]
    if not failing:
        return
    conflicts = [conflict for each in failing for conflict in case.conflicts(each)]
    each_ranked = [_batch_remedies(case, each) for each in failing]
    ways = (0, -1) if all(each_ranked) else ()
    options = tuple(tuple(move for each in each_ranked for move in each[way]) for way in ways)
    first = failing[0]
    is_sure = any(case.is_sure(each, met) for each in failing for met in case.conflicts(each))
    is_sure = is_sure and _is_shown_loader(case, first)
    meetings = case.meetings(conflicts)
    yield facts.CpuBatch(case.span(first), meetings, case.source(first), options, is_sure)


def _batch_remedies(case: Case, part: Origin) -> list[Remedy]:
    found = remedies.ranked(case, part, _move_batch)
    is_plain = case.first(part).role in ("loader", "tokenizer")
    conflicts = case.conflicts(part)
    if any(remedies.shows_tensor(case, each) for each in conflicts):
        return found
    # A comparison with a list raises nothing, unless a tensor's method is called on the answer.
    compared = (each.point for each in conflicts if each.point.op[0] == "compare")
    if is_plain and all(map(_is_receiver, compared)):
        return found
    return [remedies.doubted(each, "the value may not be a tensor") for each in found]


def _is_receiver(point: Point) -> bool:
    return any(op[1] == point.at for op in point.function.calls_by_operand.get(point.at, ()))


def _given_as_loader(case: Case, origin: Origin) -> list[Value] | None:
    """What callers pass, if the batch is from a parameter that is only named like a loader."""
    first = origin.source or origin
    if first.role != "assumed" or first.function.module is not case.module:
        return None
    if not first.name:
        return []
    return [value for _, value in case.evidence.arguments((first.function, int(first.name)))]


def _is_shown_loader(case: Case, origin: Origin) -> bool:
    given = _given_as_loader(case, origin)
    first = origin.source or origin
    if given is None or (
        first.name and "dataloader" in first.function.code.parameters[int(first.name)].types
    ):
        return True
    return any(value.kind == "loader" and not (value.alias or value.data) for value in given)


def _is_placed_loader(case: Case, origin: Origin) -> bool:
    """Whether the loader, or the dataset behind it, may be one that moves its batches."""
    given = _given_as_loader(case, origin)
    if given is None:
        is_loaded = (origin.source or origin).role != "tokenizer"
        return is_loaded and _place_data(case, usage.imported_by(case.module), "data")
    is_other_kind = given and all(value.is_container for value in given)
    if is_other_kind or any(value.kind == "object" or value.data == "placed" for value in given):
        return True
    if _has_moved_sibling(case, origin):
        return False
    others = case.evidence.project.holding(case.module, ["collate_fn", *_SERVING])
    return not _is_shown_loader(case, origin) and _place_data(case, others, "data", "other")


def _has_moved_sibling(case: Case, part: Origin) -> bool:
    """Whether the code moves another part of the same batch, and so takes it to be on the CPU."""
    whole, made = part.source or part, case.point(part).scene.summary.origins
    parts = (each for each in made if whole in (each, each.source) and each != part)
    return any(case.seen(each, "moved") for each in parts)


def _place_data(case: Case, modules: Iterable[Module], *phases: str) -> bool:
    """Whether one of these has a dataset or a collate function that gives tensors on a device."""
    for function in (each for module in modules for each in module.functions()):
        if function.name in training.SERVING_METHODS or names.is_collating(function.name):
            summary = case.solver.finished(function)
            if summary and summary.phase in phases and "places" in summary.traits:
                return True
    return False


def _move_batch(case: Case, origin: Origin, device: Device) -> Remedy:
    if origin.role == "tokenizer":
        return case.remedy(origin, "result", device)
    # Only a variable that itself went into a torch operation is known to be a tensor.
    for conflict in case.conflicts(origin) if origin.source else ():
        point, birth = conflict.point, case.point(origin, conflict.point)
        name = point.function.path(conflict.operand.register)
        if point.scene is not birth.scene or name != origin.name or conflict.opaque:
            continue
        is_unchanged = point.value(birth.op[1]).rank == birth.value(birth.op[2]).rank
        if is_unchanged and birth.always_reaches(point):
            return case.remedy(origin, "after", device, origin.name)
    return ()


def plates(case: Case, group: list[Origin]) -> Facts:
    def place(case: Case, origin: Origin, device: Device) -> Remedy:
        return case.remedy(origin, "creation", device, "device")

    if case.conflicts(group[0]):
        yield facts.CpuIndices(*misplaced(case, group[0], remedies.ranked(case, group[0], place)))


def attributes(case: Case, group: list[Origin]) -> Facts:
    for origin in filter(case.conflicts, group):
        if is_reported_at_source(case, origin):
            continue
        owner = (origin.source or origin).function.owner
        at, meetings, source, options, is_sure = misplaced(
            case, origin, [remedies.at_use(case, origin)]
        )
        if (first := case.first(origin)).role == "given":
            values = [v for v in constructors.kept_values(case.evidence, first) if v.kind != "none"]
            left = [each for each in values if constructors.is_left_on_cpu(each)]
            is_declared = case.solver.summary(first.function).arguments_kept[first].kind == "tensor"
            if not left and (values or not is_declared):
                continue
            is_sure, source = (
                bool(left) and is_sure,
                case.span(case.first(left[0].origins[0])) if left else None,
            )
        yield facts.PlainAttribute(
            at,
            meetings,
            source,
            options,
            is_sure,
            name=origin.name,
            is_placed=origin.cause == "placed attribute",
            in_module=bool(owner and case.profile(owner).is_module),
            can_be_buffer=_can_be_buffer(case, origin),
        )


def _can_be_buffer(case: Case, origin: Origin) -> bool:
    point, owner = case.point(origin), origin.function.owner
    if point.op[0] != "store" or not owner or not case.profile(owner).is_module:
        return False
    ops = (op for writer in case.profile(owner).writers(origin.name) for op in writer.code.ops)
    is_set_once = sum(op[0] == "store" and op[2] == origin.name for op in ops) == 1
    before = origin.function.code.ops[: origin.at]
    is_built = any(op[0] == "call" and op[2] == "__init__" for op in before)
    return is_set_once and is_built and point.value(point.op[4]).kind == "tensor"


def listed_layers(case: Case, group: list[Origin]) -> Facts:
    for origin in group:
        summary = case.point(origin).scene.summary
        stored = summary.stores.get(origin.name, UNBOUND)
        if stored.kind == "unknown" and stored.doubtful:  # Another branch stores no list.
            history = (value for _, _, value in reversed(summary.history))
            stored = next(
                (v for v in history if any(origin in i.origins for i in leaves(v))), stored
            )
        if not stored.is_container or (case.is_replaced(origin) and not case.conflicts(origin)):
            continue
        is_dict = stored.kind == "mapping"
        has_keys = not is_dict or (stored.exact and all(type(key) is str for key in stored.data))
        op = case.point(origin).op
        is_alone = op[0] != "store" or origin.function.op(op[4])[0] != "unpack"
        can_wrap = is_alone and has_keys and all(item.kind == "module" for item in stored.items)
        container = ("ModuleDict" if is_dict else "ModuleList") if can_wrap else ""
        yield facts.ListedLayers(*misplaced(case, origin, []), origin.name, container)


def discarded_moves(case: Case, group: list[Origin]) -> Facts:
    origin = group[0]
    point = case.point(origin)
    call = Point(point.scene, point.op[1])
    before, after = call.value(call.op[1]), point.value(call.at)
    conflicts = case.conflicts(origin)
    is_tensor = _is_tensor(before) or (after.kind == "unknown" and _is_tensor(after))
    is_tensor = is_tensor or origin.role == "copy"
    may_be_module = (
        before.doubtful or names.is_model(origin.name) or _is_set_elsewhere(point, before)
    )
    if not conflicts and (may_be_module or not is_tensor):
        return
    # Assigning a plain tensor over a parameter raises, and assigning a global makes it local.
    is_global = "." not in origin.name and call.op[1] >= 0 and bool(origin.function.index)
    is_fixed = is_global or ("." in origin.name and before.has_basis("owner"))
    given = Call.of(call.op, call.value).everything
    keeps_dtype = all(v.kind in ("device", "plain", "none") for v in given) and bool(after.anchors)
    always_fails = remedies.always_fails(case, origin) and not remedies.if_handled(conflicts)
    yield facts.DiscardedMove(
        *misplaced(case, origin, []),
        target="" if is_fixed else origin.name,
        is_needed=always_fails and keeps_dtype and not case.seen(origin, "needs cpu"),
    )


def _is_set_elsewhere(point: Point, value: Value) -> bool:
    """Whether it is an attribute that other methods assign, perhaps to something else."""
    path = point.function.path(point.function.op(point.op[1])[1])
    late = point.scene.summary.late_reads
    return not value.origins and not late.isdisjoint(point.function.own_attributes([path]))


def _is_tensor(value: Value) -> bool:
    if any(origin.cause == "batch" for origin in value.origins):  # A whole one may move in place.
        return any(origin.role == "part" for origin in value.origins)
    return value.kind == "tensor" or bool(value.ref and value.ref.evidence == CERTAIN)
