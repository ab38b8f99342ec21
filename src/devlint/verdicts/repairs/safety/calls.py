"""What a call to torch shows about its arguments and its result. Any other call gives None."""

from __future__ import annotations

from collections.abc import Iterable

from devlint import ir
from devlint.knowledge import declared, factories, operations, porting, safety
from devlint.knowledge.entries import Operation, operation
from devlint.knowledge.signatures import SIGNATURES
from devlint.verdicts.repairs.safety import torch_layers
from devlint.verdicts.repairs.safety.state import State, Symbol
from devlint.verdicts.repairs.safety.torch_layers import TorchLayer

Keywords = dict[str, int]


def evaluate(state: State, op: ir.Call) -> Symbol | None:
    callee, method = op.callee, op.method
    positional, named = [*op.arguments[: min(op.starred, default=None)]], dict(op.keywords)
    if "out" in named or "" in named:
        return None
    if qualified := torch_layers.library_name(state.summary, state.at):
        return _function(state, qualified, positional, named)
    if layer := torch_layers.called(state.trace, state.summary, op):
        return _layer(state, layer, state.function.callee(op), positional, named)
    if method in operations.CHAINING and torch_layers.built(state.summary, state.at):
        is_sent = method == "to" and len(positional) == 1
        return Symbol(moved_to=_destination(state, positional[0]) if is_sent else None)
    return _method(state, method, [callee, *positional], named) if method else None


def without_numbers(state: State, registers: Iterable[int]) -> list[Symbol]:
    constants = state.function.constants
    return [state.symbols[n] for n in registers if not isinstance(constants.get(n), int | float)]


def _function(state: State, qualified: str, given: list[int], named: Keywords) -> Symbol | None:
    (home, _, name), short = qualified.rpartition("."), qualified.removeprefix("torch.")
    if short in factories.ALL and short != qualified and short != "normal":
        return _placed(state, _created(state, short, given, named), named.get("device"))
    if home == "torch" and name in factories.LIKE and given:
        state.needs_tensor(state.symbols[given[0]])
        return _like(state, given[0], named, state.symbols[given[0]].has_dimensions)
    if qualified == "torch.device":
        return Symbol(has_device=True)
    if qualified in porting.WRAPPERS and len(given) == 1:
        return state.symbols[given[0]]
    if known := home in declared.OPERATIONS and operation(home, name):
        return _operation(state, known, given, named)
    if (home == "torch" and name in operations.TO_PYTHON) or qualified in safety.GRAD_MODES:
        return Symbol()
    if qualified.startswith("torch.nn.utils.") and qualified in SIGNATURES:
        results = [*map(_declared_result, SIGNATURES[qualified].partition("-> ")[2].split(", "))]
        return Symbol(items=results) if results[1:] else results[0]
    is_builtin = home == "builtins" and name in safety.HARMLESS_BUILTINS
    return Symbol() if is_builtin or qualified.startswith(safety.HARMLESS_PACKAGES) else None


def _declared_result(word: str) -> Symbol:
    is_tensor = word in ("Tensor", "CpuVector")
    return Symbol(is_tensor, is_tensor, on_cpu=word == "CpuVector")


def _created(state: State, factory: str, given: list[int], named: Keywords) -> Symbol:
    first = state.symbols[given[0]] if given else Symbol()
    is_listed = bool(given) and isinstance(state.function.op(given[0]), (ir.Sequence, ir.Collect))
    is_written = is_listed or (bool(given) and given[0] in state.function.constants)
    # Given a tensor, `torch.tensor` and `torch.Tensor` leave it on its device.
    may_follow = factory in factories.FROM_DATA | factories.SPARSE | {"Tensor"} and not is_written
    is_sized = factory in factories.SIZED | factories.LEGACY.keys()
    has_shape = is_sized and bool(given[1:] or (first.shape_of and first.shape_of.has_dimensions))
    has_dimensions = has_shape or _has_known_rank(state) or (is_listed and not is_sized)
    return Symbol(True, has_dimensions, on_cpu=not may_follow and "device" not in named)


def _has_known_rank(state: State) -> bool:
    return (state.summary.values[state.at].rank or 0) > 0


def _placed(state: State, result: Symbol, register: int | None) -> Symbol:
    """The result of `x.to(d)` is on `d` only if that is shown to be a device or a tensor."""
    return result if register is None else state.require(result, [_destination(state, register)])


def _destination(state: State, register: int) -> Symbol:
    state.needs_device(state.symbols[register])
    return state.symbols[register]


def _like(state: State, model: int, named: Keywords, has_dimensions: bool) -> Symbol:
    result = Symbol(True, has_dimensions or _has_known_rank(state))
    if "device" in named:
        return _placed(state, result, named["device"])
    return state.require(result, [state.symbols[model]])


def _method(state: State, name: str, given: list[int], named: Keywords) -> Symbol | None:
    receiver = state.symbols[given[0]]
    known = operation("torch.Tensor", name)
    if known or name == "numpy":
        state.needs_array(receiver)
    if not receiver.is_tensor:
        if name in safety.HARMLESS_METHODS and state.is_only_torch_method(name):
            return Symbol()
        if not _shows_tensor(state, name, given[0]):
            return None
        state.needs_tensor(receiver)
    if name == "size":
        state.needs_dimensions(receiver if given[1:] else None)
        return Symbol(shape_of=None if given[1:] else receiver)
    if name in operations.TO_PYTHON - {"backward"} or name == "numpy":
        return Symbol()
    if name in factories.NEW:
        return _like(state, given[0], named, has_dimensions=False)
    if name in operations.MOVES or name in ("type", "type_as"):
        return _move(state, name, given, named)
    is_reshaped_in_place = name.endswith("_") and name[:-1] in operations.RESIZING | {"squeeze"}
    return _operation(state, known, given, named) if known and not is_reshaped_in_place else None


def _shows_tensor(state: State, method: str, receiver: int) -> bool:
    """Many wrappers have a `numpy`, so it shows nothing about what a caller hands in."""
    is_confirmed = method == "numpy" and not state.summary.value(receiver, state.at).alias
    return (is_confirmed or method in safety.TENSOR_METHODS) and state.is_only_torch_method(method)


def _move(state: State, name: str, given: list[int], named: Keywords) -> Symbol:
    receiver, first = state.symbols[given[0]], named.get("device", next(iter(given[1:]), None))
    if name == "type" and first is None:
        return Symbol()
    result = Symbol(True, receiver.has_dimensions, on_cpu=name == "cpu")
    given_kinds = {state.summary.value(n, state.at).kind for n in (*given[1:], *named.values())}
    if given_kinds == {"dtype"}:
        return state.require(result, [receiver])
    if name == "type_as" and first is not None:
        state.needs_tensor(state.symbols[first])
    return _placed(state, result, first) if name in ("to", "type_as") else result


def _operation(state: State, known: Operation, given: list[int], named: Keywords) -> Symbol:
    strict: list[Symbol] = []
    lenient: list[Symbol] = []
    for position, names, marks in known.parameters:
        registers = [named[each] for each in names if each in named]
        if position is not None:
            registers += given[position : None if "*" in marks else position + 1]
        operands = without_numbers(state, registers)
        if "+" in marks:
            operands = [item for each in operands for item in each.items]
        for each in operands:
            if not {*marks} & {*"~=^*"}:
                state.needs_tensor(each)
            elif not {*marks} & {*"=^"}:
                state.needs_array(each)
        (lenient if {*marks} & {*"?~^"} else strict).extend(operands)
    if len(lenient) == 1 and not strict:
        strict, lenient = lenient, []
    return state.require(_result(state, known, [*strict, *lenient]), strict, lenient)


def _result(state: State, known: Operation, operands: list[Symbol]) -> Symbol:
    name = known.name
    is_broadcast = known.result == "Pointwise" or (name in operations.BROADCASTING and operands[1:])
    if not is_broadcast and known.result != "Tensor":
        are_tensors = known.result != "Python"
        return Symbol(has_device=are_tensors, holds_tensors=are_tensors)
    kept = operands if is_broadcast else operands[:1] if name in operations.SAME_RANK else []
    has_dimensions = any(each.is_tensor and each.has_dimensions for each in kept)
    has_dimensions = has_dimensions or name in safety.ADDING_DIMENSIONS
    return Symbol(True, has_dimensions or _has_known_rank(state))


def _layer(state: State, layer: TorchLayer, path: str, given: list[int], named: Keywords) -> Symbol:
    registers = given[: 2 if layer.has_state or layer.is_loss else 1]
    registers += [named[each] for each in named if each in safety.INPUT_KEYWORDS]
    inputs = [state.symbols[each] for each in registers]
    for each in inputs[: 2 if layer.is_loss else 1]:
        state.needs_array(each)
        if layer.takes_tensors:
            state.needs_tensor(each)
    for whole in inputs[1:] if layer.has_state else ():
        inputs += whole.items
        for each in whole.items if layer.takes_pair else [whole] * whole.is_view:
            state.needs_tensor(each)
    if layer.is_loss:
        return state.require(Symbol(True), (), inputs)
    is_tensor = not layer.gives_tuple and bool(inputs) and inputs[0].is_tensor
    result = Symbol(is_tensor, is_tensor and bool(layer.weight), has_device=layer.gives_tuple)
    if layer.weight:
        inputs.append(state.weight(path + layer.weight))
        device = state.variable(path).moved_to
        if device and torch_layers.stays(state.trace, state.function, path):
            inputs.append(device)
    return state.require(result, inputs)
