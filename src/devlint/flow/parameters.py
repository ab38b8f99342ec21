"""Gives a function's parameters their values: a caller's arguments, or what can be assumed."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import libcst as cst

from devlint.flow.classes import Class
from devlint.flow.facts import Cause, Operand
from devlint.flow.frame import Call, Frame, Phase
from devlint.flow.values import (
    ARRAY,
    MANY,
    NUMBER,
    PLAIN,
    UNKNOWN,
    Anchor,
    Basis,
    Evidence,
    Kind,
    Value,
    anchored,
    join,
    mapping,
    sequence,
)
from devlint.knowledge import ecosystem
from devlint.source.tree import code_of

if TYPE_CHECKING:
    from devlint.flow.functions import Function

_DEVICE_NAME = re.compile(r"(?:^|_)device$", re.IGNORECASE)
_CPU_NAME = re.compile(r"(?:^|_)(?:cpu|host|np|numpy)(?:_|$)")
_NUMBERS = {"int", "float", "bool", "complex"}
_SEQUENCES = {"list", "tuple", "sequence", "iterable", "iterator"}
_MAPPINGS = {"dict", "mapping", "ordereddict"}
_PLAIN = _NUMBERS | _SEQUENCES | _MAPPINGS | {"str", "size", "set"}


def is_device_name(name: str) -> bool:
    return _DEVICE_NAME.search(name) is not None


def takes_loader(function: Function, name: str) -> bool:
    """Whether this parameter gives CPU batches, to judge by the function moving things itself."""
    if not name.endswith(ecosystem.LOADER_ENDINGS) or function.phase is not Phase.OTHER:
        return False
    if any(word in function.module.outline.text for word in ecosystem.PLACING_LOADERS):
        return False
    return re.search(r"\.(?:cuda\(|to\(\s*[\w.=]*device)", function.text) is not None


def match(names: tuple[str, ...], call: Call) -> dict[str, Operand]:
    """The call's arguments by parameter name."""
    given = dict(zip(names, call.positional, strict=False))
    return given | {name: operand for name, operand in call.keywords.items() if name in names}


def bind(frame: Frame, spec: cst.Parameters, key: object) -> None:
    positional = [*spec.posonly_params, *spec.params]
    function = frame.function
    if function and function.owner and frame.enclosing is None and positional:
        name = positional[0].name.value
        if function.takes_self:
            frame.receiver = frame.receiver or _assumed_self(frame, function.owner)
            frame.scope.set(name, frame.receiver)
            positional = positional[1:]
        elif "classmethod" in function.definition.decorators:
            frame.scope.set(name, UNKNOWN)
            positional = positional[1:]
    if frame.call is None:
        _bind_assumed(frame, spec, positional, key)
    else:
        _bind_given(frame, spec, positional, frame.call)


def _assumed_self(frame: Frame, owner: Class) -> Value:
    if owner.is_module:
        return Value(Kind.MODULE, (frame.analysis.owner,), rank=MANY, data=owner)
    return Value(Kind.OBJECT, data=owner)


def _bind_given(frame: Frame, spec: cst.Parameters, first: list[cst.Param], call: Call) -> None:
    given = match(tuple(param.name.value for param in first), call) | call.keywords
    values = {}
    for param in [*first, *spec.kwonly_params]:
        name = param.name.value
        if name in given:
            values[name] = given.pop(name).value
        elif param.default is None or call.starred or call.double_starred:
            values[name] = UNKNOWN
        else:
            values[name] = _default(frame, name, frame.evaluate(param.default))
    if isinstance(spec.star_arg, cst.Param):
        rest = [operand.value for operand in call.positional[len(first) :]]
        values[spec.star_arg.name.value] = UNKNOWN if call.starred else sequence(rest)
    if spec.star_kwarg:
        extra = {name: operand.value for name, operand in given.items() if name in call.keywords}
        known = mapping([*extra.values()], [*extra])
        values[spec.star_kwarg.name.value] = UNKNOWN if call.double_starred else known
    for name, value in values.items():
        frame.scope.set(name, value)


def _default(frame: Frame, name: str, value: Value) -> Value:
    """A device that the caller leaves out is the caller's doing."""
    if not is_device_name(name) or frame.caller is None:
        return value
    is_cuda = any(origin.cause is Cause.CUDA for origin in value.origins)
    if not (is_cuda or value.on_cpu or value.kind is Kind.NONE):
        return value
    cause = Cause.CUDA if is_cuda else Cause.FACTORY
    origin = frame.caller.frame.origin(cause, frame.caller.node, name)
    origin.omitted, origin.names_device = True, is_cuda
    return value._replace(origins=(origin,), on_cpu=False)


def _bind_assumed(frame: Frame, spec: cst.Parameters, first: list[cst.Param], key: object) -> None:
    function = frame.function
    is_entry = bool(function and function.is_entry and frame.enclosing is None)
    is_hook = is_entry and function is not None and function.name in ecosystem.LIGHTNING_BATCH_HOOKS
    values = {}
    for param in [*first, *spec.kwonly_params, spec.star_arg, spec.star_kwarg]:
        if not isinstance(param, cst.Param):
            continue
        name = param.name.value
        anchor = Anchor(Basis.INPUT, parameters=((key, name),), model_input=is_entry)
        frame.parameters[name] = anchor
        if is_entry and first and param is first[0] and name not in ecosystem.NUMBER_NAMES:
            anchor.evidence = Evidence.LIKELY
        anchor.moved_whole = anchor.is_batch = is_hook and (name == "batch" or param in first[:1])
        value = _assumed(frame, param, anchor)
        if param is spec.star_arg:
            value = sequence([value], exact=False)
        elif param is spec.star_kwarg:
            value = mapping([value])
        values[name] = value
    for name, value in values.items():
        frame.scope.set(name, value)


def _assumed(frame: Frame, param: cst.Param, anchor: Anchor) -> Value:
    name, default = param.name.value, param.default
    types = _types(param.annotation)
    optional = "none" in types or (isinstance(default, cst.Name) and default.value == "None")
    types -= {"none", "optional", "union"}
    if "device" in types or is_device_name(name):
        anchor.basis = Basis.CHOSEN
        if _CPU_NAME.search(name):
            return Value(Kind.DEVICE, on_cpu=True)
        return Value(Kind.DEVICE, (anchor,), doubtful=optional)
    if "dtype" in types:
        return Value(Kind.DTYPE)
    if name.endswith("dtype"):
        return UNKNOWN  # Older code passes a tensor type, such as `torch.cuda.FloatTensor`.
    if not types and isinstance(default, cst.Integer | cst.Float | cst.UnaryOperation):
        return NUMBER
    if frame.function and frame.enclosing is None and takes_loader(frame.function, name):
        return Value(Kind.LOADER)
    if name == "pl_module" and frame.unit.name.startswith(("on_train", "on_validation", "on_test")):
        anchor.basis = Basis.CHOSEN  # Lightning has moved the module that a callback is given.
        return Value(Kind.MODULE, (anchor,), rank=MANY)
    if name in ecosystem.TENSOR_NAMES and not types:
        anchor.evidence = max(anchor.evidence, Evidence.LIKELY)
    value = _annotated(types, anchor)
    if value.anchors and (frame.phase in (Phase.DATA, Phase.BUILDING) or _CPU_NAME.search(name)):
        value = Value(value.kind, rank=value.rank, on_cpu=frame.phase is not Phase.BUILDING)
    elif value.items and frame.phase in (Phase.DATA, Phase.BUILDING):
        value = UNKNOWN
    if isinstance(default, cst.Call | cst.Name) and not optional:
        fallback = frame.evaluate(default)
        if fallback.cpu_origins:
            value = join(value, fallback)
    return value._replace(doubtful=True) if optional else value


def _types(annotation: cst.Annotation | None) -> set[str]:
    """The last part of each name in an annotation, in lower case."""
    if annotation is None:
        return set()
    names = re.findall(r"(\w+)\b(?!\.)", code_of(annotation.annotation).lower())
    legacy = r"(?:float|double|half|long|int|bool|byte)tensor"
    return {"tensor" if re.fullmatch(legacy, name) else name for name in names}


def _annotated(types: set[str], anchor: Anchor) -> Value:
    if not types or types == {"any"}:
        return anchored(anchor)
    if "tensor" not in types:
        if types <= _PLAIN and not types <= _SEQUENCES | _MAPPINGS:
            return NUMBER if types <= _NUMBERS else PLAIN
        return ARRAY if "ndarray" in types else anchored(anchor)
    others = types - {"tensor"}
    holds = others and (
        others <= _SEQUENCES or (others & _MAPPINGS and others - _MAPPINGS <= {"str"})
    )
    if not others or holds:
        anchor.evidence = Evidence.LIKELY if holds else Evidence.TENSOR
        # A list of tensors and a choice of a list or a tensor look alike here, so both stay open.
        return anchored(anchor, Kind.UNKNOWN if holds else Kind.TENSOR)
    if others == {"ndarray"}:
        anchor.evidence = Evidence.LIKELY
    return anchored(anchor, rank=None if others & _NUMBERS else MANY)._replace(doubtful=True)
