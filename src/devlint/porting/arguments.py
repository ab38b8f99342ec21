"""What the receiver and the argument of a `.cuda(...)` allow in its place."""

from __future__ import annotations

from typing import Literal

from devlint import ir
from devlint.flow.values import Value
from devlint.knowledge import names, operations, words
from devlint.project import usage
from devlint.project.symbols import Class, Function
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.repairs.safety import edits
from devlint.verdicts.tracing import Trace


def role(trace: Trace, site: Site) -> Literal["index", "device", ""]:
    """What a computed argument is. It matters, since `to` does nothing when it is given None."""
    if site.number is None:
        return "device"
    function, value = site.function, site.point.value(site.number)
    given = [value, *(trace.callers.given(value.path) if value.path else ())]
    if any(each.kind == "plain" and each.rank == 0 for each in given):
        return "index"
    if value.kind == "device":
        return "device" if _is_never_none(value) else ""
    if any(each.kind == "device" for each in given):
        return (
            "device"
            if all(each.kind == "device" and _is_never_none(each) for each in given[1:])
            else ""
        )
    is_named = any(names.is_gpu_index(function.spelling(n)) for n in function.subtree(site.number))
    return "index" if is_named or value.kind == "none" else ""


def _is_never_none(device: Value) -> bool:
    is_shown = (
        each.named or each.basis != "chosen" or (each.function and not each.depth)
        for each in device.roots
    )
    return not device.doubtful and (device.exact or all(is_shown))


def own_move(trace: Trace, site: Site) -> Literal["differs", "doubtful", ""]:
    """Whether the receiver may have a `cuda` or a `to` of its own, so that the two aren't alike."""
    point, name = site.point, site.point.call.method
    summary = point.frame.summary
    value = summary.value(point.call.callee, point.at)
    if type(value.data) is Class:
        classes = [value.data]
    elif value.kind in ("unknown", "module") and value.data is None:
        if value.kind == "unknown" and not edits.calling_method(trace, point, point.call.callee):
            return ""
        found = usage.classes_defining(trace.project, trace.module, name)
        if value.kind == "module":
            classes = [each for each in found if trace.profile(each).is_module]
        elif _is_used_as_model(site):
            classes = [*found]
        else:
            classes = [each for each in found if not trace.profile(each).is_module]
    else:
        return ""
    if any(each.method(name) and not each.method("to") for each in classes):
        return "differs"
    return "doubtful" if any(each.method(name) or each.method("to") for each in classes) else ""


def _is_used_as_model(site: Site) -> bool:
    """Whether what is moved is named as a model, moves in place, or is called."""
    function, at, receiver = site.function, site.point.at, site.point.call.callee
    user = function.consumer(at)
    held = {at, receiver, user.slot if isinstance(user, ir.Bind) else at}
    calls = (
        op for each in held for op in function.calls_by_operand.get(each, ()) if op.callee == each
    )
    is_run = any(op.method in ("", "forward") or op.method in operations.OF_MODULES for op in calls)
    is_named = names.is_model(function.spelling(receiver).rpartition(".")[2])
    return is_run or is_named or isinstance(user, ir.Discard)


def is_storage(site: Site) -> bool:
    """Whether it is a storage that is moved, whose `to` isn't that of a tensor."""
    spelled = site.function.spelling(site.point.call.callee)
    return names.split(spelled)[-1:] == ("storage",) or bool(mapping_of(site))


def mapping_of(site: Site) -> tuple[Function, int] | None:
    """Where its function is made, if `torch.load` calls that with a storage and not a tensor."""
    function = site.function
    for user in function.module.mentioning("load"):
        for op in user.calls(words("load")):
            given = dict(op.keywords).get("map_location", next(iter(op.arguments[1:]), None))
            is_named = user.path(given) == function.name != ""
            if given is not None and (is_named or user.op(given) == ir.Closure(function.index)):
                return user, given
    return None
