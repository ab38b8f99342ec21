"""How a CPU tensor that meets nothing gets to code that may want it on the device."""

from __future__ import annotations

from devlint import ir
from devlint.flow.summary import Calls
from devlint.flow.values import Origin, Value
from devlint.knowledge import factories
from devlint.project.symbols import Function
from devlint.verdicts.tracing.failures import ESCAPES, Escape, Use
from devlint.verdicts.tracing.frames import Point
from devlint.verdicts.tracing.trace import Trace, cached


@cached()
def of(trace: Trace, origin: Origin) -> list[Escape]:
    phase, found = trace.birth(origin).phase, list[Escape]()
    for use in trace.uses(origin, *ESCAPES) if phase == "model" and origin.name != "type" else ():
        if trace.is_here(use.point) and use.point.entry_phase == "model":
            found.append(Escape(use.point, origin, use.effect, "model"))
    if origin.role == "omitted" and _recurses(trace.birth(origin)):
        found.append(Escape(trace.birth(origin), origin, "returned", "helper"))
    returns = [r for r in trace.uses(origin, "returned") if r.point.function is origin.function]
    if not returns:
        return found
    # A plain function's buffer is as often an image or a table that is meant for the host.
    is_meant = phase == "model" or origin.function.code.returns.rpartition(".")[2] == "Tensor"
    copied = [use.other for use in fills(trace, origin)]
    if copied := [each for each in copied if is_meant or trace.callers.is_sent_to_gpu(each)]:
        found += [Escape(use.point, origin, "returned", "filled", copied) for use in returns]
    if phase == "other" and (beside := _to_follow(trace, origin, returns)) is not None:
        found += [Escape(use.point, origin, "returned", "helper", beside) for use in returns]
    return found


def _recurses(call: Point) -> bool:
    """Whether it is `convert(branch)` inside `def convert(tree, device="cpu")`."""
    summary = call.frame.summary
    callees = (e.callee.data for e in summary.events if isinstance(e, Calls) and e.at == call.at)
    is_used = call.at in call.function.users and "places" in summary.traits
    return is_used and call.function in callees


def fills(trace: Trace, origin: Origin) -> list[Use]:
    """Copying GPU values into a CPU buffer is legal, but leaves the result on the CPU."""
    return [each for each in trace.uses(origin, "filled") if not each.point.frame.is_called]


def _to_follow(trace: Trace, origin: Origin, returns: list[Use]) -> list[Value] | None:
    """The arguments that a helper's new result should follow, or none if it ignores a `device`."""
    birth = trace.birth(origin)
    if origin.source or origin.role == "omitted" or not isinstance(birth.op, ir.Call):
        return None
    if _ignores_device(origin.function):
        return []
    parts = (part for use in returns for part in use.operand.value.items)
    found = [p for p in parts if p.path and p.follows_device and origin.name in factories.SIZED]
    return found + _dtype_source(birth) * (origin.role != "host data") or None


def _ignores_device(function: Function) -> bool:
    slots = [~at for at, each in enumerate(function.code.parameters) if each.name == "device"]
    return bool(slots) and slots[0] not in function.users and not function.code.closures


def _dtype_source(creation: Point) -> list[Value]:
    """The argument `x` of `torch.zeros(4, dtype=x.dtype)`."""
    function, given = creation.function, creation.call.argument(None, "dtype")
    match function.op(function.sole_bindings.get(given or 0) or given):
        case ir.Attribute(holder, "dtype"):
            source = creation.value(holder)
            is_argument = source.is_tensor and source.follows_device
            return [source] * (is_argument and not source.has_basis("owner"))
    return []
