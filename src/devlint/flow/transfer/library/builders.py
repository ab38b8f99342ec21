"""Takes what a builder or a registry gives for a model, going by how the code treats it."""

from __future__ import annotations

from devlint import ir
from devlint.flow import values
from devlint.flow.summary import Call, Calls
from devlint.flow.transfer import placing
from devlint.flow.transfer.frame import Frame
from devlint.flow.transfer.library.building import built
from devlint.flow.values import MODULE, Value
from devlint.knowledge import ecosystem, libraries, names, training
from devlint.project import bindings, training_code


def inferred(frame: Frame, call: Call, result: Value) -> Value:
    """What a builder or a registry gives starts on the CPU, if the code treats it as a model."""
    function, op = frame.function, frame.call
    if result.kind == "module" and _is_built_anew(frame, result):
        return built(frame, result, result.origins[0].name)  # Moving one leaves the others.
    is_blank = result.kind == "unknown" and not (result.anchors or result.origins or result.marks)
    is_open = is_blank and not result.on_cpu and result.data in (None, values.Tag.FOREIGN)
    if frame.phase != "other" or not is_open:
        return result
    paths = training_code.targets_of(function, frame.at)
    is_used = any(training_code.is_used_as_model(function, each) for each in paths)
    if not (is_used or any(names.is_model(each.rpartition(".")[2]) for each in paths)):
        return result
    given = [leaf for each in call.everything for leaf in (each, *each.items)]
    is_told = any(names.is_device(key) or names.means_gpu(key) for key in call.keywords)
    if is_told or any(
        v.kind in ("device", "flag") or v.has_basis("chosen", "owner") for v in given
    ):
        return result
    parts = (each for each in call.operands if not each.value.cpu_origins)
    if any(
        v.kind == "module" or training_code.is_model(function, function.path(r)) for r, v in parts
    ):
        return result  # It wraps a model that may have been moved.
    if not _builds_on_cpu(frame, op, is_used):
        return result
    return built(frame, MODULE._replace(data=result.data), libraries.ANY)


def _is_built_anew(frame: Frame, model: Value) -> bool:
    """Whether the builder that was just called has looked its class up, or was called before."""
    if not model.origins or any(each.role or each.cause != "layer" for each in model.origins):
        return False
    for made in (each.identity for each in model.origins):
        calls = {event.at for event in frame.summary.received.get(made, ())}
        if frame.at not in calls or not (made.name == libraries.ANY or min(calls) < frame.at):
            return False
    return True


def _builds_on_cpu(frame: Frame, op: ir.Call, is_used: bool) -> bool:
    """A looked-up class, a builder of the project's that moves nothing, or a library's builder."""
    event = frame.events[-1] if frame.events else None
    if isinstance(event, Calls) and event.at == frame.at and event.given is not None:
        traits = placing.summary_of(frame, event.callee.function).traits
        return "looks up" in traits and traits.isdisjoint(("places", "placed weights"))
    name = bindings.qualified(frame.function, frame.at)
    package = name.partition(".")[0] if name else ""
    is_library = package and package not in training.PLACING_PACKAGES | ecosystem.ARRAY_PACKAGES
    return is_looked_up(frame, op) or bool(is_library and is_used)


def is_looked_up(frame: Frame, op: ir.Call) -> bool:
    """`MODELS[name](...)`, `REGISTRY.get(name)(...)`, `MODELS.build(cfg)`, hydra's call, or
    a class that branches have picked."""
    function, callee = frame.function, frame.registers[op.callee]
    if callee.kind == "library":
        return f"{callee.text}.{op.method}".rstrip(".") in training.INSTANTIATING
    bound = function.bound.get(op.callee) or [op.callee]
    is_found = len(bound) > 1 or isinstance(function.op(bound[0]), (ir.Item, ir.Call))
    is_found = op.method == "build" if op.method else is_found
    return is_found and not callee.has_basis("chosen", "owner") and callee.kind != "module"
