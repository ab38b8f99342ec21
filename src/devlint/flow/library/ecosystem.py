"""Distributions, Pyro, NumPy and its kin, and frameworks that place things themselves."""

from __future__ import annotations

from devlint.flow import meetings
from devlint.flow.facts import Cause, Operand
from devlint.flow.frame import Call, Frame, Phase
from devlint.flow.functions import Function
from devlint.flow.library import layers, moves
from devlint.flow.values import (
    ARRAY,
    MANY,
    NUMBER,
    UNKNOWN,
    Kind,
    Value,
    mapping,
)
from devlint.knowledge import ecosystem


def function(frame: Frame, call: Call, qualified: str) -> Value | None:
    package, name = qualified.partition(".")[0], qualified.rpartition(".")[2]
    if package in ecosystem.ARRAY_PACKAGES:
        return _array_function(frame, call, package, name)
    if package == "math":
        return NUMBER
    if qualified in ("tqdm.tqdm", "tqdm.auto.tqdm", "tqdm.notebook.tqdm", "itertools.cycle"):
        return call.value(0, "iterable")
    if qualified in ("copy.deepcopy", "copy.copy", "typing.cast"):
        return call.value(-1)
    if qualified in ("collections.OrderedDict", "collections.defaultdict"):
        return call.value(0) if call.value(0).kind is Kind.MAPPING else mapping([])
    if qualified in ("einops.rearrange", "einops.repeat", "einops.reduce"):
        given = call.value(0)
        return UNKNOWN if given.is_container else given.placed_like(given.kind)
    if layers.is_metric(qualified):
        return layers.metric(frame, call, name)
    if qualified.startswith(ecosystem.DISTRIBUTION_PACKAGES) and name == "kl_divergence":
        return meetings.meet(frame, call.node, lenient=call.operands).placed_like(rank=None)
    if qualified == "pyro.param" and call.value(1, "init_tensor").kind is Kind.TENSOR:
        return call.value(1, "init_tensor")
    if qualified in ecosystem.PLATES:
        return _plate(frame, call)
    if qualified.startswith(ecosystem.AUTOGUIDE_PACKAGES) and name.startswith("Auto"):
        return _autoguide(frame, call, name)
    if qualified.startswith(ecosystem.DISTRIBUTION_PACKAGES) and name[:1].isupper():
        return _distribution(frame, call, name)
    if qualified == "pyro.sample" and call.value(1, "fn").kind is Kind.DISTRIBUTION:
        return (
            call.value(None, "obs")
            if "obs" in call.keywords
            else call.value(1, "fn").placed_like(rank=None)
        )
    if name == "from_pretrained" and ("Model" in qualified or "For" in qualified):
        is_dispatched = "device_map" in call.keywords or call.double_starred
        return UNKNOWN if is_dispatched else Value(Kind.MODULE, rank=MANY)
    return None


def _array_function(frame: Frame, call: Call, package: str, name: str) -> Value:
    if name not in ecosystem.NOT_CONVERTING:
        for operand in meetings.flatten(frame, call.positional):
            meetings.require_cpu(frame, call.node, operand, f"`{package}`")
    if package != "numpy":
        return UNKNOWN
    if name in ecosystem.ARRAY_MAKERS:
        return ARRAY
    is_elementwise = call.value(0).kind is Kind.ARRAY and name in ecosystem.ARRAY_ELEMENTWISE
    return call.value(0) if is_elementwise else ARRAY._replace(rank=None)


def placed_by_framework(frame: Frame, call: Call, receiver: Value) -> Value:
    """A method that returns its arguments, or something new, on the right device."""
    for operand in meetings.flatten(frame, call.operands):
        if operand.value.kind is not Kind.TENSOR:
            meetings.settle(operand.value.origins)
    return Value(anchors=receiver.anchors) if receiver.kind is Kind.MODULE else UNKNOWN


def _plate(frame: Frame, call: Call) -> Value:
    if not call.get(1, "size") or call.get(3, "subsample") or call.double_starred:
        return UNKNOWN
    if device := call.get(None, "device"):
        mark = frame.origin(Cause.PLACED_PLATE, call.node)
        frame.analysis.placed_plates.append(mark)
        return moves.placement(frame, device).placed_like(rank=1)._replace(marks=(mark,))
    if frame.default_device or "use_cuda" in call.keywords:
        return UNKNOWN
    return Value(Kind.TENSOR, origins=(frame.origin(Cause.PLATE, call.node),), rank=1, dtype="int")


def _autoguide(frame: Frame, call: Call, name: str) -> Value:
    model = call.value(0, "model").data
    if not isinstance(model, Function) or "create_plates" in call.keywords or call.double_starred:
        return UNKNOWN
    frame.analysis.summary(model)
    origin = frame.origin(Cause.AUTOGUIDE, call.node, name)
    origin.detail = [
        plate for plate in frame.analysis.placed_plates if plate.site.frame.root.function is model
    ]
    return Value(marks=(origin,))


def _distribution(frame: Frame, call: Call, name: str) -> Value:
    operands = [o for o in call.operands if o.value.kind is not Kind.SEQUENCE]
    met = meetings.meet(frame, call.node, lenient=operands)
    is_constant = met.kind is Kind.PLAIN
    return met.placed_like(Kind.DISTRIBUTION, met.rank)._replace(data=name if is_constant else None)


def distribution_method(frame: Frame, call: Call, receiver: Operand, name: str) -> Value:
    value = receiver.value
    if name in ("log_prob", "cdf", "icdf"):
        return meetings.meet(frame, call.node, lenient=[receiver, *call.operands]).placed_like(
            rank=None
        )
    if name in ("to_event", "expand", "expand_by", "mask"):
        return value
    if name not in ("sample", "rsample"):
        return UNKNOWN
    for origin in value.cpu_origins:
        origin.needs_cpu = True  # A seed gives other numbers on a GPU.
    shape = call.value(0, "sample_shape")
    rank = MANY if call.operands and not (shape.exact and not shape.items) else value.rank
    if value.data and not (frame.default_device or frame.without_gpu or frame.phase is Phase.DATA):
        # Its parameters are Python numbers, so it draws on the CPU.
        return Value(
            Kind.TENSOR, origins=(frame.origin(Cause.FACTORY, call.node, name),), rank=rank
        )
    return value.placed_like(rank=rank)
