"""Facts about float64 tensors on a device that may be MPS, which has no such dtype."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.facts import Device, DoubleOnMps, Fact, Span
from devlint.flow.values import Anchor, Value
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.porting import bindings, choices, gates, sites
from devlint.flow.verdicts.scenes import Point
from devlint.knowledge import factories, operations, training, words
from devlint.project.symbols import Function

_NAMES = words("to double float64") | factories.FROM_DATA
_CASTS = words("to type double")
_HANDLING = words("typeerror exception baseexception")
_MAY_BE_MPS = ("mps", training.ANY_ACCELERATOR)


def on_mps(case: Case) -> Iterator[Fact]:
    functions = [each for each in case.module.mentioning(*_NAMES) if not _asks_for_mps(each)]
    for point in sites.points(case, functions):
        op = point.op
        if (
            isinstance(op, ir.Call)
            and (op.method in _CASTS or op.keywords)
            and (fact := _at(case, point))
        ):
            is_caught = point.function.order.caught(point.at) & _HANDLING
            if not (point.context.gpu or is_caught or gates.is_tested_for(point, "mps")):
                yield fact


def _asks_for_mps(function: Function) -> bool:
    """Whether it compares a device with MPS, other than to choose one dtype."""
    for at, op in enumerate(function.code.ops if function.code.names_accelerator else ()):
        parts = map(function.op, function.subtree(at)) if isinstance(op, ir.Compare) else ()
        user = function.op(function.user(at))
        is_for_dtype = (
            isinstance(user, ir.Choose)
            and function.spelling(user.results[0]).rpartition(".")[2] in factories.DTYPES
        )
        if ir.Device("mps") in parts and not is_for_dtype:
            return True
    return False


def _at(case: Case, point: Point) -> DoubleOnMps | None:
    op, keywords = point.call, dict(point.call.keywords)
    given = op.arguments if op.method in _CASTS else ()
    device = keywords.get(
        "device", next((n for n in given if point.value(n).kind == "device"), None)
    )
    dtype = keywords.get("dtype", next((n for n in given if n != device), None))
    result = point.scene.summary.values[point.at]
    if "" in keywords or not (
        result.kind == "tensor" or (result.kind in ("unknown", "module") and op.method in _CASTS)
    ):
        return None
    if dtype is None and op.method != "double":
        return None if device is None else _moved(case, point, device)
    if dtype is not None and (point.value(dtype).kind, point.value(dtype).dtype) != (
        "dtype",
        "double",
    ):
        return None
    if not may_be_mps(case, result if device is None else point.value(device)):
        return None
    spelled = _spelled(point, device) if device is not None else _of_receiver(point)
    return DoubleOnMps(case.span(point), False, case.operand_span(point, dtype), spelled, None)


def _moved(case: Case, point: Point, device: int) -> DoubleOnMps | None:
    op = point.call
    is_made = _library_name(point) in factories.FROM_DATA and len(op.arguments) == 1
    if op.method != "to" and not is_made:
        return None
    target, source = point.value(device), op.arguments[0] if is_made else op.callee
    # Callers are costly to ask, and most moves have both the tensor and the device from theirs.
    is_plain = not (
        is_made or point.value(source).dtype or isinstance(point.function.op(source), ir.Call)
    )
    is_named = any(map(_is_mps, target.roots))
    if not is_named and (is_plain or not any(map(_is_given, target.roots))):
        return None
    source, may_be_array = _unwrapped(point, source, is_made)
    value = point.scene.summary.value(source, point.at)
    is_open = (value.dtype == "double" if value.dtype else value.path) and may_be_mps(case, target)
    options = _doubles(case, point, source, may_be_array) if is_open else []
    if not any(options):
        return None
    spelled, cast = _spelled(point, device), _cast(case, point)
    return DoubleOnMps(case.span(point), True, None, spelled, cast, all(options))


def _cast(case: Case, point: Point) -> Span | None:
    """A call such as `.float()` on the result of a move."""
    user = point.function.user(point.at)
    op = point.function.op(user)
    is_cast = (
        isinstance(op, ir.Call) and op.callee == point.at and not (op.arguments or op.keywords)
    )
    is_narrow = is_cast and operations.CASTS.get(ir.member(op), "double") != "double"
    return case.span(Point(point.scene, user)) if user is not None and is_narrow else None


def _library_name(point: Point) -> str:
    return bindings.qualified(point.function, point.at).removeprefix("torch.")


def _unwrapped(point: Point, register: int, may_be_array: bool) -> tuple[int, bool]:
    """What `torch.from_numpy(...)` and the like are given, and whether an array will do there."""
    made = point.function.op(register)
    if isinstance(made, ir.Call) and len(made.arguments) == 1 and not made.keywords:
        if _library_name(Point(point.scene, register)) in (*factories.FROM_DATA, "from_numpy"):
            return _unwrapped(point, made.arguments[0], True)
    return register, may_be_array


def _doubles(case: Case, point: Point, register: int, may_be_array: bool) -> list[bool]:
    """Whether it is float64. For an argument, whether each caller's is."""
    value = point.scene.summary.value(register, point.at)
    if value.dtype:
        is_double = value.dtype == "double" and (may_be_array or value.kind != "array")
        return [is_double, not _may_be_replaced(point.function, register)] if is_double else []
    given = case.evidence.given(value.path) if value.path and case.uses("mps") else ()
    seen = (each for each in given if not each.path or each.path.depth)
    return [v.dtype == "double" and (may_be_array or v.kind == "tensor") for v in seen]


def _may_be_replaced(function: Function, register: int) -> bool:
    """Whether it is a parameter or an attribute that has other values than one assignment's."""
    path = function.path(register)
    is_parameter = any(each.name == path for each in function.code.parameters)
    writes = bindings.in_function(function, path) if is_parameter else ()
    is_conditional = any(any(function.order.blocks(each.at)) for each in writes)
    return is_conditional or ("." in path and len(bindings.of_path(function, path)) > 1)


def may_be_mps(case: Case, value: Value) -> bool:
    """Whether the code lets a device, or the one that a tensor is sent to, be MPS."""
    parameters = [choices.parameter_of(root) for root in value.roots if _is_given(root)]
    given = (v for each in parameters if case.uses("mps") for v in case.evidence.given(each))
    return any(map(_is_mps, value.roots)) or any(_is_mps(r) for each in given for r in each.roots)


def _is_given(anchor: Anchor) -> bool:
    return bool(anchor.function) and anchor.basis == "chosen"


def _is_mps(anchor: Anchor) -> bool:
    return anchor.named.partition(":")[0] in _MAY_BE_MPS


def _spelled(point: Point, register: int) -> Device | None:
    """An expression for the device that can be evaluated again."""
    code, op = choices.code_of(point.function, register), point.function.op(register)
    is_read = isinstance(op, ir.Attribute) and point.value(op.holder).is_tensor
    return Device(code, "", not (is_read or point.value(register).exact)) if code else None


def _of_receiver(point: Point) -> Device | None:
    name = point.function.path(point.call.callee)
    return Device(f"{name}.device") if name and point.value(point.call.callee).is_tensor else None
