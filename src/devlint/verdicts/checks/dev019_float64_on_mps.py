"""A float64 tensor on a device that may be MPS, which has no such dtype."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from devlint import ir
from devlint.facts import Device, DoubleOnMps, DoubleWeight, LateCast, Span, Verdict
from devlint.flow.values import Anchor, Value
from devlint.knowledge import factories, operations, porting, training, words
from devlint.project import bindings, choosers, targets
from devlint.project.iteration import grouped
from devlint.project.symbols import Function
from devlint.verdicts.grading import Candidate, Shown, Strength, excuse, grade
from devlint.verdicts.repairs import spelling
from devlint.verdicts.tracing import At, Failure, Point, Trace, cached, guards

_NAMES = words("to double float64") | factories.FROM_DATA
_CASTS = words("to type double")
_REGISTERING = words("register_buffer Parameter")
_HANDLING = words("typeerror exception baseexception")
_MAY_BE_MPS = ("mps", training.ANY_ACCELERATOR)


def check(trace: Trace) -> Iterator[Verdict]:
    for point in trace.points(trace.module.mentioning(*_NAMES)):
        op = point.op
        may_cast = isinstance(op, ir.Call) and (op.method in _CASTS or op.keywords)
        if may_cast and (verdict := _at(trace, point)):
            if found := grade(
                trace, Candidate("DEV019", point, [Failure(point)], fails_on=("mps",))
            ):
                yield replace(verdict, rating=found.rating)
    weights = filter(_registers_double, trace.points(trace.module.mentioning(*_REGISTERING)))
    for first, *others in grouped((each.function, each) for each in weights).values():
        candidate = Candidate("DEV019", first, (), True, ("mps",))
        if _offers_mps(trace) and (found := grade(trace, candidate)):
            yield DoubleWeight(
                trace.span(first), found.rating, others=tuple(map(trace.span, others))
            )


def late_casts(trace: Trace) -> Iterator[LateCast]:
    """`x.to(device).float()` for data of unknown dtype. A port puts the cast first, to be sure."""
    for point in trace.points(trace.module.mentioning("float")):
        op = point.op
        if not (isinstance(op, ir.Call) and op.method == "to" and op.given):
            continue
        data, cast, device = point.value(op.callee), _cast(trace, point), point.value(op.given[0])
        is_new = data.kind in ("tensor", "unknown") and not data.has_basis("chosen", "owner")
        is_input = any(root.model_input for root in data.roots)
        if cast and is_new and not (data.dtype or is_input) and device.kind == "device":
            is_offered = may_be_mps(trace, device) or _is_programs_device(trace, device)
            if is_offered and not mps_handled(trace, point) and not _at(trace, point):
                yield LateCast(trace.span(point), cast=cast)


def _registers_double(point: Point) -> bool:
    op = point.op
    if not isinstance(op, ir.Call) or (name := point.function.callee_name(op)) not in _REGISTERING:
        return False
    given = op.argument(0, "data") if name == "Parameter" else op.argument(1, "tensor")
    value = None if given is None else point.value(given)
    return bool(value and value.kind == "tensor" and value.dtype == "double")


@excuse("mps-handled", Strength.HABIT, "DEV019")
def mps_handled(trace: Trace, point: Point) -> Shown:
    """It is behind a test for CUDA or MPS, or in a `try`, or its function compares with MPS."""
    function = point.function
    for test, holds in point.own_guards():
        match function.op(test):
            case ir.Compare("Eq", (_, kind)) if holds and function.op(kind) == ir.Device("mps"):
                return None
    for at, op in enumerate(function.code.ops):
        parts = map(function.op, function.subtree(at)) if isinstance(op, ir.Compare) else ()
        user = function.consumer(at)  # It may only choose one dtype.
        chosen = function.spelling(user.results[0]) if isinstance(user, ir.Choose) else ""
        if ir.Device("mps") in parts and chosen.rpartition(".")[2] not in factories.DTYPES:
            return At(function, at)
    is_caught = bool(function.order.caught(point.at) & _HANDLING)
    return bool(point.context.gpu) or is_caught or guards.is_tested_for(point, "mps")


def _at(trace: Trace, point: Point) -> DoubleOnMps | None:
    op, keywords = point.call, dict(point.call.keywords)
    given = op.arguments if op.method in _CASTS else ()
    devices = (each for each in given if point.value(each).kind == "device")
    device = keywords.get("device", next(devices, None))
    dtype = keywords.get("dtype", next((n for n in given if n != device), None))
    result = point.result
    is_cast = result.kind in ("unknown", "module") and op.method in _CASTS
    if "" in keywords or not (result.kind == "tensor" or is_cast):
        return None
    if dtype is None and op.method != "double":
        return None if device is None else _moved(trace, point, device)
    asked = None if dtype is None else point.value(dtype)
    if asked and (asked.kind, asked.dtype) != ("dtype", "double"):
        return None
    place = result if device is None else point.value(device)
    is_running = device is not None or trace.callers.is_sent_to_gpu(place)
    if not (may_be_mps(trace, place) or (is_running and _is_programs_device(trace, place))):
        return None
    spelled = _spelled(point, device) if device is not None else _of_receiver(point)
    argument = trace.operand_span(point, dtype)
    return DoubleOnMps(trace.span(point), is_moved=False, device=spelled, dtype=argument)


def _moved(trace: Trace, point: Point, device: int) -> DoubleOnMps | None:
    op = point.call
    is_made = _library_name(point) in factories.FROM_DATA and len(op.arguments) == 1
    if op.method != "to" and not is_made:
        return None
    target, source = point.value(device), op.arguments[0] if is_made else op.callee
    # Callers are costly to ask, and most moves have both the tensor and the device from theirs.
    is_new = is_made or point.value(source).dtype or isinstance(point.function.op(source), ir.Call)
    cast = _cast(trace, point)
    # Where the result is cast at once nothing wants float64, so a model's device counts.
    is_any = bool(cast and target.roots) and all(map(_is_of_model, target.roots))
    is_given = is_new and target.may_be_placed
    if not (is_any or is_given or any(map(_is_mps, target.roots))):
        return None
    source, may_be_array = _unwrapped(point, source, is_made)
    value = point.frame.summary.value(source, point.at)
    may_be_double = value.dtype == "double" if value.dtype else value.path
    is_open = may_be_double and (is_any or may_be_mps(trace, target))
    if may_be_double and not is_open and (value.dtype or may_be_array):
        is_open = _is_programs_device(trace, target)
    options = _doubles(trace, point, source, may_be_array) if is_open else []
    if not any(options):
        return None
    at, spelled = trace.span(point), _spelled(point, device)
    return DoubleOnMps(at, is_moved=True, device=spelled, later_cast=cast, is_always=all(options))


def _cast(trace: Trace, point: Point) -> Span | None:
    """A call such as `.float()` on the result of a move, or on elements of that."""
    function, moved = point.function, point.at
    while isinstance(op := function.consumer(moved), ir.Item) and op.holder == moved:
        moved = function.users[moved][0]
    user = function.user(moved)
    is_cast = isinstance(op, ir.Call) and op.callee == moved and not op.given
    is_narrow = is_cast and operations.CASTS.get(ir.member(op), "double") != "double"
    return trace.span(point.to(user)) if user is not None and is_narrow else None


def _library_name(point: Point) -> str:
    return bindings.qualified(point.function, point.at).removeprefix("torch.")


def _unwrapped(point: Point, register: int, may_be_array: bool) -> tuple[int, bool]:
    """What `torch.from_numpy(...)` and the like are given, and whether an array will do there."""
    made = point.function.op(register)
    if isinstance(made, ir.Call) and len(made.arguments) == 1 and not made.keywords:
        if _library_name(point.to(register)) in (*factories.FROM_DATA, "from_numpy"):
            return _unwrapped(point, made.arguments[0], True)
    return register, may_be_array


def _doubles(trace: Trace, point: Point, register: int, may_be_array: bool) -> list[bool]:
    """Whether it is float64. For an argument, whether each caller's is."""
    value = point.frame.summary.value(register, point.at)
    if value.dtype:
        is_double = value.dtype == "double" and (may_be_array or value.kind != "array")
        return [is_double, not _may_be_replaced(point.function, register)] if is_double else []
    given = trace.callers.given(value.path) if value.path and trace.project_uses("mps") else ()
    seen = (each for each in given if not each.path or each.path.depth)
    return [v.dtype == "double" and (may_be_array or v.kind == "tensor") for v in seen]


def _may_be_replaced(function: Function, register: int) -> bool:
    """Whether it is a parameter or an attribute that has other values than one assignment's."""
    path = function.path(register)
    is_parameter = any(each.name == path for each in function.code.parameters)
    writes = bindings.in_function(function, path) if is_parameter else ()
    is_conditional = any(any(function.order.blocks(each.at)) for each in writes)
    return is_conditional or ("." in path and len(bindings.of_path(function, path)) > 1)


def may_be_mps(trace: Trace, value: Value) -> bool:
    """Whether the code lets a device, or the one that a tensor is sent to, be MPS."""
    parameters = [root.given for root in value.roots if _is_given(root)]
    given = (v for p in parameters if trace.project_uses("mps") for v in trace.callers.given(p))
    return any(map(_is_mps, value.roots)) or any(_is_mps(r) for each in given for r in each.roots)


def _is_programs_device(trace: Trace, value: Value) -> bool:
    """Whether it is that of a model, a batch or a setting, in a program that may run on MPS."""
    if not value.follows_device or value.origins or any(each.named for each in value.roots):
        return False
    return value.may_be_placed and _offers_mps(trace)


@cached()
def _offers_mps(trace: Trace) -> bool:
    """A library that merely knows of MPS may well keep some of its parts from it."""
    project, module = trace.project, trace.module
    if "mps" in trace.targets:
        return True
    if project.is_library(module):
        return any(map(choosers.chooser_in, project.holding(module, [f"def+{porting.GETTERS[0]}"])))
    return trace.project_uses("mps") and targets.is_chosen_for(project, module, "mps")


def _is_given(anchor: Anchor) -> bool:
    return bool(anchor.function) and anchor.basis == "chosen"


def _is_of_model(anchor: Anchor) -> bool:
    return anchor.model_input or anchor.basis == "owner"


def _is_mps(anchor: Anchor) -> bool:
    return anchor.named.partition(":")[0] in _MAY_BE_MPS


def _spelled(point: Point, register: int) -> Device | None:
    """An expression for the device that can be evaluated again."""
    code, op = spelling.code_of(point.function, register), point.function.op(register)
    is_read = isinstance(op, ir.Attribute) and point.value(op.holder).is_tensor
    return Device(code, "", not (is_read or point.value(register).exact)) if code else None


def _of_receiver(point: Point) -> Device | None:
    name = point.function.path(point.call.callee)
    return Device(f"{name}.device") if name and point.value(point.call.callee).is_tensor else None
