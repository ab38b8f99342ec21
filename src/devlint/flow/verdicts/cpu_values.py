"""Facts about tensors and attributes that stay on the CPU."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from devlint import facts, ir
from devlint.facts import Device, Remedy
from devlint.flow.values import CERTAIN, UNBOUND, Origin, Value, leaves
from devlint.flow.verdicts import constructors, escapes, remedies, spelling
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.scenes import Point
from devlint.knowledge import factories, names
from devlint.project.symbols import Class, Function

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
    keywords = dict(point.op.keywords) if isinstance(point.op, ir.Call) else {}
    takes_device = origin.name in factories.ALL - factories.WITHOUT_DEVICE_ARGUMENT
    # A moved tensor is no leaf, so one that wants gradients has to be created in place.
    may_move = "requires_grad" not in keywords or "generator" in keywords
    keeps_seed = may_move and origin.name in factories.RANDOM
    if origin.role == "omitted" or (
        takes_device and not keeps_seed and not {"device", ""} & {*keywords}
    ):
        name = origin.name if origin.role == "omitted" else "device"
        if origin.name in factories.RANDOM:
            device = Device(device.code, "a seed gives other numbers on a GPU")
        return case.remedy(origin, "creation", device, name)
    value = point.scene.summary.values[origin.at]
    return () if value.is_container or value.doubtful else case.remedy(origin, "result", device)


def _guessed(case: Case, origin: Origin) -> Remedy:
    device, companions = spelling.guess(case, case.point(origin)), case.seen(origin, "companion")
    if device is None or any(each.other.cpu_origins for each in companions):
        return ()
    return _place(case, origin, device)


def plates(case: Case, group: list[Origin]) -> Facts:
    def place(case: Case, origin: Origin, device: Device) -> Remedy:
        return case.remedy(origin, "creation", device, "device")

    if case.conflicts(group[0]):
        yield facts.CpuIndices(*misplaced(case, group[0], remedies.ranked(case, group[0], place)))


def failing(case: Case, group: list[Origin]) -> Iterator[Origin]:
    """Those that meet a value on another device, and aren't reported at their source."""
    return (o for o in group if case.conflicts(o) and not is_reported_at_source(case, o))


def attributes(case: Case, group: list[Origin]) -> Facts:
    for origin in failing(case, group):
        owner = (origin.source or origin).function.owner
        fact = facts.PlainAttribute(
            *misplaced(case, origin, [remedies.at_use(case, origin)]),
            name=origin.name,
            is_placed=origin.cause == "placed attribute",
            in_module=bool(owner and case.profile(owner).is_module),
            can_be_buffer=_can_be_buffer(case, origin),
        )
        first = case.first(origin)
        yield from _if_given_cpu(case, first, fact) if first.role == "given" else [fact]


def _if_given_cpu(case: Case, attribute: Origin, fact: facts.PlainAttribute) -> Facts:
    """Those who build the module decide. Without any, an argument declared as a tensor counts."""
    values = [v for v in constructors.kept_values(case.evidence, attribute) if v.kind != "none"]
    declared = case.solver.summary(attribute.function).arguments_kept[attribute]
    if left := next(filter(constructors.is_left_on_cpu, values), None):
        yield replace(fact, source=case.span(case.first(left.origins[0])))
    elif declared.kind == "tensor" and not values:
        yield replace(fact, is_sure=False)


def _can_be_buffer(case: Case, origin: Origin) -> bool:
    point, owner = case.point(origin), origin.function.owner
    if not isinstance(point.op, ir.Store) or not owner or not case.profile(owner).is_module:
        return False
    ops = (op for writer in case.profile(owner).writers(origin.name) for op in writer.code.ops)
    is_set_once = sum(isinstance(op, ir.Store) and op.name == origin.name for op in ops) == 1
    before = origin.function.code.ops[: origin.at]
    is_built = any(isinstance(op, ir.Call) and op.method == "__init__" for op in before)
    return is_set_once and is_built and point.value(point.op.value).kind == "tensor"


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
        has_keys = not is_dict or (stored.exact and all(type(key) is str for key in stored.keys))
        op = case.point(origin).op
        is_alone = not isinstance(op, ir.Store) or not isinstance(
            origin.function.op(op.value), ir.Unpack
        )
        can_wrap = is_alone and has_keys and all(item.kind == "module" for item in stored.items)
        container = ("ModuleDict" if is_dict else "ModuleList") if can_wrap else ""
        yield facts.ListedLayers(*misplaced(case, origin, []), origin.name, container)


def discarded_moves(case: Case, group: list[Origin]) -> Facts:
    origin = group[0]
    point = case.point(origin)
    assert isinstance(point.op, ir.Discard)
    call = Point(point.scene, point.op.call)
    before, after = call.value(call.call.callee), point.value(call.at)
    conflicts = case.conflicts(origin)
    is_tensor = _is_tensor(before) or (after.kind == "unknown" and _is_tensor(after))
    is_tensor = is_tensor or origin.role == "copy"
    may_be_module = (
        before.doubtful or names.is_model(origin.name) or _is_set_elsewhere(call, before)
    )
    if not conflicts and (may_be_module or not is_tensor):
        return
    target = origin.name if _can_assign(case, call) else ""
    yield facts.DiscardedMove(*misplaced(case, origin, []), target)


def _can_assign(case: Case, move: Point) -> bool:
    """A parameter, a property and a record's field refuse it, and a global would become local."""
    op = move.function.op(move.call.callee)
    if not isinstance(op, ir.Attribute):
        return move.call.callee < 0 or not move.function.index
    known = move.value(op.holder).data
    if (
        type(known) is not Class
        or known.method(op.name)
        or move.value(move.call.callee).has_basis("owner")
    ):
        return False
    writers = case.profile(known).writers(op.name)
    return any(
        isinstance(each, ir.Store) and each.name == op.name for w in writers for each in w.code.ops
    )


def _is_set_elsewhere(point: Point, value: Value) -> bool:
    """Whether it is an attribute that other methods assign, perhaps to something else."""
    path = point.function.path(point.call.callee)
    late = point.scene.summary.late_reads
    return not value.origins and not late.isdisjoint(point.function.own_attributes([path]))


def _is_tensor(value: Value) -> bool:
    if any(origin.cause == "batch" for origin in value.origins):  # A whole one may move in place.
        return any(origin.role == "part" for origin in value.origins)
    return value.kind == "tensor" or bool(value.ref and value.ref.evidence == CERTAIN)
