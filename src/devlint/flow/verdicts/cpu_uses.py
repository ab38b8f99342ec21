"""Facts about values that may be on a GPU where only the CPU will do."""

from __future__ import annotations

from devlint import facts, ir
from devlint.flow.values import CERTAIN, LIKELY, Anchor, Value
from devlint.flow.verdicts import guards, sources
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts
from devlint.flow.verdicts.intent import is_detached, mentions_any
from devlint.flow.verdicts.safety import edits
from devlint.flow.verdicts.scenes import Point, Scene
from devlint.flow.verdicts.tracing import CpuUse
from devlint.knowledge import ecosystem, operations

_EXPLICIT, _PACKING = "`.numpy()`", "`pack_padded_sequence`"


def conversions(case: Case) -> Facts:
    groups: dict[object, list[tuple[CpuUse, CpuUse]]] = {}
    for use in case.tracer.cpu_uses:
        if use.point.scene.root.summary.phase != "building" and (here := _in_this_file(case, use)):
            key = (here.point.function, here.point.at, use.consumer == _PACKING)
            groups.setdefault(key, []).append((use, here))
    for group in groups.values():
        group.sort(key=lambda pair: pair[1].point.scene.depth)
        yield from (_lengths if group[0][0].consumer == _PACKING else _arrays)(case, group)


def _in_this_file(case: Case, use: CpuUse) -> CpuUse | None:
    """A use in an imported file is reported at the argument that leads there."""
    point, operand, own = use.point, use.operand, use.own
    while not case.is_here(point) and point.scene.caller:
        given = sources.argument_behind(point.scene, own)
        if given is None:
            return None
        point, own = point.scene.caller, given.value
        if given.register == ir.base(point.op) and not _is_left_to_callers(case, use):
            return None  # It is the receiver, and the method has its own finding.
        operand = point.scene.operand(given)
    return CpuUse(point, operand, use.consumer, own)


def _arrays(case: Case, group: list[tuple[CpuUse, CpuUse]]) -> Facts:
    failing = [(use, here) for use, here in group if _converts_gpu_tensor(case, use, here)]
    if not failing:
        return
    raising, first = failing[0]
    caller = first.point.scene.caller if first.point.scene.is_called else None
    operands = [
        case.spans(here.point, here.operand.register) if use == here else []
        for use, here in failing
    ]
    is_enough = all(operands) and not _goes_back(first.point)
    is_enough = is_enough and not _has_other_tensors(group, failing)
    yield facts.ArrayConversion(
        case.span(first.point),
        first.consumer,
        case.operand_span(first.point, first.operand.register),
        sources.name_of(first.point, first.operand),
        case.span(raising.point),
        caller and case.span(caller),
        tuple(dict.fromkeys(span for spans in operands for span in spans)) if is_enough else (),
        next(filter(None, (_doubt(case, here) for _, here in failing)), ""),
        any(_is_shown(case, use.operand.value) for use, _ in failing),
    )


def _has_other_tensors(
    group: list[tuple[CpuUse, CpuUse]], failing: list[tuple[CpuUse, CpuUse]]
) -> bool:
    """Whether the call converts another model output too, which the fix would leave as it is."""
    fixed = {here.operand.register for _, here in failing}
    others = (here.operand.value for _, here in group if here.operand.register not in fixed)
    return any(each.has_basis("chosen") and each.evidence >= LIKELY for each in others)


def _is_shown(case: Case, value: Value) -> bool:
    return case.evidence.is_sent_to_gpu(value) and not case.evidence.is_guessed(value)


def _goes_back(point: Point) -> bool:
    """Whether the array meets a tensor or is written to, which `.cpu()` wouldn't mend."""
    ops, summary = point.function.code.ops, point.scene.summary
    holders = {point.at}
    for at, op in enumerate(ops[point.at + 1 :], point.at + 1):
        if isinstance(op, ir.Bind):
            holders = holders | {op.slot} if op.value in holders else holders - {op.slot}
        elif (
            isinstance(op, ir.StoreItem) and op.holder in holders and ir.member(point.op) == "numpy"
        ):
            return True
        elif isinstance(op, ir.Operate) and holders & {op.left, op.right}:
            others = (
                summary.value(each, at) for each in (op.left, op.right) if each not in holders
            )
            if any(each.follows_device and each.evidence >= LIKELY for each in others):
                return True
    return False


def _doubt(case: Case, use: CpuUse) -> str:
    """Why adding `.cpu()` is unsafe."""
    if use.consumer not in (_EXPLICIT, _PACKING) or use.operand.register is None:
        return "the function may accept a tensor on a GPU"
    return edits.calling_method(case, use.point, use.operand.register)


def _converts_gpu_tensor(case: Case, use: CpuUse, here: CpuUse) -> bool:
    value, evidence = use.operand.value, case.evidence
    if use.point.function.name in operations.TO_ARRAY and not use.point.scene.is_called:
        return False
    if value.kind == "module" or not guards.are_decided(use.point):
        return False
    if use.consumer == _EXPLICIT:
        is_torch = not case.module.packages & ecosystem.OTHER_FRAMEWORKS
        if not is_torch and value.kind != "tensor" and not value.moved:
            return False
        is_from_model = is_torch and is_detached(here.point.function, here.operand.register)
        value = value._replace(kind="tensor")
    else:
        # That it has a shape is no sign of a tensor, where an array is what is wanted.
        wholes = (value.ref, *value.ref.wholes) if value.ref and not value.doubtful else ()
        is_likely = any(each.declared >= LIKELY for each in wholes) and value.evidence >= LIKELY
        is_output = is_likely and evidence.is_sent_to_gpu(value, by_model=False)
        if value.rank is None or not (value.is_tensor or is_output):
            return False
        if guards.may_keep_tensors_out(use.point, value):
            return False
        is_from_model = False
    is_field = use.operand.value.kind != "tensor" and all(map(_is_field, use.own.roots))
    if is_field and not case.is_here(use.point):
        return False
    if all(map(_may_stay_behind, value.roots)) or _writes_out_weights(case, use):
        return False
    if _is_host_code(case, use):
        return False
    is_on_gpu = (is_from_model or evidence.is_sent_to_gpu(value)) and evidence.may_be_on_gpu(value)
    return is_on_gpu and not evidence.prepares_data(use.point.scene.root.function)


def _is_host_code(case: Case, use: CpuUse) -> bool:
    """Whether code that moves nothing is a test, or has the value from unseen code or the CPU."""
    root, value = use.point.scene.root, use.operand.value
    if root.summary.phase == "model" or mentions_any(root.function, operations.SENDING):
        return False
    is_unnamed = value.is_from_unseen_code and not any(each.is_guessed for each in value.roots)
    if is_unnamed or case.evidence.is_test_code(root.function):
        return True
    made = (each.function for each in root.summary.origins if each.cause == "factory")
    return root.function in made and all(each.basis == "owner" for each in value.roots)


def _writes_out_weights(case: Case, use: CpuUse) -> bool:
    """Whether a method outside model code reads its own weights. Only a caller can fail there."""
    is_assumed = all(each.basis == "owner" for each in use.operand.value.roots)
    return is_assumed and _reads_weights_for(case, use, use.point.scene.root)


def _is_left_to_callers(case: Case, use: CpuUse) -> bool:
    return _reads_weights_for(case, use, use.point.scene)


def _reads_weights_for(case: Case, use: CpuUse, method: Scene) -> bool:
    function, owner = use.point.function, method.function.owner
    parts = [] if use.operand.register is None else function.subtree(use.operand.register)
    calls = (op for op in map(function.op, parts) if isinstance(op, ir.Call))
    runs_layer = any(function.callee(op).count(".") < 2 for op in calls if function.path(op.callee))
    is_own = function.own_attributes(map(function.path, parts)) and not runs_layer
    if not (is_own and owner) or method.summary.phase != "other":
        return False
    return "lightning" not in case.profile(owner).traits


def _may_stay_behind(root: Anchor) -> bool:
    """A field of an argument, or a nested entry, may be left out when a batch is moved by hand."""
    return _is_field(root) and root.basis == "input" and not root.is_batch


def _is_field(root: Anchor) -> bool:
    return root.step[:1] == ("attribute",) or root.depth > 1


def _lengths(case: Case, group: list[tuple[CpuUse, CpuUse]]) -> Facts:
    evidence, failing, suspect = case.evidence, [], []
    for use, here in group:
        value = here.operand.value
        # An argument that serves as nothing but lengths may well be kept on the CPU.
        is_counted = value.is_count and evidence.may_be_on_gpu(value)
        # One of an unknown model's several results may well be a list.
        is_part = value.kind == "unknown" and value.ref and value.ref.evidence < LIKELY
        is_listed = is_part and not any(root.is_batch for root in value.roots) and not value.moved
        if is_counted or (evidence.is_sent_to_gpu(value, by_model=False) and not is_listed):
            failing.append((use, here))
        # A tensor that the model derives from its arguments, as when it sorts the batch.
        elif value.evidence == CERTAIN and value.ref is None and evidence.is_sent_to_gpu(value):
            suspect += [(use, here)] if here.point.scene.root.summary.phase == "model" else []
    for use, here in (failing or suspect)[:1]:
        span, caller = case.operand_span(here.point, here.operand.register), here.point.scene.caller
        yield facts.DeviceLengths(
            span or case.span(here.point),
            raises=bool(failing),
            is_operand=bool(span),
            can_move=bool(span) and use == here,
            doubt=_doubt(case, here),
            packing=case.span(use.point),
            caller=caller and case.span(caller),
        )
