"""Runs the straight-line code around an edit on symbols.

Each handler gives the result of an operation, or None for one that may run unknown code.
"""

from __future__ import annotations

from collections.abc import Callable

from devlint.flow.summary import Summary
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.safety import calls, straight_line, torch_layers
from devlint.flow.verdicts.safety.state import State
from devlint.flow.verdicts.safety.symbols import Symbol
from devlint.ir.code import Op
from devlint.knowledge import operations, safety

_COMPARISONS = ("Eq", "NotEq", "Lt", "LtE", "Gt", "GtE")


def evaluate(case: Case, summary: Summary, edit: int) -> State:
    """What is known at an operation, from those before it and those that always follow.

    Unknown code may move any tensor, so no constraint reaches across it.
    """
    function, state = summary.function, State(case, summary, edit)
    steps, managed_until = [*straight_line.around(function, edit)], 0
    for number in range(len(function.code.parameters)):
        if steps and not function.is_bound_before(~number, steps[0][0]):
            state.symbols[~number].parameter = number
    for at, is_sure in steps:
        op = function.op(at)
        if has_unknown_manager(summary, op):
            managed_until = max(managed_until, op[2])
        state.at, state.is_sure = at, is_sure and at >= managed_until
        result = _HANDLERS.get(op[0], _harmless)(state, op)
        state.symbols[at] = result or Symbol(is_view=op[0] == "call" and op[2] in safety.VIEWS)
        if result is None or at < managed_until:
            if at > edit:
                break
            state.forget()
    return state


def has_unknown_manager(summary: Summary, op: Op) -> bool:
    """Whether it is a `with` that may move a tensor, or swallow an error."""
    managers = op[1] if op[0] == "with" else ()
    return any(
        torch_layers.library_name(summary, each) not in safety.GRAD_MODES for each in managers
    )


def _harmless(state: State, op: Op) -> Symbol:
    return Symbol()


def _bind(state: State, op: Op) -> Symbol:
    value, source = state.symbols[op[2]], state.function.op(op[2])
    if source[0] == "choose" and op[2] < state.edit < source[3]:
        value = state.symbols[source[4 if state.edit < source[2] else 5]]
    elif source[0] == "choose":  # As in `"cuda" if has_gpu else "cpu"`.
        value.has_device = all(state.function.op(each)[0] == "device" for each in source[4:])
    is_mutable = source[0] == "sequence" and source[3] != "tuple"
    state.bind(op[1], Symbol() if is_mutable else value)
    return value


def _loop(state: State, op: Op) -> Symbol:
    """From its second pass on, it starts from what the pass before has left."""
    if op[0] == "collect" and op[1] == "generator" and state.at < state.edit < op[-1]:
        state.symbols.clear()  # It runs later, when any variable may have changed.
    for each in state.function.code.ops[state.at : op[-1]]:
        slot = each[1] if each[0] == "bind" else each[2] if each[0] == "augment" else 0
        if slot < 0 and (each[0] == "bind" or not state.symbols[slot].is_tensor):
            state.bind(slot, Symbol())
    if state.at < state.edit < op[-1]:
        state.forget()
    return Symbol()


def _attribute(state: State, op: Op) -> Symbol:
    holder, name, path = state.symbols[op[1]], op[2], state.function.path(state.at)
    if name == "shape":
        state.needs_array(holder)
        return Symbol(shape_of=holder)
    if name == "device":
        return state.require(Symbol(has_device=holder.is_tensor), [holder])
    if holder.is_tensor and name in operations.TENSOR_ATTRIBUTES - {"grad"}:
        return state.require(Symbol(True, holder.has_dimensions), [holder])
    is_weight = name == "weight" and path.count(".") > 1
    home = path.rpartition(".")[0] if is_weight else path
    layer = torch_layers.named(state.case, state.summary, home) if path else None
    return state.weight(path) if layer and f"{home}{layer.weight}" == path else Symbol()


def _item(state: State, op: Op) -> Symbol:
    holder = state.symbols[op[1]]
    indices = [state.function.constants.get(each, ...) for each in op[2]]  # A slice is a tuple.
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


def _unpack(state: State, op: Op) -> Symbol:
    _, source, index, count, star = op
    whole = state.symbols[source]
    state.needs_dimensions(whole.shape_of if star is None else None)
    if star is None and len(whole.items) == count:
        return whole.items[index]
    return _part(state, whole) if whole.has_device and index != star else Symbol()


def _part(state: State, results: Symbol) -> Symbol:
    return state.require(Symbol(results.holds_tensors, has_device=True), [results])


def _iterate(state: State, op: Op) -> Symbol:
    source = state.symbols[op[1]]
    return state.require(Symbol(True), [source]) if source.is_tensor else Symbol()


def _sequence(state: State, op: Op) -> Symbol:
    return Symbol(items=() if op[2] else [state.symbols[each] for each in op[1]])


def _operate(state: State, op: Op) -> Symbol:
    is_comparison = op[0] == "compare"
    registers = op[2] if is_comparison else op[2:]
    if op[1] == "Not" or (is_comparison and (op[1] not in _COMPARISONS or len(registers) > 2)):
        return Symbol()
    operands = calls.without_numbers(state, registers)
    for each in operands if not any(each.items for each in operands) else ():
        state.needs_array(each)
    # `tensor == other` is False, and not a tensor, if the other is None or a list.
    is_tensor = (all if is_comparison else any)(each.is_tensor for each in operands)
    result = Symbol(is_tensor and bool(operands))
    if op[1] == "MatMult" or len(operands) == 1:
        result.has_dimensions = op[1] != "MatMult" and operands[0].has_dimensions
        return state.require(result, operands)
    result.has_dimensions = any(each.is_tensor and each.has_dimensions for each in operands)
    return state.require(result, (), operands)


def _augment(state: State, op: Op) -> Symbol:
    target, value = state.symbols[op[2]], state.symbols[op[3]]
    state.needs_array(target)
    state.needs_array(value)
    if op[2] < 0 and not target.is_tensor:
        state.bind(op[2], Symbol())
    return state.require(Symbol(), [target], [value]) if target.is_tensor else Symbol()


_HANDLERS: dict[str, Callable[[State, Op], Symbol | None]] = {
    **dict.fromkeys(("operate", "unary", "compare"), _operate),
    **dict.fromkeys(("loop", "collect"), _loop),
    **dict.fromkeys(("store", "yield"), lambda state, op: None),
    "copy": lambda state, op: Symbol() if op[1] < 0 else None,  # It may be an `await`.
    "device": lambda state, op: Symbol(has_device=True),
    "bind": _bind,
    "attribute": _attribute,
    "item": _item,
    "unpack": _unpack,
    "iterate": _iterate,
    "sequence": _sequence,
    "augment": _augment,
    "call": calls.evaluate,
}
