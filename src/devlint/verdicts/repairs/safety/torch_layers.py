"""The layers of `torch.nn` that a function, or its class, builds and then only runs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from devlint import ir
from devlint.flow.summary import Summary
from devlint.knowledge import layers, operations, safety
from devlint.project.symbols import Class, Function, Module
from devlint.verdicts.repairs.safety import refutations
from devlint.verdicts.tracing import Trace


class TorchLayer(NamedTuple):
    weight: str | None  # The path to a tensor that it always has, such as `[0].weight`.
    takes_tensors: bool  # It refuses any other input.
    gives_tuple: bool = False
    has_state: bool = False  # It takes a hidden state after its input.
    is_loss: bool = False
    takes_pair: bool = False  # As its state.


PARAMETER = TorchLayer("", False)


def library_name(summary: Summary, at: int) -> str:
    """The qualified name that a call goes to, if that is outside the project."""
    op = summary.function.op(at)
    if isinstance(op, ir.Call) and (callee := summary.value(op.callee, at)).kind == "library":
        return f"{callee.data}.{op.method}" if op.method else str(callee.data)
    return ""


def built(summary: Summary, register: int) -> TorchLayer | None:
    """The layer that an expression such as `nn.Linear(4, 2).to(device)` gives."""
    op = summary.function.op(register)
    if isinstance(op, ir.Call) and op.method in operations.CHAINING and op.method != "apply":
        layer = built(summary, op.callee)
        return None if layer is PARAMETER else layer
    home, _, name = library_name(summary, register).rpartition(".")
    if home != "torch.nn" or not name[:1].isupper() or name in safety.OPEN_LAYERS:
        return None
    if name in layers.REGISTERED_TENSORS:
        return PARAMETER
    if name == "Sequential" and isinstance(op, ir.Call):
        parts = [each for part in op.arguments if (each := built(summary, part))]
        if not parts or len(parts) < len(op.arguments) or any(each.gives_tuple for each in parts):
            return None
        weights = (f"[{n}]{each.weight}" for n, each in enumerate(parts) if each.weight)
        return TorchLayer(next(weights, None), parts[0].takes_tensors)
    weight = f".{layers.DEVICE_WITNESS[name]}" if name in layers.DEVICE_WITNESS else None
    takes_tensors = name in layers.LOSSES or name in layers.STATEFUL - layers.RECURRENT
    kinds = (layers.RETURNS_TUPLE, safety.WITH_STATE, layers.LOSSES, safety.WITH_PAIR)
    return TorchLayer(weight, takes_tensors, *(name in each for each in kinds))


def named(trace: Trace, summary: Summary, path: str) -> TorchLayer | None:
    """The layer in a variable, or in an attribute of `self`."""
    function, name = summary.function, path.rpartition(".")[2]
    if function.owner and path.count(".") == 1 and function.own_attributes([path]):
        found = _in_attribute(trace, function.owner, name) if function.takes_self else None
    else:
        found = _in_variable(summary, name) if name == path else None
    is_changed = found and (trace.project_uses("hooks") or trace.project_uses("layer surgery"))
    return None if is_changed else found


def called(trace: Trace, summary: Summary, op: ir.Call) -> TorchLayer | None:
    """The layer that `layer(x)` or `self.layer(x)` runs."""
    function = summary.function
    return named(trace, summary, function.callee(op)) if function.path(op.callee) else None


def _in_variable(summary: Summary, name: str) -> TorchLayer | None:
    function = summary.function
    register = function.sole_bindings.get(~function.code.slots.index(name))
    layer = None if register is None else built(summary, register)
    return layer if layer and refutations.is_only_run(function, register or 0) else None


def stays(trace: Trace, function: Function, name: str) -> bool:
    """Whether nothing moves the layer in a variable, or changes which GPU `"cuda"` is."""
    paths = (path.split(".") for path, _ in function.code.changes)
    is_changed = any(first == name or rest[-1:] == ["data"] for first, *rest in paths)
    is_changed = is_changed or "load_state_dict" in function.code.mentions  # It may assign.
    return not (is_changed or trace.project_uses("selecting"))


def _in_attribute(trace: Trace, owner: Class, name: str) -> TorchLayer | None:
    def compute() -> TorchLayer | None:
        found = {
            built(trace.solver.summary(writer), op.value) if writer.name == "__init__" else None
            for writer in trace.profile(owner).writers(name)
            for _, op in writer.ops(ir.Store)
            if op.name == name
        }
        layer = found.pop() if len(found) == 1 else None
        return None if layer and may_be_reworked(trace, owner, name, layer is PARAMETER) else layer

    return owner.module.files.remember(owner.memo, ("torch layer", name), compute)


def may_be_reworked(trace: Trace, owner: Class, name: str, is_parameter: bool = False) -> bool:
    """Whether a file that can name the class may replace the attribute, or change what is in it."""
    find = partial(_reworked, name=name, is_parameter=is_parameter)
    found = refutations.in_users(trace, owner, (name, is_parameter), find)
    return any(None in each or owner in each for each in found)


def _reworked(module: Module, name: str, is_parameter: bool) -> set[Class | None]:
    """The classes in whose instances that may happen. None stands for any."""
    found: set[Class | None] = {None} if module.mentioning(*safety.REFLECTION) else set()
    for part in layers.INTERNALS:  # As in `layer.forward = ...`.
        stores = module.assigned.get(part, ())
        found.update(None for n, path in stores if None in _holders(module.function(n), path))
    for index, path in module.assigned.get(name, ()):
        function = module.function(index)  # A class's own stores are what `_in_attribute` reads.
        found |= {*_holders(function, path)} - ({function.owner} - {None})
    for known in module.classes():
        mixins = (each for base in known.bases if known.bases[1:] for each in base.ancestors)
        if any(name in (*each.code.methods, *each.code.variables) for each in (known, *mixins)):
            found.update(known.ancestors)
    for function in () if is_parameter else module.mentioning(name):
        for at, op in function.ops(ir.Attribute):
            if op.name == name and not refutations.is_only_run(function, at):
                found.update(_holders(function, function.path(at)))
    return found


def _holders(function: Function, path: str) -> Sequence[Class | None]:
    """The classes of `self` in `self.head`. What `model.head` belongs to is unknown."""
    is_own = path.count(".") == 1 and function.own_attributes([path])
    return function.owner.ancestors if function.owner and is_own else [None]
