"""Evaluates a call's arguments, and sends it to the code that knows its callee."""

from __future__ import annotations

import libcst as cst

from devlint.flow import attributes, meetings, project_calls
from devlint.flow.classes import Class
from devlint.flow.facts import Cause, Operand
from devlint.flow.frame import Call, Closure, Frame
from devlint.flow.library import builtins, data, ecosystem, factories, layers, moves, tensors
from devlint.flow.values import ARRAY, NONE, PLAIN, UNKNOWN, Kind, Layer, Value
from devlint.knowledge import ecosystem as known
from devlint.knowledge import operations
from devlint.source.tree import dotted


def evaluate(frame: Frame, node: cst.Call) -> Value:
    func = node.func
    if not isinstance(func, cst.Attribute):
        callee = frame.operand(func)
        return invoke(frame, _arguments(frame, node), callee)
    if isinstance(func.value, cst.Call) and dotted(func.value.func) == "super":
        return _super(frame, _arguments(frame, node), func.attr.value)
    receiver = frame.operand(func.value)
    call = _arguments(frame, node)
    result = _method(frame, call, receiver, func.attr.value)
    if result is None:
        callee = Operand(func, attributes.load(frame, func, receiver.value))
        frame.values[func] = callee.value
        result = invoke(frame, call, callee)
    return result


def _arguments(frame: Frame, node: cst.Call) -> Call:
    call = Call(node)
    for argument in node.args:
        operand = frame.operand(argument.value)
        value = operand.value
        if argument.keyword:
            call.keywords[argument.keyword.value] = operand
        elif argument.star == "**" and value.kind is Kind.MAPPING and value.exact:
            for key, item in zip(value.data, value.items, strict=True):
                call.keywords[str(key)] = Operand(None, item)
        elif argument.star == "**":
            call.double_starred.append(operand)
        elif argument.star and value.kind is Kind.SEQUENCE and value.exact and not call.starred:
            call.positional += [Operand(None, item) for item in value.items]
        else:
            (call.starred if argument.star or call.starred else call.positional).append(operand)
    return call


def _super(frame: Frame, call: Call, name: str) -> Value:
    owner, receiver = frame.function.owner if frame.function else None, frame.receiver
    method = owner.method(name, after=owner) if owner else None
    if method and receiver and name != "__init__":
        return project_calls.enter(frame, call, method, receiver)
    meetings.hand_over(frame, call.node, call.operands)
    return UNKNOWN


def _method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value | None:
    """The result of a method whose behaviour is known, or None."""
    value = receiver.value
    kind = value.kind
    if kind in (Kind.LIBRARY, Kind.NAMESPACE, Kind.CLASS):
        return None
    if name in frame.module.project.extensions.device_methods:
        return ecosystem.placed_by_framework(frame, call, value)
    if isinstance(value.data, Class) and value.data.method(name):
        return layers.method(frame, call, receiver, name) if name in ("to", "cuda") else None
    if kind is Kind.MODULE:
        if name in known.MODEL_METHODS:
            return invoke(frame, call, receiver)
        if name in known.LOGGING_METHODS:
            return NONE
        return layers.method(frame, call, receiver, name)
    if value.is_container:
        return builtins.container_method(frame, call, receiver, name)
    if kind is Kind.DISTRIBUTION:
        return ecosystem.distribution_method(frame, call, receiver, name)
    if kind is Kind.ARRAY:
        return PLAIN if name in operations.TO_PYTHON else ARRAY._replace(rank=None)
    if kind in (Kind.PLAIN, Kind.DEVICE):
        is_device = type(value.data) is str and value.data.startswith("cuda")
        return moves.chosen_device() if is_device and name == "format" else PLAIN
    if kind in (Kind.TENSOR, Kind.UNKNOWN, Kind.PACKED):
        attributes.observe_member(value, name)
        found = tensors.method(frame, call, receiver, name)
        return _unknown_method(frame, call, receiver, name) if found is None else found
    return None


def _unknown_method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value | None:
    value = receiver.value
    if value.kind is Kind.TENSOR:
        meetings.escape_all(frame, call.node, [receiver, *call.operands])
        return UNKNOWN
    if name in known.LOGGING_METHODS:
        return UNKNOWN
    if name in known.MODEL_METHODS:
        return invoke(frame, call, receiver)
    if name in known.PLACING_METHODS:
        return ecosystem.placed_by_framework(frame, call, value)
    return layers.unknown_method(frame, call, receiver, name)


def invoke(frame: Frame, call: Call, callee: Operand) -> Value:
    value = callee.value
    data.note_loading(frame, call)
    if value.kind is Kind.LIBRARY:
        found = _library(frame, call, value.data)
    elif value.kind is Kind.FUNCTION and isinstance(value.data, Closure):
        found = project_calls.enter_closure(frame, call, value.data)
    elif value.kind is Kind.FUNCTION:
        found = project_calls.enter(frame, call, value.data, *value.items)
    elif value.kind is Kind.CLASS:
        found = layers.instantiate(frame, call, value.data)
    elif value.kind is Kind.MODULE and isinstance(value.data, Layer):
        found = layers.run(frame, call, callee)
    elif isinstance(value.data, Class):
        found = _call_object(frame, call, callee)
    elif value.kind is Kind.TENSOR_TYPE:
        found = value.placed_like()
    else:
        found = data.tokenized(frame, call)
        if found is None:
            found = layers.run_opaque(frame, call, callee)
            project_calls.try_only_model(frame, call, value)
    if found is None:
        found = data.tokenized(frame, call)
    if found is None:
        meetings.hand_over(frame, call.node, call.operands)
    return UNKNOWN if found is None else found


def _call_object(frame: Frame, call: Call, callee: Operand) -> Value:
    value: Value = callee.value
    method = value.data.method("__call__") or value.data.method("forward")
    if any(origin.cause in (Cause.LAYER, Cause.LAYER_CONTAINER) for origin in value.origins):
        return layers.run_unplaced(frame, call, callee)
    if method and (value.kind is Kind.OBJECT or project_calls.worth_running(frame, call, method)):
        found = project_calls.enter(frame, call, method, value)
        if found != UNKNOWN or value.kind is Kind.OBJECT:
            return found
        return layers.output_of(frame, call, value)
    return layers.run_opaque(frame, call, callee)


def _library(frame: Frame, call: Call, name: str) -> Value | None:
    package, _, rest = name.partition(".")
    if package == "builtins":
        return builtins.function(frame, call, rest)
    if package != "torch":
        return ecosystem.function(frame, call, name)
    for model in (factories.create, moves.function, data.function, layers.create, tensors.function):
        if (found := model(frame, call, rest)) is not None:
            return found
    return ecosystem.function(frame, call, name)
