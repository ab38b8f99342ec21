"""Sends a call to the code that knows its callee."""

from __future__ import annotations

from functools import cache

from devlint import ir
from devlint.flow.summary import Call
from devlint.flow.transfer import attributes, devices, guesses, meetings, project_calls
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library import (
    Model,
    builders,
    building,
    builtins,
    data,
    ecosystem,
    factories,
    generators,
    launchers,
    layers,
    loaders,
    models,
    moves,
    optimizers,
    signatures,
    tensors,
    zoos,
)
from devlint.flow.values import NONE, PLAIN, UNKNOWN, Layer, Operand, Value
from devlint.knowledge import ecosystem as known
from devlint.knowledge import libraries, names, operations, training
from devlint.project.symbols import Class, Function

_SUPER = "builtins.super"


def evaluate(frame: Frame, op: ir.Call) -> Value:
    call = Call.of(op, frame.registers.__getitem__)
    value, name = frame.registers[op.callee], op.method
    if name.endswith("state_dict") or (not name and call.values and call.values[-1].marks):
        if names.loads_weights(frame.function.callee(op)):
            for given in call.everything:
                frame.note("loaded", given)
    if name and (value.marks or value.alias):
        optimizers.method(frame, value, name)
    result = _result(frame, call, op, Operand(op.callee, value))
    if result.kind == "unknown" and builders.is_looked_up(frame, op):
        frame.traits.add("looks up")
    if result.kind in ("unknown", "module"):
        result = builders.inferred(frame, call, result)
    if "generator" in call.keywords and (_is_function(frame, value) or result.kind == "tensor"):
        generators.draw(frame, call, result)
    return result


def _is_function(frame: Frame, callee: Value) -> bool:
    """A library's class, such as a sampler, only keeps the generator that it is given."""
    if callee.kind != "library":
        return False
    return not (frame.call.method or callee.text.rpartition(".")[2])[:1].isupper()


def _result(frame: Frame, call: Call, op: ir.Call, callee: Operand) -> Value:
    value, name = callee.value, op.method
    if not name:
        return invoke(frame, call, callee)
    if op.callee == -1 and (own := _own_class(frame)) and (method := own.method(name)):
        return project_calls.enter(frame, call, method)
    if value.kind == "library":
        if value.data == _SUPER:
            return _super(frame, call, name)
        return _library(frame, call, f"{value.data}.{name}")
    if found := _method(frame, call, callee, name):
        return found
    return invoke(frame, call, Operand(frame.at, attributes.load(frame, op.callee, name, op.slot)))


def _super(frame: Frame, call: Call, name: str) -> Value:
    outer = frame
    while outer.enclosing:
        outer = outer.enclosing
    owner = outer.function.owner
    method = owner.method(name, after=owner) if owner and outer.receiver else None
    if method:
        return project_calls.enter(frame, call, method, outer.registers[-1])
    meetings.hand_over(frame, call)
    return UNKNOWN


def _method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value | None:
    """The result of a method whose behaviour is known, or None."""
    value = receiver.value
    kind = value.kind
    if name in frame.solver.extensions.device_methods and kind not in ("namespace", "class"):
        return ecosystem.placed_by_framework(frame, call, value)
    if kind == "tensor" or kind == "unknown" or kind == "packed":
        if name in attributes.EVIDENCE:
            value.observe(attributes.EVIDENCE[name])
        found = tensors.method(frame, call, receiver, name)
        return found or _unknown_method(frame, call, receiver, name)
    if kind == "module" or kind == "object":
        if type(value.data) is Class and value.data.method(name):
            is_move = name in operations.SENDING
            return layers.method(frame, call, receiver, name) if is_move else None
        if kind == "object":
            return None
        if name in known.MODEL_METHODS:
            return invoke(frame, call, receiver)
        return NONE if name in known.LOGGING_METHODS else layers.method(frame, call, receiver, name)
    if value.is_container:
        return builtins.container_method(frame, call, receiver, name)
    if kind == "generator":
        return value if name in ("manual_seed", "set_state") else UNKNOWN
    if kind == "class" and name in libraries.PRETRAINED_BUILDERS:
        owner = value.known_class
        return None if owner.method(name) else zoos.of_own_class(frame, call, owner)
    if kind == "distribution":
        return ecosystem.distribution_method(frame, call, receiver, name)
    if kind == "array":
        return PLAIN if name in operations.TO_PYTHON else ecosystem.array_method(call, value, name)
    if kind == "plain" or kind == "device":
        is_device = value.text.startswith("cuda")
        return devices.chosen(frame) if is_device and name == "format" else PLAIN
    return None


def _unknown_method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value | None:
    if receiver.value.kind == "tensor":
        for value in (receiver.value, *call.everything):
            frame.note("passed", value)
        return UNKNOWN
    if name in known.LOGGING_METHODS:
        return UNKNOWN
    if name in known.MODEL_METHODS:
        return invoke(frame, call, receiver)
    if name in libraries.PRETRAINED_BUILDERS:
        return zoos.of_unknown_class(frame, call, receiver)
    if name in training.GATHERING and call.value(0).kind == "tensor":
        return call.value(0).placed_like()
    if name in known.PLACING_METHODS:
        return ecosystem.placed_by_framework(frame, call, receiver.value)
    if name in known.TRAINER_RUNS and (found := ecosystem.trained(frame, call, receiver.value)):
        return found
    return builtins.unknown_method(frame, call, receiver, name)


def invoke(frame: Frame, call: Call, callee: Operand) -> Value:
    value = callee.value
    kind = value.kind
    if kind == "library":
        return _library(frame, call, value.text)
    if kind == "function":
        return project_calls.enter(frame, call, value.function, *value.items)
    if kind == "class":
        return building.instantiate(frame, call, value.known_class)
    if callee.register == -1 and (known_class := _own_class(frame)):
        return building.instantiate(frame, call, known_class)
    if kind == "module" and value.data and value.has_basis("chosen"):
        call = guesses.beside_moved_arguments(frame, call)
    if type(value.data) is Layer:
        return layers.run(frame, call, callee)
    if type(value.data) is Class:
        return models.run(frame, call, callee)
    if kind == "tensor type":
        return value.placed_like()
    if kind == "transform":
        return data.apply_transform(frame, call, value)
    found = data.tokenized(frame, call) or building.from_possible_class(frame, call, callee)
    return found or guesses.transformed(frame, call) or models.run_opaque(frame, call, callee)


def _own_class(frame: Frame) -> Class | None:
    """What `cls` stands for, in a class method."""
    function = frame.function
    return function.owner if function.takes_receiver and not function.takes_self else None


def _library(frame: Frame, call: Call, name: str) -> Value:
    name = libraries.public_name(name)
    if name in training.CALLING and type(call.value(0).data) in (Class, Function, Layer):
        return invoke(frame, call.without_first(), call.positional[0])
    for model in _models(name):
        if (found := model(frame, call, name)) is not None:
            return found
    if found := data.tokenized(frame, call):
        return found
    is_reading = name.startswith(training.READING) and frame.at not in frame.function.users
    is_left = is_reading or name.startswith(libraries.NOT_MOVING)
    meetings.hand_over(frame, call, meetings.NOT_MOVING if is_left else UNKNOWN)
    return data.wrapped(frame, call, name) or zoos.undescribed(name)


@cache
def _models(name: str) -> list[Model]:
    """Each module of `library` says whether it has a model of a function."""
    homes = (zoos, signatures, builtins, factories, moves, data, loaders, layers, tensors)
    others = (optimizers, generators, launchers, ecosystem)
    return [model for home in (*homes, *others) if (model := home.model(name))]
