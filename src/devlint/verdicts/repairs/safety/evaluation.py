"""Runs the straight-line code around an edit on symbols.

Each handler gives the result of an operation, or None for one that may run unknown code.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from devlint import ir
from devlint.flow.summary import Summary
from devlint.ir.code import operands as operands_of
from devlint.ir.order import EXITS
from devlint.knowledge import operations, safety
from devlint.project.symbols import Function
from devlint.verdicts.repairs.safety import calls, torch_layers
from devlint.verdicts.repairs.safety.state import State, Symbol
from devlint.verdicts.tracing import Point, Trace

_COMPARISONS = ("Eq", "NotEq", "Lt", "LtE", "Gt", "GtE")
# Operations on each side, so that a long function with many findings takes linear time.
_REACH = 200


def evaluate(trace: Trace, point: Point) -> State:
    """What is known at an operation, from those before it and those that always follow.

    Unknown code may move any tensor, so no constraint reaches across it.
    """
    summary, edit = point.frame.summary, point.at
    function, state = summary.function, State(trace, summary, edit)
    steps, managed_until = [*_around(function, edit)], 0
    for number in range(len(function.code.parameters)):
        if steps and not function.is_bound_before(~number, steps[0][0]):
            state.symbols[~number].parameter = number
    for at, is_sure in steps:
        op = function.op(at)
        if isinstance(op, ir.With) and has_unknown_manager(summary, op):
            managed_until = max(managed_until, op.end)
        state.at, state.is_sure = at, is_sure and at >= managed_until
        result = _HANDLERS[type(op)](state, op) if type(op) in _HANDLERS else Symbol()
        state.symbols[at] = result or Symbol(is_view=ir.method(op) in safety.VIEWS)
        if result is None or at < managed_until:
            if at > edit:
                break
            state.forget()
    return state


def _around(function: Function, at: int) -> Iterator[tuple[int, bool]]:
    """Each operation, and whether it runs whenever the one at `at` does.

    It ends where the run may leave: at a `return` or an `assert`, or with this pass of a loop.
    """
    ops, order = function.code.ops, function.order
    for index in range(max(at - _REACH, function.code.start), at):
        yield index, order.precedes(index, at)
    blocks = [*order.blocks(at)]
    end = min([at + _REACH, len(ops), *(each.end for each in blocks if each.kind != "branch")])
    other_sides = [range(each.end, order.end_of(each.head)) for each in blocks]
    for index in range(at, end):
        if not any(index in side for side in other_sides):
            if isinstance(ops[index], EXITS):
                return
            block = next(order.blocks(index), None)
            yield index, block is None or at in block


def has_unknown_manager(summary: Summary, op: ir.With) -> bool:
    """Whether the `with` may move a tensor, or swallow an error."""
    return any(torch_layers.library_name(summary, n) not in safety.GRAD_MODES for n in op.managers)


def _bind(state: State, op: ir.Bind) -> Symbol:
    value, source = state.symbols[op.value], state.function.op(op.value)
    if isinstance(source, ir.Choose) and op.value < state.edit < source.end:
        value = state.symbols[source.results[state.edit >= source.otherwise]]
    elif isinstance(source, ir.Choose):  # As in `"cuda" if has_gpu else "cpu"`.
        value.has_device = all(isinstance(state.function.op(n), ir.Device) for n in source.results)
    is_mutable = isinstance(source, ir.Sequence) and source.kind != "tuple"
    state.bind(op.slot, Symbol() if is_mutable else value)
    return value


def _loop(state: State, op: ir.Loop | ir.Collect) -> Symbol:
    """Forget the variables that it assigns, as a later pass starts with their new values."""
    if isinstance(op, ir.Collect) and op.kind == "generator" and state.at < state.edit < op.end:
        state.symbols.clear()  # It runs later, when any variable may have changed.
    for each in state.function.code.ops[state.at : op.end]:
        match each:
            case ir.Bind(slot) if slot < 0:
                state.bind(slot, Symbol())
            case ir.Augment(left=slot) if slot < 0 and not state.symbols[slot].is_tensor:
                state.bind(slot, Symbol())
    if state.at < state.edit < op.end:
        state.forget()
    return Symbol()


def _attribute(state: State, op: ir.Attribute) -> Symbol:
    holder, name, path = state.symbols[op.holder], op.name, state.function.path(state.at)
    if name == "shape":
        state.needs_array(holder)
        return Symbol(shape_of=holder)
    if name == "device":
        return state.require(Symbol(has_device=holder.is_tensor), [holder])
    if holder.is_tensor and name in operations.TENSOR_ATTRIBUTES - {"grad"}:
        return state.require(Symbol(True, holder.has_dimensions), [holder])
    is_weight = name == "weight" and path.count(".") > 1
    home = path.rpartition(".")[0] if is_weight else path
    layer = torch_layers.named(state.trace, state.summary, home) if path else None
    return state.weight(path) if layer and f"{home}{layer.weight}" == path else Symbol()


def _item(state: State, op: ir.Item) -> Symbol:
    holder = state.symbols[op.holder]
    indices = [state.function.constants.get(n, ...) for n in op.indices]  # A slice is a tuple.
    first = type(indices[0])
    if len(indices) > 1:
        state.needs_array(holder)
    if first is int:
        state.needs_dimensions(holder.shape_of or holder)
    if holder.is_tensor and first is not str:
        keeps_dimension = any(each is None or type(each) is tuple for each in indices)
        return state.require(Symbol(True, keeps_dimension), [holder])
    if holder.has_device and first is int:
        return _part(state, holder)
    return Symbol(is_view=len(indices) > 1)


def _unpack(state: State, op: ir.Unpack) -> Symbol:
    whole, index, star = state.symbols[op.source], op.index, op.star
    state.needs_dimensions(whole.shape_of if star is None else None)
    if star is None and len(whole.items) == op.count:
        return whole.items[index]
    return _part(state, whole) if whole.has_device and index != star else Symbol()


def _part(state: State, results: Symbol) -> Symbol:
    """One of several results on one device, as in `values, indices = x.max(0)`."""
    return state.require(Symbol(results.holds_tensors, has_device=True), [results])


def _iterate(state: State, op: ir.Iterate) -> Symbol:
    source = state.symbols[op.source]
    return state.require(Symbol(True), [source]) if source.is_tensor else Symbol()


def _sequence(state: State, op: ir.Sequence) -> Symbol:
    return Symbol(items=() if op.starred else [state.symbols[each] for each in op.items])


def _operate(state: State, op: ir.Operate | ir.Unary | ir.Compare) -> Symbol:
    is_comparison = isinstance(op, ir.Compare)
    registers = operands_of(op)
    is_numeric = not is_comparison or (op.operator in _COMPARISONS and len(registers) <= 2)
    if op.operator == "Not" or not is_numeric:
        return Symbol()
    operands = calls.without_numbers(state, registers)
    for each in operands if not any(each.items for each in operands) else ():
        state.needs_array(each)
    # `tensor == other` is False, and not a tensor, if the other is None or a list.
    is_tensor = (all if is_comparison else any)(each.is_tensor for each in operands)
    result = Symbol(is_tensor and bool(operands))
    if op.operator == "MatMult" or len(operands) == 1:
        result.has_dimensions = op.operator != "MatMult" and operands[0].has_dimensions
        return state.require(result, operands)
    result.has_dimensions = any(each.is_tensor and each.has_dimensions for each in operands)
    return state.require(result, (), operands)


def _augment(state: State, op: ir.Augment) -> Symbol:
    target, value = state.symbols[op.left], state.symbols[op.right]
    state.needs_array(target)
    state.needs_array(value)
    if op.left < 0 and not target.is_tensor:
        state.bind(op.left, Symbol())
    return state.require(Symbol(), [target], [value]) if target.is_tensor else Symbol()


_HANDLERS: dict[type[ir.Op], Callable[[State, Any], Symbol | None]] = {
    **dict.fromkeys((ir.Operate, ir.Unary, ir.Compare), _operate),
    **dict.fromkeys((ir.Loop, ir.Collect), _loop),
    **dict.fromkeys((ir.Store, ir.Yield), lambda state, op: None),
    ir.Copy: lambda state, op: Symbol() if op.value < 0 else None,  # It may be an `await`.
    ir.Device: lambda state, op: Symbol(has_device=True),
    ir.Bind: _bind,
    ir.Attribute: _attribute,
    ir.Item: _item,
    ir.Unpack: _unpack,
    ir.Iterate: _iterate,
    ir.Sequence: _sequence,
    ir.Augment: _augment,
    ir.Call: calls.evaluate,
}
