"""Whether a value may be on a GPU, going by its function's own code and by the callers."""

from __future__ import annotations

from devlint import ir
from devlint.flow.summary import Calls, Does, Event, OnCpu
from devlint.flow.values import UNSHOWN, Anchor, Value, leaves
from devlint.knowledge import names, operations
from devlint.project import roles
from devlint.project.symbols import Function
from devlint.verdicts.tracing import At, Place, Trace, cached
from devlint.verdicts.tracing.callers import Parameter

_ON_HOST = ("plain", "array")


def may_be_on_gpu(trace: Trace, value: Value, if_shown: bool = False, or_cpu: bool = False) -> bool:
    """With `if_shown`, the device of an unknown value doesn't count. With `or_cpu`, an argument
    counts wherever its callers have it."""
    roots = placed_roots(value)
    assumed = [root for root in roots if root.basis == "input" and not root.model_input]
    if any(trace.callers.has_moved(root) for root in roots if root not in assumed):
        return True
    if any(or_cpu if each.function else not if_shown for each in assumed):
        return True
    parameters = [(each.function, each.parameter) for each in assumed if each.function]
    if any(_is_on_kept_device(trace, each) for each in parameters):
        return True
    free = [each for each in parameters if not _is_given_cpu(trace, each)]
    # Beside an argument that is on the CPU, one that no caller gives is no sign of a GPU.
    given = (value for each in free for _, value in trace.callers.arguments(each))
    return bool(free) and (free == parameters or any(each.kind != "none" for each in given))


def placed_roots(value: Value) -> list[Anchor]:
    """The devices that it follows, if it is shown to be a tensor."""
    anchors = [each for each in value.anchors if value.kind != "unknown" or each.shown > UNSHOWN]
    return [root for anchor in anchors for root in anchor.roots if root.basis != "held"]


@cached()
def _is_on_kept_device(trace: Trace, parameter: Parameter) -> bool:
    """Whether its object keeps a device, and nothing shows that it arrives anywhere else."""
    method, summary = parameter[0], trace.solver.finished(parameter[0])
    constructor = method.owner and method.takes_self and method.owner.method("__init__")
    if not (constructor and summary) or "needs cpu" in summary.traits or summary.phase == "data":
        return False
    kept = [v for v in trace.solver.summary(constructor).stores.values() if v.kind == "device"]
    if not kept or not all(each.has_basis("chosen") for each in kept):
        return False
    if method.owner and any("cpu" in each.code.mentions for each in method.owner.methods):
        return False  # It works on both sides.
    given = [leaf for _, value in trace.callers.arguments(parameter) for leaf in leaves(value)]
    is_elsewhere = (each.on_cpu or each.cpu_origins or each.kind in _ON_HOST for each in given)
    return bool(given) and not any(is_elsewhere) and not expects_cpu(trace, parameter)


def _is_given_cpu(trace: Trace, start: Parameter) -> bool:
    """Whether no chain of callers gives it a value that may be elsewhere."""
    # What its own code says outranks what is only assumed about its callers' arguments.
    if_shown = expects_cpu(trace, start)
    on_cpu: dict[Parameter, bool] = trace.memo.setdefault((_is_given_cpu, if_shown), {})
    leads_to: dict[Parameter, Parameter | None] = {start: None}
    pending = [start]
    while pending:
        parameter: Parameter | None = pending.pop()
        further = None
        if parameter and parameter not in on_cpu:
            further = _depends_on(trace, parameter, if_shown)
        elif parameter and on_cpu[parameter]:
            continue
        if further is None:
            while parameter:
                on_cpu[parameter], parameter = False, leads_to[parameter]
            return False
        for each in further:
            if each not in leads_to:
                leads_to[each] = parameter
                pending.append(each)
    on_cpu.update(dict.fromkeys(leads_to, True))
    return True


def _depends_on(trace: Trace, parameter: Parameter, if_shown: bool) -> list[Parameter] | None:
    """The callers' parameters that have to be on the CPU as well, or None if it may not be."""
    function, further, is_called = parameter[0], [], False
    if parameter[1] == 0 and function.takes_self:
        return None
    if ends_in_numpy(trace, parameter):
        return []
    is_model_code = roles.phase(function.outermost, trace.solver.extensions) == "model"
    is_expected = is_model_code or (not if_shown and _expects_gpu(trace, parameter))
    # Where the callers in sight may be all there are, one of them has to show a device.
    is_public = is_declared(parameter) and not names.is_private(function.name)
    is_closed = not is_expected or not (is_public or is_model_code)
    for caller, given in trace.callers.arguments(parameter):
        is_called |= caller.function is not function and given.kind != "none"
        for value in leaves(given) if caller.phase != "data" else ():
            is_plain = value.kind in (*_ON_HOST, "none")
            if (is_plain or value.on_cpu or value.cpu_origins) and not value.may_be_placed:
                continue
            if not (value.anchors or is_closed):
                return None
            for root in (each for each in value.roots if each.basis != "held" or not is_closed):
                if root.basis != "input" or root.model_input or not root.function:
                    return None
                further.append((root.function, root.parameter))
    return further if is_called or not is_expected else None


def _expects_gpu(trace: Trace, parameter: Parameter) -> bool:
    """Whether anything but a caller suggests that the argument may be on a device."""
    inner, function = parameter[0], parameter[0].outermost
    # No search finds the callers of `__getitem__`, and it serves data.
    if function.name == "__getitem__" or expects_cpu(trace, parameter):
        return False
    if is_declared(parameter) or _is_followed(trace, parameter):
        return True
    is_aware = function.mentions(operations.DEVICE_AWARE)
    if function is not inner:  # A callback gets whatever its maker's code gives it.
        is_made_for_gpu = is_aware and not names.is_test(function.name)
        return is_made_for_gpu or inner.mentions(operations.DEVICE_AWARE)
    if function.owner is None:
        return is_aware or not names.is_private(function.name)
    is_loss = any(names.scores_outputs(each.name) for each in function.owner.ancestors)
    is_model = trace.profile(function.owner).is_module or function.name in names.RUNNING_METHODS
    return is_model or is_loss


@cached()
def expects_cpu(trace: Trace, parameter: Parameter) -> bool:
    """Whether it is sent to a device only here."""
    return _is_sent(trace, parameter, False) and not _is_followed(trace, parameter)


@cached(recursive=False)
def minds_device(trace: Trace, parameter: Parameter) -> bool:
    """Whether its function or some chain of callers asks for its device, or gives it one."""
    given = [value for _, value in trace.callers.arguments(parameter)]
    if _is_followed(trace, parameter) or any(each.has_basis("chosen") for each in given):
        return True
    roots = (root for each in given for root in each.roots)
    return any(minds_device(trace, (r.function, r.parameter)) for r in roots if r.function)


def _is_followed(trace: Trace, parameter: Parameter) -> bool:
    """Whether the code has `x.device`, `y.type_as(x)`, `x.cpu()` or the like."""
    function, summary = parameter[0], trace.solver.finished(parameter[0])
    for at, op in enumerate(function.code.ops) if summary else ():
        if summary and ir.member(op) in operations.FOLLOWING:
            is_cast = isinstance(op, ir.Call) and op.method == "type_as"
            subjects = op.arguments if isinstance(op, ir.Call) and is_cast else [ir.base(op) or 0]
            if any(is_from(parameter, summary.value(each, at)) for each in subjects):
                return True
    return False


@cached(recursive=False)
def _is_sent(trace: Trace, parameter: Parameter, is_callee: bool) -> bool:
    """Whether what is computed from it is moved to a chosen device, and so wasn't there."""
    function, summary = parameter[0], trace.solver.finished(parameter[0])
    for event in summary.events if summary else ():
        if isinstance(event, Does) and event.effect == "moved" and event.other:
            # A callee's `device` argument may be None, or where the value is already.
            own = (root.parameter for root in event.other.roots if root.function is function)
            is_told = is_callee and any(number >= function.takes_receiver for number in own)
            is_chosen = event.other.has_basis("chosen") and not is_told
            if is_chosen and is_from(parameter, event.operand.value):
                return True
        elif any(_is_sent(trace, each, True) for each in passed_on(parameter, event)):
            return True
    return False


@cached(recursive=False)
def ends_in_numpy(trace: Trace, parameter: Parameter) -> Place | bool:
    """Where a bare `.numpy()` or the like, outside model code, needs it on the CPU."""
    function, summary = parameter[0], trace.solver.finished(parameter[0])
    for event in summary.events if summary and summary.phase != "model" else ():
        if isinstance(event, OnCpu) or (isinstance(event, Does) and event.effect == "needs cpu"):
            register, value = event.operand
            is_bare = value.kind != "distribution" and not is_detached(function, register)
            is_shown = is_bare and is_from(parameter, value)
        else:
            is_shown = any(ends_in_numpy(trace, each) for each in passed_on(parameter, event))
        # A branch may be there for the CPU alone, or for another type.
        if is_shown and all(each.kind == "loop" for each in function.order.blocks(event.at)):
            return At(function, event.at)
    return False


def is_from(parameter: Parameter, value: Value) -> bool:
    roots = value.roots if value.follows_device else ()
    return any((root.function, root.parameter) == parameter for root in roots)


def passed_on(parameter: Parameter, event: Event) -> list[Parameter]:
    if not isinstance(event, Calls):
        return []
    given = enumerate(event.given or ())
    return [(event.callee.function, n) for n, each in given if each and is_from(parameter, each)]


def is_declared(parameter: Parameter) -> bool:
    """Whether it is annotated as a tensor."""
    function, number = parameter
    types = function.module.original_types(function.code.parameters[number])
    return any("tensor" in each for each in types)


def is_detached(function: Function, register: int | None) -> bool:
    """Whether the expression detaches its tensor, which shows that it comes from a model."""
    while register is not None and ir.member(op := function.op(register)) not in ("detach", "data"):
        register = ir.base(op)
    return register is not None
