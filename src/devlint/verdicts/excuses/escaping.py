"""A CPU tensor that meets nothing may be meant for the CPU."""

from __future__ import annotations

from devlint import ir
from devlint.flow.summary import Summary
from devlint.flow.values import Origin
from devlint.project import roles
from devlint.verdicts.grading import Shown, Strength, excuse
from devlint.verdicts.tracing import ESCAPES, Escape, Mismatch, Trace, cached


@excuse("moved-later", Strength.HABIT)
def moved_later(trace: Trace, escape: Escape) -> Shown:
    """The code moves the tensor to a device on some path."""
    return next((use.point for use in trace.uses(escape.origin, "moved")), None)


@excuse("used-on-cpu", Strength.HABIT)
def used_on_cpu(trace: Trace, escape: Escape) -> Shown:
    """The tensor also goes to NumPy, to a random draw, or among other CPU tensors."""
    beside = trace.uses(escape.origin, "beside") if escape.kind != "filled" else ()
    found = [use for use in beside if use.other.cpu_origins or use.other.on_cpu]
    return next((use.point for use in found + trace.uses(escape.origin, "needs cpu")), None)


@excuse("suits-cpu", Strength.HABIT)
def suits_cpu(trace: Trace, escape: Escape) -> Shown:
    """It is pinned, empty, a decoded file, a random order or the caller's own array."""
    made = trace.first(escape.origin)
    suited = ("pinned", "suits cpu", "empty")[: {"filled": 1, "helper": 2, "model": 3}[escape.kind]]
    return made.role in suited and made


@excuse("special-case", Strength.HABIT)
def special_case(trace: Trace, escape: Escape) -> Shown:
    """A function in another file makes it only on one branch."""
    made = trace.first(escape.origin)
    is_imported = escape.kind == "model" and escape.origin.source is not None
    return is_imported and bool(trace.birth(made).guards()) and made


@excuse("host-data", Strength.HABIT)
def host_data(trace: Trace, escape: Escape) -> Shown:
    """It wraps lengths, indices or records that start on the host, and goes into no layer."""
    made, point = trace.first(escape.origin), escape.point
    if escape.kind != "model" or made.role != "host data" or escape.effect == "combined":
        return None
    is_passed = escape.effect == "passed" and isinstance(point.op, ir.Call)
    callee = point.function.callee(point.call) if is_passed else ""
    is_layer = callee.count(".") == 1 and point.function.outermost.own_attributes([callee])
    return not is_layer and made


@excuse("kept-record", Strength.HABIT)
def kept_record(trace: Trace, escape: Escape) -> Shown:
    """It goes into a global or a container from outside, as logs and caches do."""
    return escape.effect == "put away"


@excuse("callers-use-it", Strength.HABIT)
def callers_use_it(trace: Trace, escape: Escape) -> Shown:
    """It is returned to the model's own code, which doesn't fail on it or only indexes with it."""
    root = escape.point.frame.root
    if escape.kind != "model" or escape.effect != "returned":
        return None
    if escape.point.frame is not root or not roles.is_entry(root.function, trace.solver.extensions):
        return True
    uses = trace.uses(escape.origin, "beside", *ESCAPES)
    taken = [use.point for use in uses if use.point.frame.root is not root]
    return all(isinstance(p.op, (ir.Item, ir.StoreItem)) for p in taken) and next(iter(taken), None)


@excuse("staging-buffer", Strength.HABIT)
def staging_buffer(trace: Trace, failure: Escape | Mismatch) -> Shown:
    """It is a buffer for work on the CPU, or what it meets is copied into such a buffer."""
    origin = failure.origin
    if isinstance(failure, Escape):
        return failure.kind == "filled" and _is_staging(trace, origin)
    is_own = origin.cause == "factory" and origin.function is failure.entry
    if not is_own or failure.point.entry_phase == "model" or trace.is_shown(failure):
        return None
    roots = {root for value in failure.other_values for root in value.roots}
    for buffer in _staging_buffers(trace, failure.point.frame.root.summary):
        copied = (root for use in trace.uses(buffer, "filled") for root in use.other.roots)
        if buffer == origin or not roots.isdisjoint(copied):
            return buffer
    return None


@cached()
def _staging_buffers(trace: Trace, summary: Summary) -> list[Origin]:
    return [each for each in summary.origins if _is_staging(trace, each)]


def _is_staging(trace: Trace, buffer: Origin) -> bool:
    beside = (use.other for use in trace.uses(buffer, "beside") if use.other.rank != 0)
    others = (origin for each in beside for origin in each.cpu_origins)
    return bool(trace.uses(buffer, "filled")) and any(not trace.uses(o, "filled") for o in others)
