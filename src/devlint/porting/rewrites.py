"""How each form of site is written for a given device."""

from __future__ import annotations

from devlint import ir
from devlint.facts import Device, Repair, Rewrite
from devlint.knowledge import porting
from devlint.porting import arguments
from devlint.project import bindings
from devlint.verdicts.cuda import tensor_types
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.repairs import spelling
from devlint.verdicts.tracing import Point, Trace

_SETTLING = frozenset({"device", "out", "pin_memory", "requires_grad", ""})


def for_device(trace: Trace, site: Site, device: Device) -> Repair:
    at = trace.span(site.point)
    if site.form in ("method", "following"):
        return _move(trace, site, device)
    if site.form == "constructor":
        return _constructor(trace, site, _as_legacy(device))
    if site.form == "cast":
        return (Rewrite(at, "cast", device, porting.TENSOR_TYPES[site.name]),)
    if site.form == "default type":
        return (Rewrite(at, "default", device),)
    if site.form == "omitted":
        return (Rewrite(at, "argument", device, site.name),)
    if not site.wants_text:
        return (Rewrite(at, "replace", device),)
    is_kind = site.gpu == "" and not (device.may_be_text or device.code.endswith((".device", ")")))
    return (Rewrite(at, "type" if is_kind else "text", device),)


def _move(trace: Trace, site: Site, device: Device) -> Repair:
    point, at = site.point, trace.span(site.point)
    if mapping := arguments.mapping_of(site):
        index = spelling.code_of(site.function, site.number or 0) if device.takes_index else ""
        whole = device._replace(code=f"{device.code}({index})" if index else device.code)
        return (Rewrite(trace.span(trace.point(*mapping)), "replace", whole),)
    if device.takes_index:
        return (Rewrite(at, "indexed move", device),)
    made = _creation(trace, point.to(point.call.callee), device)
    if made and all(name == "non_blocking" for name, _ in point.call.keywords):
        return (*made, Rewrite(at, "unmove", device))
    return (Rewrite(at, "move", device),)


def _constructor(trace: Trace, site: Site, device: Device) -> Repair:
    point, function = site.point, site.function
    form, user = tensor_types.construction(point), function.user(point.at)
    op = function.op(user)
    is_output = (
        isinstance(op, ir.Call) and dict(op.keywords) == {"out": point.at} and form == "sized"
    )
    if user is not None and is_output:
        if bindings.qualified(function, user).removeprefix("torch.") in porting.EXACT_FACTORIES:
            dtype = porting.TENSOR_TYPES[site.name]
            return (Rewrite(trace.span(point.to(user)), "creation", device, dtype),)
    return (Rewrite(trace.span(point), form, device, site.name),) if form else ()


def _creation(trace: Trace, point: Point, device: Device) -> Repair:
    """Has a new tensor made on the device at once, where that gives it the same values."""
    function, op = point.function, point.function.op(point.at)
    if not isinstance(op, ir.Call) or _SETTLING.intersection(dict(op.keywords)):
        return ()
    name = bindings.qualified(function, point.at)
    if name in porting.WRAPPERS and len(op.arguments) == 1:
        return _creation(trace, point.to(op.arguments[0]), device)
    if not name and op.method in porting.EXACT_METHODS:
        inner = point.to(op.callee)
        is_double = isinstance(function.op(op.callee), ir.Call) and _may_be_double(inner)
        return () if is_double else _creation(trace, inner, device)
    short, at = name.removeprefix("torch."), trace.span(point)
    if short == "Tensor" or short in porting.TENSOR_TYPES:
        form = tensor_types.construction(point)
        is_known = form == "sized" or (form == "filled" and short != "Tensor")
        is_alias = bindings.of_path(function, function.callee(op))
        made = Rewrite(at, form, _as_legacy(device), short) if form else None
        return (made,) if made and is_known and not is_alias else ()
    has_steps = short == "arange" and any(
        type(function.constants.get(n)) is float for n in op.arguments
    )
    is_exact = short in porting.EXACT_FACTORIES and name != short and not has_steps
    return (Rewrite(at, "creation", device),) if is_exact else ()


def _as_legacy(device: Device) -> Device:
    return device._replace(doubt=device.doubt or "a legacy constructor takes sizes as well as data")


def _may_be_double(point: Point) -> bool:
    """Such a tensor has to be cast before it goes to MPS."""
    is_wrapped = point.function.callee_name(point.call) in ("tensor", "as_tensor")
    is_listed = (
        is_wrapped
        and point.call.arguments
        and point.value(point.call.arguments[0]).kind == "sequence"
    )
    made = point.result
    return made.dtype == "double" or (is_wrapped and not is_listed and made.dtype is None)


def merged(trace: Trace, site: Site, device: Device, head: int | None) -> Repair:
    """For `x = x.cuda()` straight after the factory that makes `x`, or alone in an `if` there."""
    function, at, op = site.function, site.point.at, site.point.op
    if site.form not in ("method", "following") or not isinstance(op, ir.Call):
        return ()
    if device.takes_index or op.callee >= 0:
        return ()
    if function.code.ops[at + 1 : at + 2] != (ir.Bind(op.callee, at),):
        return ()
    start = function.first_operation(at)
    if head is not None:
        test = function.op(head)
        if not isinstance(test, ir.If) or (head + 1, test.otherwise, test.end) != (
            start,
            at + 2,
            at + 2,
        ):
            return ()
        start = min(head, *(n if n >= 0 else head for n in function.subtree(test.test)))
    before, blocks = function.op(start - 1), function.order.blocks
    if not isinstance(before, ir.Bind) or before.slot != op.callee:
        return ()
    if function.users.get(before.value) != [start - 1]:
        return ()
    if next(blocks(start - 1), None) is not next(blocks(start), None):
        return ()
    made = _creation(trace, site.point.to(before.value), device)
    return (*made, Rewrite(trace.span(site.point), "remove", device)) if made else ()
