"""Facts about values that may be on a GPU where only the CPU will do."""

from __future__ import annotations

from devlint import facts
from devlint.flow.values import CERTAIN, LIKELY, leaves
from devlint.flow.verdicts import spelling
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts
from devlint.flow.verdicts.scenes import Point
from devlint.flow.verdicts.tracing import CpuUse
from devlint.knowledge import ecosystem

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
    point, operand = use.point, use.operand
    while not case.is_here(point) and point.scene.caller and point.scene.event:
        arguments = map(point.scene.caller.scene.operand, point.scene.event.call.operands)
        lineage = spelling.lineage([use.operand.value])
        lineage |= {
            each for anchor in use.operand.value.anchors for each in (anchor, *anchor.roots)
        }
        given = [
            each for each in arguments if any(lineage & {a, *a.roots} for a in each.value.anchors)
        ]
        if not given:
            return None
        point, operand = point.scene.caller, given[0]
    return CpuUse(point, operand, use.consumer)


def _arrays(case: Case, group: list[tuple[CpuUse, CpuUse]]) -> Facts:
    failing = [(use, here) for use, here in group if _converts_gpu_tensor(case, use, here)]
    if not failing:
        return
    first = failing[0][1]
    operands = [
        case.spans(here.point, here.operand.register) if use == here else []
        for use, here in failing
    ]
    values = [here.operand.value for _, here in failing]
    yield facts.ArrayConversion(
        case.span(first.point),
        first.consumer,
        next(iter(case.spans(first.point, first.operand.register)), None),
        tuple(dict.fromkeys(span for spans in operands for span in spans)) if all(operands) else (),
        first.consumer == _EXPLICIT
        or all(v.evidence == CERTAIN and not v.doubtful for v in values),
    )


def _converts_gpu_tensor(case: Case, use: CpuUse, here: CpuUse) -> bool:
    value, evidence = use.operand.value, case.evidence
    if use.consumer == _EXPLICIT:
        is_torch = not case.module.packages & ecosystem.OTHER_FRAMEWORKS
        is_detached = is_torch and _is_detached(here.point, here.operand.register)
        value = value._replace(kind="tensor")
    else:
        is_output = (
            value.ref
            and value.ref.evidence >= LIKELY
            and evidence.is_sent_to_gpu(value, by_model=False)
        )
        if (
            value.doubtful
            or value.rank is None
            or not (value.evidence == CERTAIN or is_output)
            or _is_for_arrays(use.point)
        ):
            return False
        is_detached = False
    is_on_gpu = (is_detached or evidence.is_sent_to_gpu(value)) and evidence.may_be_on_gpu(value)
    return is_on_gpu and not evidence.prepares_data(use.point.scene.root.function)


def _is_detached(point: Point, register: int | None) -> bool:
    ops = point.function.code.ops
    while (
        register is not None and register >= 0 and ops[register][0] in ("call", "attribute", "item")
    ):
        if ops[register][2] in ("detach", "data"):
            return True
        register = ops[register][1]
    return False


def _is_for_arrays(point: Point) -> bool:
    """Whether it is in a branch that has found something to be a NumPy array."""
    scenes = {each.function: each.scene for each in point.stack()}
    for function, test, holds in point.guards():
        op = function.code.ops[test] if test >= 0 else ("",)
        if holds and op[0] == "call" and len(op[3]) == 2:
            if any(
                each.data == "numpy.ndarray"
                for each in leaves(scenes[function].summary.value(op[3][1], test))
            ):
                return True
    return False


def _lengths(case: Case, group: list[tuple[CpuUse, CpuUse]]) -> Facts:
    evidence, failing, suspect = case.evidence, [], []
    for use, here in group:
        value = here.operand.value
        # An argument that serves as nothing but lengths may well be kept on the CPU.
        if evidence.is_sent_to_gpu(value, by_model=False) or (
            value.is_count and evidence.may_be_on_gpu(value)
        ):
            failing.append((use, here))
        # A tensor that the model derives from its arguments, as when it sorts the batch.
        is_derived = (
            value.evidence == CERTAIN and value.ref is None and evidence.is_sent_to_gpu(value)
        )
        suspect += (
            [(use, here)] if is_derived and here.point.scene.root.summary.phase == "model" else []
        )
    for use, here in (failing or suspect)[:1]:
        spans, caller = case.spans(here.point, here.operand.register), here.point.scene.caller
        values = [each.operand.value for _, each in group]
        yield facts.DeviceLengths(
            spans[0] if spans else case.span(here.point),
            raises=bool(failing),
            is_operand=bool(spans),
            can_move=bool(spans) and use == here,
            is_tensor=all(value.evidence == CERTAIN and not value.doubtful for value in values),
            caller=caller and case.span(caller),
        )
