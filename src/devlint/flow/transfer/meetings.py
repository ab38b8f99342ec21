"""Operations whose operands must share a device or be on the CPU, and calls of unknown code."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from devlint import ir
from devlint.flow.placement import WITHOUT_DEVICE, broadcast_rank, combine
from devlint.flow.summary import Call, Calls, OnCpu, Same
from devlint.flow.transfer.frame import Frame, settling
from devlint.flow.values import ARRAY_LIKE, LIKELY, MANY, UNKNOWN, Operand, Origin, Value, leaves
from devlint.project.roles import Phase

NOT_MOVING = Value("library", data="")  # A callee that is known to leave its arguments in place.


def flatten(frame: Frame, operands: Iterable[Operand]) -> list[Operand]:
    """The values inside containers, each with its own register where the source spells it out."""
    found = []
    for operand in operands:
        register, value = operand
        if not value.is_container:
            found.append(operand)
        elif isinstance(op := frame.function.op(register), ir.Sequence):
            found += flatten(frame, map(frame.operand, op.items))
        else:
            found += [Operand(None, leaf) for leaf in leaves(value)]
    return found


def batched(operands: Iterable[Operand]) -> list[Operand]:
    """The arguments of a loss. A CPU tensor of unknown rank is taken not to be 0-dim."""
    return [
        Operand(at, value._replace(rank=MANY) if value.rank is None and value.origins else value)
        for at, value in operands
    ]


def meet(
    frame: Frame, strict: Sequence[Operand] = (), lenient: Sequence[Operand] = (), form: Any = ""
) -> Value:
    """Require that these share a device, and return a value that is on it."""
    everything = [operand.value for operand in (*strict, *lenient)]
    values = [value for value in everything if value.kind not in WITHOUT_DEVICE]
    rank = broadcast_rank(everything)
    if not values:
        return Value("plain", rank=rank)
    first = values[0].anchors
    for value in values if len(values) > 1 else ():
        if value.origins or value.marks or value.anchors != first:
            frame.events.append(Same(frame.at, strict, lenient, form))
            _infer_tensors(frame, values, strict, form)
            break
    return combine(values, rank)


def _infer_tensors(frame: Frame, values: list[Value], strict: Sequence[Operand], form: str) -> None:
    """In `x + torch.ones(n)`, an `x` that is likely to be a tensor is taken for one."""
    fixed = [value for value in values if value.origins]
    if not fixed:
        return
    others = [value for value in values if value.follows_device and not value.origins]
    if others:
        frame.traits.add("origin")
    # An index may be a number or a list, and a layer's input a packed sequence.
    if form in ("opaque", "index") or any(value.kind == "module" for value in others):
        return
    if any(v.rank or not v.cpu_origins or any(v is o.value for o in strict) for v in fixed):
        for value in others:
            if value.ref and value.evidence == LIKELY:  # It is used in arithmetic.
                value.observe(ARRAY_LIKE)
                value.ref.presumed = True


def require_cpu(frame: Frame, operand: Operand, consumer: str) -> None:
    value = operand.value
    if value.origins or value.anchors:
        frame.events.append(OnCpu(frame.at, operand, consumer))
        if value.follows_device and not frame.context.no_gpu:
            frame.traits.add("needs cpu")


def hand_over(frame: Frame, call: Call, callee: Value = UNKNOWN) -> None:
    """Give values to code that we can't see, which may move modules and containers in place."""
    is_tracked = False
    for value in call.everything:
        if value.origins or value.items:
            is_tracked = True
            frame.settle_origins(() if callee is NOT_MOVING else moved_in_place(value, frame.phase))
        elif value.anchors or value.marks:
            is_tracked = True
    if is_tracked:
        frame.events.append(Calls(frame.at, callee, call, None))


def moved_in_place(value: Value, phase: Phase) -> list[Origin]:
    """The origins that unknown code could fix in place. What `forward` calls registers nothing."""
    held = (leaf for leaf in leaves(value) if leaf.kind != "device")
    movable = (leaf for leaf in held if leaf.kind == "module" or value.kind == "mapping")
    found = settling(origin for leaf in movable for origin in leaf.origins)
    for item in (item for leaf in leaves(value) if _holds_parts(leaf) for item in leaf.items):
        found += [origin for origin in moved_in_place(item, phase) if origin.cause == "layer"]
    return [origin for origin in found if phase != "model" or origin.cause != "listed layers"]


def _holds_parts(value: Value) -> bool:
    """An object holds its constructor's arguments, and a bound method its receiver."""
    return value.kind == "object" or (value.kind == "function" and value.function.owner is not None)


def need_dtype(frame: Frame, value: Value, family: str) -> None:
    if value.marks or value.alias:
        frame.note("needs dtype", value, family)
