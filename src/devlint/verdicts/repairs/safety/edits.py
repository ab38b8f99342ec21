"""For each kind of edit, why it changes nothing in a run that worked.

A function gives the reason why its edit is unsafe, which is empty if the argument holds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from devlint import ir
from devlint.facts import Device
from devlint.knowledge import safety
from devlint.project.symbols import Function
from devlint.verdicts.repairs.safety import evaluation, refutations, torch_layers
from devlint.verdicts.repairs.safety.state import State, Symbol
from devlint.verdicts.tracing import Point, Trace

Safety = Callable[[Device], Device]  # Gives the device back with the doubt about using it.
NO_TENSOR = "the value may not be a tensor"
TRY_ANOTHER = "this function doesn't show that every run needs it there"  # Only of this device.
TRACED = "the project traces its models, which freezes a device"


def placing(trace: Trace, point: Point, placements: Sequence[int] = ()) -> Safety:
    """`device=x.device` on a factory, or in place of `.cuda()` or of a stored device.

    The new tensor always goes on to meet `x`, and no unknown code runs in between. So in a run
    that worked, it was on that device. `placements` are the calls that use a device from `point`.
    """
    state = evaluation.evaluate(trace, point)
    each = [_safety(state, point, at, _sole_use(point, at)) for at in placements or [point.at]]
    return lambda device: max((judge(device) for judge in each), key=lambda d: bool(d.doubt))


def moving(trace: Trace, operation: Point, register: int) -> Safety:
    """`.to(x.device)` on an operand, at the operation.

    Both are tensors and the operation needs one device, so in a run that worked it returns the
    operand itself. A CPU scalar is the exception, and then only this operation sees the copy.
    """
    start = register if register >= 0 else operation.function.first_operation(operation.at)
    state = evaluation.evaluate(trace, operation.to(start))
    sole_use = None if isinstance(operation.op, ir.Augment) else operation.at
    judge = _safety(state, operation, register, sole_use)

    def unless_traced(device: Device) -> Device:
        device = judge(device)
        freezes = not (device.doubt or state.at_edit(register).on_cpu)
        return device._replace(doubt=TRACED) if freezes and trace.project_uses("trace") else device

    return unless_traced


def rebinding(trace: Trace, binding: Point) -> Safety:
    """`batch = batch.to(x.device)` after the statement that binds it. As for `placing`."""
    state = evaluation.evaluate(trace, binding)
    assert isinstance(binding.op, ir.Bind)
    return _safety(state, binding, binding.op.slot, None)


def calling_method(trace: Trace, operation: Point, register: int) -> str:
    """`.cpu()` where only the CPU works, and `.to(x)` for `.type_as(x)`.

    On a tensor they give what a run that worked had. Other objects may lack them.
    """
    state = evaluation.evaluate(trace, operation)
    return _if_noticed(trace, operation) if state.at_edit(register).is_tensor else NO_TENSOR


def copying_state(trace: Trace, call: Point, register: int) -> str:
    """`.contiguous()` on the state, at the layer's call. Nothing but that layer sees the copy."""
    if not torch_layers.called(trace, call.frame.summary, call.call):
        return "the callee may rely on the view"
    function, given = call.function, call.call.given
    first = next((n for n, each in enumerate(given) if register in function.subtree(each)), None)
    later = [] if first is None else given[first + 1 :]
    # A write through `.data` still reaches a view that is saved for the backward pass.
    is_written = "data" in function.code.mentions
    if is_written or _may_write(function, (n for each in later for n in function.subtree(each))):
        return "the copy would miss a later write to the view's memory"
    return calling_method(trace, call, register)


def _may_write(function: Function, registers: Iterable[int]) -> bool:
    ops = map(function.op, registers)
    acting = (op for op in ops if isinstance(op, (ir.Call, ir.Augment, ir.StoreItem, ir.Yield)))
    return any(ir.method(op) not in safety.ONLY_READING for op in acting)


def copying_view(trace: Trace, view: Point, calls: Sequence[Point]) -> str:
    """`.contiguous()` where the view is made.

    An `index_select` result is contiguous already. A slice of it shares its memory with nothing
    else, and nor does any other view if nothing can write to it on its way to the layer.
    """
    function, base = view.function, view.at
    while isinstance(op := function.op(base), ir.Item):
        base = op.holder
    if ir.method(op) == "index_select" and not calling_method(trace, view.to(base), base):
        return ""
    is_sole_call = len({each.at for each in calls}) == 1 and calls[0].function is function
    if is_sole_call and _goes_only_to(view, calls[0].at):
        return copying_state(trace, calls[0], view.at)
    return "other code may rely on the view's layout, or on its sharing memory"


def _goes_only_to(view: Point, call: int) -> bool:
    """Whether the call is all that reads the view, and only other views are made in between."""
    function, order = view.function, view.function.order
    user = _sole_use(view, view.at)
    if user is not None and isinstance(function.op(user), ir.Sequence):
        user = _sole_use(view, user)
    is_alike = order.managers(view.at) == order.managers(call)  # `no_grad` would detach a copy.
    is_quiet = not _may_write(function, range(view.at + 1, call))
    return user == call and is_alike and is_quiet and order.follows(view.at, call)


def _if_noticed(trace: Trace, point: Point) -> str:
    """Why a run may notice even an edit that does nothing, or a failure that is gone."""
    order, summary = point.function.order, point.frame.summary
    is_managed = any(evaluation.has_unknown_manager(summary, op) for op in order.managers(point.at))
    if is_managed or order.caught(point.at):
        return "the `try` or `with` around it may handle the failure today"
    return refutations.of_any_fix(trace, point.function)


def _safety(state: State, point: Point, register: int, sole_use: int | None) -> Safety:
    trace, moved = state.trace, state.at_edit(register)
    same = state.same_device(_followed(state, moved, sole_use)) - {moved}
    is_device_shown = any(each.is_tensor or each.has_device for each in same & state.named())

    def doubt(code: str) -> str:
        name = code.removesuffix(".device")
        target = state.weights.get(name) or state.variable(name)
        if not moved.is_tensor:
            return NO_TENSOR
        if not is_device_shown:
            return "this function doesn't show which device every run needs"
        if target not in same or target.is_tensor != (name != code):
            return TRY_ANOTHER
        return _if_noticed(trace, point)

    return lambda device: device._replace(doubt=doubt(device.code))


def _followed(state: State, moved: Symbol, sole_use: int | None) -> list[Symbol]:
    """The value, and the other operands of its only use, which even a 0-dim tensor may follow."""
    constraint = state.constraint_at.get(sole_use) if sole_use is not None else None
    if constraint is None or moved not in constraint.lenient:
        return [moved]
    is_on_cpu = any(each.on_cpu for each in state.same_device([moved]))
    if is_on_cpu and len(constraint.lenient) == 2 and not constraint.strict:
        return [moved, *constraint.lenient]
    return [moved, *constraint.on_its_device()]


def _sole_use(point: Point, register: int) -> int | None:
    """The one operation that reads a result, directly or through a variable."""
    function = point.function
    users = function.users.get(register, [])
    if len(users) == 1 and isinstance(op := function.op(users[0]), ir.Bind):
        is_shared = not function.index or function.shares(function.path(op.slot))
        users = [] if is_shared else [each for each in function.users[op.slot] if each != users[0]]
    return users[0] if len(users) == 1 else None
