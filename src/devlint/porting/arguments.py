"""What the receiver and the argument of a `.cuda(...)` allow in its place."""

from __future__ import annotations

from typing import Literal

from devlint import ir
from devlint.flow.values import Value
from devlint.knowledge import names, operations, words
from devlint.project import usage
from devlint.project.symbols import Class, Function
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.repairs import spelling
from devlint.verdicts.repairs.safety import edits
from devlint.verdicts.tracing import Trace


def role(trace: Trace, site: Site) -> Literal["index", "device", ""]:
    """Whether the `n` of `.cuda(n)` is an index or a device. `.to(None)` would do nothing."""
    if site.number is None:
        return "device"
    function, value = site.function, site.point.value(site.number)
    given = [value, *(trace.callers.given(value.path) if value.path else ())]
    if any(each.kind == "plain" and each.rank == 0 for each in given):
        return "index"
    if any(each.kind == "device" for each in given):
        deciding = [value] if value.kind == "device" else given[1:]
        return "device" if all(map(_is_always_device, deciding)) else ""
    is_named = any(names.is_gpu_index(function.spelling(n)) for n in function.subtree(site.number))
    return "index" if is_named or value.kind == "none" else ""


def _is_always_device(value: Value) -> bool:
    """Whether it is a device that can't be None."""
    roots = (each for each in value.roots if each.basis == "chosen" and not each.named)
    is_known = value.exact or all(each.function and not each.depth for each in roots)
    return value.kind == "device" and not value.doubtful and is_known


def own_move(trace: Trace, site: Site) -> Literal["differs", "doubtful", ""]:
    """Whether the receiver may have a `cuda` or a `to` of its own, so that the two aren't alike."""
    point, name, receiver = site.point, site.point.call.method, site.point.call.callee
    value = point.frame.summary.value(receiver, point.at)
    classes = [value.data] if type(value.data) is Class else []
    if value.data is None and value.kind in ("unknown", "module"):
        is_module = value.kind == "module"
        if is_module or edits.calling_method(trace, point, receiver):
            classes = [*usage.classes_defining(trace.project, trace.module, name)]
        if classes and (is_module or not _is_used_as_model(site)):
            classes = [each for each in classes if trace.profile(each).is_module == is_module]
    if any(each.method(name) and not each.method("to") for each in classes):
        return "differs"
    return "doubtful" if any(each.method(name) or each.method("to") for each in classes) else ""


def methods_called_on(function: Function, register: int) -> set[str]:
    """Their names. The empty one stands for calling the object itself."""
    calls = function.calls_by_operand.get(register, ())
    return {op.method for op in calls if op.callee == register}


def _is_used_as_model(site: Site) -> bool:
    """Whether what is moved is named as a model, moves in place, or is called."""
    function, at, receiver = site.function, site.point.at, site.point.call.callee
    user = function.consumer(at)
    held = {at, receiver, user.slot if isinstance(user, ir.Bind) else at}
    methods = (name for each in held for name in methods_called_on(function, each))
    is_run = any(name in ("", "forward") or name in operations.OF_MODULES for name in methods)
    is_named = names.is_model(function.spelling(receiver).rpartition(".")[2])
    return is_run or is_named or isinstance(user, ir.Discard)


def can_use_to(trace: Trace, site: Site) -> bool:
    """Whether `.to(device)`, or in `torch.load` a device alone, can replace a `.cuda(...)`."""
    function, op = site.function, site.point.call
    if len(op.arguments) > 1 or op.starred or "" in dict(op.keywords):
        return False
    if as_map_location(site):  # A device replaces the lambda, so that must do nothing else.
        is_whole = function.name == "<lambda>" and function.code.ops[-1] == ir.Return(site.point.at)
        has_index = site.gpu is not None or spelling.code_of(function, site.number or 0)
        return is_whole and bool(has_index)
    # The `to` of a storage isn't that of a tensor.
    is_storage = names.split(function.spelling(op.callee))[-1:] == ("storage",)
    return not is_storage and own_move(trace, site) != "differs"


def as_map_location(site: Site) -> tuple[Function, int] | None:
    """Where its function is passed, as in `torch.load(path, lambda storage, _: storage.cuda())`."""
    function = site.function
    for user in function.module.mentioning("load"):
        for op in user.calls(words("load")):
            given = dict(op.keywords).get("map_location", next(iter(op.arguments[1:]), None))
            is_named = user.path(given) == function.name != ""
            if given is not None and (is_named or user.op(given) == ir.Closure(function.index)):
                return user, given
    return None
