"""A call that refuses the device that it is given."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from devlint import ir
from devlint.facts import Device, DeviceArgument, Repair, Rewrite, Verdict
from devlint.flow.values import Value
from devlint.knowledge import factories, refusals
from devlint.project import bindings, usage
from devlint.verdicts import grading
from devlint.verdicts.grading import ONLY_CUDA, Candidate, Shown, Strength, excuse
from devlint.verdicts.tracing import At, Failure, Point, Trace, guards

_CONSTRUCTORS = {f"torch.{name}" for name in factories.LEGACY}
_NAMES = {*factories.LEGACY, "get_device", *(n.rpartition(".")[2] for n in refusals.NEEDING_INDEX)}


@dataclass(eq=False)
class Construction(Failure):
    """`torch.LongTensor([1], device=x.device)`."""

    device: Value


class NegativeIndex(Failure):
    """`y.to(x.get_device())`, as that is -1 on the CPU."""


class MissingIndex(Failure):
    """`torch.cuda.set_device("cuda")`."""


def check(trace: Trace) -> Iterator[Verdict]:
    for point in trace.points(trace.module.mentioning(*_NAMES)):
        if isinstance(op := point.op, ir.Call):
            name = bindings.qualified(point.function, point.at)
            if name in _CONSTRUCTORS:
                yield from _constructor(trace, point)
            elif name in refusals.NEEDING_INDEX:
                yield from _selection(trace, point)
            elif op.method == "get_device" and not op.given:
                yield from _index(trace, point)


def _constructor(trace: Trace, point: Point) -> Iterator[Verdict]:
    register = point.call.argument(None, "device")
    if register is None or point.context.no_gpu:
        return
    device = point.value(register)
    if device.kind != "none" and (device.anchors or not device.on_cpu):
        if found := grading.grade(trace, Candidate("DEV023", point, [Construction(point, device)])):
            move = Rewrite(trace.span(point), "made first", Device(""))
            repair = (move,) * (len(point.call.keywords) == 1)
            yield DeviceArgument(*grading.fields(trace, found, repair), form="constructor")


@excuse("default-tensor-type", Strength.HABIT)
def default_tensor_type(trace: Trace, failure: Construction) -> Shown:
    """The project sets the default tensor type, and `torch.Tensor` takes that type's device."""
    point, setter = failure.point, factories.DEFAULT_TYPE_SETTER
    if bindings.qualified(point.function, point.at) != "torch.Tensor":
        return None
    modules = (trace.module, *trace.project.holding(trace.module, [setter]))
    setters = (function for each in modules for function in each.mentioning(setter))
    return next(
        (At(f) for f in setters if f.code.names_accelerator or "cuda" in f.code.mentions), None
    )


@excuse("device-may-be-cpu", Strength.WEAK_HABIT)
def device_may_be_cpu(trace: Trace, failure: Construction) -> Shown:
    """The device is unknown, or is an argument for which no call is seen to pass a GPU."""
    device = failure.device
    given = trace.callers.given(device.path) if device.path else [device]
    return not any(map(trace.callers.is_sent_to_gpu, given))


def _selection(trace: Trace, point: Point) -> Iterator[Verdict]:
    register = point.call.argument(0, "device")
    device = Value() if register is None else point.value(register)
    if device.kind == "device" and {root.named for root in device.roots} == {"cuda"}:
        candidate = Candidate("DEV023", point, [MissingIndex(point)], fails_on=ONLY_CUDA)
        if found := grading.grade(trace, candidate):
            doubt = Device("", "another GPU may be meant")
            is_statement = point.at not in point.function.users
            repair = (Rewrite(trace.span(point), "remove", doubt),) * is_statement
            yield DeviceArgument(*grading.fields(trace, found, repair), form="selection")


def _index(trace: Trace, point: Point) -> Iterator[Verdict]:
    function, tensor = point.function, point.value(point.call.callee)
    if (
        not tensor.is_tensor
        or tensor.kind == "module"
        or (tensor.origins and not tensor.cpu_origins)
    ):
        return
    uses = function.users.get(point.at, [])
    if isinstance(bind := function.consumer(point.at), ir.Bind):
        if function.sole_bindings.get(bind.slot) != point.at:
            return
        register, uses = bind.slot, function.users[bind.slot][1:]
        is_shared = function.shares(function.path(register))
    else:
        register, is_shared = point.at, False
    failures = [NegativeIndex(p) for p in map(point.to, uses) if _takes_device(p, register)]
    if not failures:
        return
    if tensor.kind != "tensor" and usage.defines_method(trace.project, trace.module, "get_device"):
        return
    if found := grading.grade(trace, Candidate("DEV023", point, failures, fails_on=("cpu",))):
        repair: Repair = ()
        if len(failures) == len(uses) and not is_shared:
            doubt = Device("", "the rest of the code may need a GPU too")
            repair = (Rewrite(trace.span(point), "device attribute", doubt),)
        yield DeviceArgument(*grading.fields(trace, found, repair), form="index")


def _takes_device(point: Point, register: int) -> bool:
    """Whether it is `y.to(index)`, `torch.device(index)` or `torch.zeros(4, device=index)`."""
    if not isinstance(op := point.op, ir.Call):
        return False
    name = bindings.qualified(point.function, point.at)
    if op.method == "to" or name == "torch.device":
        return op.argument(0, "device") == register
    is_factory = name.removeprefix("torch.") in factories.ALL | factories.LIKE
    return is_factory and op.argument(None, "device") == register


@excuse("index-tested", Strength.HABIT)
def index_tested(trace: Trace, failure: NegativeIndex | MissingIndex) -> Shown:
    """A test of the device's index comes first, or one for a GPU where only the CPU would fail."""
    point, function = failure.point, failure.point.function
    for test, _ in point.own_guards():
        parts = map(function.op, function.sources(test))
        if any(ir.member(op) in ("index", "get_device") for op in parts):
            return point.to(test) if test >= 0 else point
    return isinstance(failure, NegativeIndex) and bool(guards.of(trace, point))
