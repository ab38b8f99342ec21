"""Gives a function's parameters their anchors, and what can be assumed about them."""

from __future__ import annotations

from devlint.flow import values
from devlint.flow.joins import join
from devlint.flow.transfer import guesses, hooks
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import GIVEN, MANY, Anchor, Data, Kind, Value, anchored, doubted
from devlint.ir.code import Parameter
from devlint.knowledge import ecosystem, factories, names, words
from devlint.project import constructions, roles
from devlint.project.symbols import Class

_NUMBERS = words("int float bool complex")
_SEQUENCES = words("list tuple sequence iterable iterator")
_MAPPINGS = words("dict mapping ordereddict")
_PLAIN = _NUMBERS | _SEQUENCES | _MAPPINGS | {"str", "size", "set"}
_TENSORS = frozenset(name.lower() for name in factories.LEGACY)
_MODULES = words("module sequential modulelist")
_WRAPPERS = words("none optional union")


def bind(frame: Frame) -> None:
    function, summary, extensions = frame.function, frame.summary, frame.solver.extensions
    is_entry = roles.is_entry(function, extensions)
    is_test = names.is_test(function.name) and "pytest" in frame.module.packages and not is_entry
    traits = roles.profile(function.owner, extensions).traits if function.owner else set()
    may_be_lightning = not traits.isdisjoint(("lightning", "unknown"))
    has_transfer = function.owner and function.owner.method(ecosystem.LIGHTNING_TRANSFER_HOOK)
    first = int(function.takes_receiver)
    relayed = {} if is_entry else hooks.tensors_given(frame)
    for number, parameter in enumerate(function.code.parameters):
        anchor = Anchor("held" if frame.phase in ("data", "building") or is_test else "input")
        anchor.function, anchor.parameter = function, number
        default = None if parameter.default is None else frame.registers[parameter.default]
        if number < first:
            value = _receiver(frame, anchor)
        elif is_entry and "trainer" in traits and number <= first + 1:
            anchor.model_input = anchor.moved_whole = True
            anchor.basis = "chosen" if number == first else "input"
            value = anchored(anchor, "module", MANY) if number == first else anchored(anchor)
        elif is_entry and parameter.name == ecosystem.LIGHTNING_ITERATOR:
            anchor.basis = "held"
            value = anchored(anchor)
        else:
            if is_entry:
                anchor.model_input = True
                if number == first and parameter.name not in names.NUMBERS and not parameter.kind:
                    anchor.evidence = values.LIKELY
                if function.name in ecosystem.LIGHTNING_BATCH_HOOKS:
                    is_batch = number == first or parameter.name == "batch"
                    anchor.moved_whole = is_batch and not has_transfer
                    anchor.is_batch = is_batch and may_be_lightning
            elif number in relayed:
                anchor.model_input, anchor.evidence = relayed[number], values.LIKELY
            value = _assumed(frame, parameter, anchor, default)
        anchor.declared = anchor.evidence
        summary.parameters.append(anchor)
        summary.defaults.append(default)
        frame.arguments.append(value)
        frame.at = -1
        frame.set(~number, value)


def _without_place(anchor: Anchor, kind: Kind, rank: int | None = None, data: Data = None) -> Value:
    return Value(kind, rank=rank, ref=anchor, alias=anchor, data=data)


def _receiver(frame: Frame, anchor: Anchor) -> Value:
    owner, anchor.basis = frame.function.owner, "held"
    if not (owner and frame.function.takes_self):
        return Value()
    frame.receiver = anchor
    if not roles.profile(owner, frame.solver.extensions).is_module:
        return _without_place(anchor, "object", data=owner)
    anchor.basis, anchor.evidence = "owner", values.CERTAIN
    return anchored(anchor, "module", MANY)._replace(data=owner)


def _assumed(frame: Frame, parameter: Parameter, anchor: Anchor, default: Value | None) -> Value:
    name, types = parameter.name, frame.module.original_types(parameter)
    is_optional = "none" in types or (default is not None and default.kind == "none")
    types -= _WRAPPERS
    if "device" in types or names.is_device(name) or name in frame.function.device_arguments:
        if names.is_on_host(name):
            return Value("device", on_cpu=True)
        anchor.basis = "chosen"
        value = anchored(anchor, "device", None)
    elif "dtype" in types or name.endswith("dtype"):
        # Without an annotation it may be a tensor type, such as `torch.cuda.FloatTensor`.
        return _without_place(anchor, "dtype" if "dtype" in types else "unknown")
    elif not types and default and _is_number(default):
        return _without_place(anchor, "plain", 0)
    elif "dataloader" in types or (names.is_loader(name) and guesses.moves_by_hand(frame)):
        return _without_place(anchor, "loader")
    elif not (types and types <= _PLAIN) and (known := _given_module(frame, anchor.parameter)):
        value = _without_place(anchor, "module", MANY, known)
    elif frame.phase == "building" and _is_declared_module(frame, anchor.parameter, types):
        value = _without_place(anchor, "module", MANY)
    elif name == "pl_module" and frame.function.name.startswith(ecosystem.RUNNING_HOOKS):
        anchor.basis = "chosen"  # Lightning has moved the module that a callback is given.
        return anchored(anchor, "module", MANY)
    else:
        if name in names.TENSORS and not types:
            anchor.evidence = values.LIKELY
        if names.is_on_host(name):
            anchor.basis = "held"
        value = anchored(anchor) if "*" in parameter.kind else _annotated(types, anchor)
        if default and default.cpu_origins:
            value = join(value, default)
    return doubted(value) if is_optional else value


def _given_module(frame: Frame, parameter: int) -> Class | None:
    """The class of the submodule that the file hands to a module's constructor."""
    if frame.phase != "building" or frame.function.name != "__init__":
        return None
    known = constructions.given_class(frame.function, parameter)
    return known if known and roles.profile(known, frame.solver.extensions).is_module else None


def _is_declared_module(frame: Frame, parameter: int, types: set[str]) -> bool:
    if len(types) != 1 or types <= _PLAIN | _TENSORS:
        return False
    known = frame.function.annotated_class(parameter)
    return roles.profile(known, frame.solver.extensions).is_module if known else types <= _MODULES


def _is_number(value: Value) -> bool:
    return value.kind == "plain" and value.rank == 0 and type(value.data) is not bool


def _annotated(types: set[str], anchor: Anchor) -> Value:
    others = types - _TENSORS
    if len(others) == len(types):
        if types and types <= _PLAIN and not types <= _SEQUENCES | _MAPPINGS:
            return _without_place(anchor, "plain", 0 if types <= _NUMBERS else None)
        if "ndarray" in types:
            return _without_place(anchor, "array", MANY)
        return anchored(anchor, rank=GIVEN)
    if not others:
        anchor.evidence = values.CERTAIN
        return anchored(anchor, "tensor", GIVEN)
    # A list of tensors and a choice of a list or a tensor look alike here, so both stay open.
    holds = others <= _SEQUENCES or (others & _MAPPINGS and others - _MAPPINGS <= {"str"})
    if holds or others == {"ndarray"}:
        anchor.evidence = values.LIKELY
    value = anchored(anchor, rank=None if others & _NUMBERS else GIVEN)
    return value if holds else doubted(value)
