"""Where a model whose code can't be read at its call needs its inputs."""

from __future__ import annotations

from devlint.flow.values import LIKELY, UNSEEN, Anchor, Layer, Tag, Value, derive, is_parallel
from devlint.project.symbols import Class, Function


def needs_inputs(model: Value, is_fed_cpu: bool) -> bool:
    """Whether a model whose code isn't known is taken to need its input on its own device.

    A module's own unseen parts may well take CPU tensors, but hardly those of a fixed GPU.
    """
    if model.kind in ("module", "unknown") and any(o.cause == "layer" for o in model.origins):
        return not is_parallel(model)
    if model.kind == "module" and model.cpu_origins:
        return True
    if model.data is Tag.TAKES_CPU and is_fed_cpu:
        return False
    is_placed = model.has_basis("chosen") or (model.kind == "module" and not is_fed_cpu)
    if type(model.data) is Layer:
        return model.data.name == "Sequential" and is_placed
    has_code = type(model.data) is Class and bool(model.data.method("forward"))
    return model.kind in ("module", "unknown") and is_placed and not has_code


def is_unmoved_part(callee: Function, receiver: Value, bound: Value) -> bool:
    """Whether it runs a module that only this call's arguments show to be on the CPU."""
    is_unmoved = bound.kind == "module" and bound.cpu_origins and not receiver.cpu_origins
    return bool(is_unmoved) and callee.name == "forward"


def place_of(model: Value, method: str, is_assumed: bool) -> Value | None:
    """Where unseen code of this model needs its inputs, or None if it takes them anywhere."""
    is_read = type(model.data) is Class and model.data.method(method or "forward")
    if model.kind not in ("module", "unknown") or is_read or model.on_cpu:
        return None
    if model.data is Tag.TAKES_CPU or is_parallel(model):
        return None
    if model.cpu_origins:
        return model if any(each.cause == "layer" for each in model.origins) else None
    anchors = model.anchors
    if not model.has_basis("chosen", "owner"):
        if not is_assumed or model.data:
            return None
        anchors = (Anchor("input"),)
        anchors[0].model_input = anchors[0].is_guessed = True
    return Value(anchors=(derive((*anchors, UNSEEN), LIKELY),))
