"""A tensor that may be on a GPU and is converted to an array."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from devlint import facts, ir
from devlint.facts import Device, Repair, Rewrite, Verdict
from devlint.flow.values import LIKELY
from devlint.knowledge import operations
from devlint.verdicts.grading import Candidate, fields, grade, unsilenced
from devlint.verdicts.repairs import moves
from devlint.verdicts.tracing import Conversion, Point, Trace, operands


def check(trace: Trace) -> Iterator[Verdict]:
    for group in trace.cpu_only_groups(Conversion):
        tensors = [each for each in group if _is_tensor(trace, each)]
        found = tensors and grade(trace, Candidate("DEV011", tensors[0].reported.point, tensors))
        if found:
            failing = unsilenced(trace, tensors)
            here = failing[0].reported
            caller = here.point.frame.caller if here.point.frame.is_called else None
            yield facts.CpuOnly(
                *fields(trace, found, _to_cpu(trace, failing)),
                consumer=here.consumer,
                operand=trace.operand_span(here.point, here.operand.register),
                name=operands.name_of(here.point, here.operand, trace.module),
                caller=caller and trace.span(caller),
            )


def _is_tensor(trace: Trace, conversion: Conversion) -> bool:
    """That it has a shape is no sign of one, where an array is what is wanted."""
    value = conversion.operand.value
    if value.kind == "module" or conversion.is_explicit:
        return value.kind != "module"
    wholes = (value.ref, *value.ref.wholes) if value.ref and not value.doubtful else ()
    is_likely = any(each.declared >= LIKELY for each in wholes) and value.evidence >= LIKELY
    is_output = is_likely and trace.callers.is_sent_to_gpu(value, by_model=False)
    return value.rank is not None and (value.is_tensor or is_output)


def _to_cpu(trace: Trace, failing: list[Conversion]) -> Repair:
    places = [trace.spans(e.point, e.operand.register) * trace.is_here(e.point) for e in failing]
    if not all(places) or _goes_back(failing[0].point):
        return ()
    doubt = next(filter(None, (moves.doubt_of_cpu(trace, each) for each in failing)), "")
    return tuple(Rewrite(at, "to cpu", Device("", doubt)) for at in dict.fromkeys(chain(*places)))


def _goes_back(point: Point) -> bool:
    """Whether the array meets a tensor or is written to, which `.cpu()` wouldn't mend."""
    if isinstance(point.op, (ir.Operate, ir.Compare)) or ir.member(point.op) in operations.CPU_ONLY:
        return True
    holders = {point.at}
    for at, op in enumerate(point.function.code.ops[point.at + 1 :], point.at + 1):
        match op:
            case ir.Bind(slot, value):
                holders = holders | {slot} if value in holders else holders - {slot}
            case ir.StoreItem(holder) if holder in holders and ir.member(point.op) == "numpy":
                return True
            case ir.Operate(_, left, right) if holders & {left, right}:
                others = (point.frame.summary.value(each, at) for each in {left, right} - holders)
                if any(each.follows_device and each.evidence >= LIKELY for each in others):
                    return True
    return False
