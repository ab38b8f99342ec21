"""Calls to the project's own functions.

A call whose arguments carry nothing of note uses the callee's memoised summary. Any other is
interpreted with its real arguments, within a budget that keeps the total work linear.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import libcst as cst

from devlint.flow import assignments, meetings, parameters, symbols
from devlint.flow.facts import Operand
from devlint.flow.frame import Call, Closure, Frame, Phase
from devlint.flow.functions import Function
from devlint.flow.library import moves
from devlint.flow.values import (
    NUMBER,
    PLAIN,
    UNKNOWN,
    Anchor,
    Basis,
    Evidence,
    Kind,
    Value,
    anchored,
    derive,
    leaves,
    map_leaves,
    union,
    variable,
)

if TYPE_CHECKING:
    from devlint.flow.analysis import Summary

_MAX_DEPTH = 10
_CALLS_PER_ROOT = 60
PLAIN_RESULTS = {"bool": NUMBER, "int": NUMBER, "str": PLAIN, "None": UNKNOWN}


def enter(frame: Frame, call: Call, function: Function, receiver: Value | None = None) -> Value:
    analysis, definition = frame.analysis, function.definition
    names = definition.parameters
    if function.takes_self and receiver is None and call.positional:
        receiver, call = call.positional[0].value, call.with_positional(call.positional[1:])
    if function.takes_self or "classmethod" in definition.decorators:
        names = names[1:]
    given = parameters.match(names, call)
    is_local = function.module is analysis.facts.module
    if is_local:
        for name in names:
            value = given[name].value if name in given else UNKNOWN
            if name in given or call.starred or call.double_starred:
                known = analysis.facts.arguments.setdefault((function.key, name), [])
                known.append(Value(on_cpu=True) if frame.phase is Phase.DATA else value)
    for name, (node, value) in given.items():
        if value.kind is Kind.MODULE and value.anchors and _may_return_to_cpu(function, name):
            assignments.update(frame, node, value._replace(anchors=(), origins=()))
    omits_device = not (call.starred or call.double_starred) and any(
        parameters.is_device_name(name) and name not in given for name in definition.optional
    )
    sends_to_gpu = is_local and _any_chosen(call) and analysis.matters(function)
    if omits_device or sends_to_gpu or _carries_origins(call):
        if _may_follow(frame, function):
            return _follow(frame, call, function, receiver)
        meetings.hand_over(frame, call.node, call.operands)
    on_device = any(leaf.follows_device for o in call.operands for leaf in leaves(o.value))
    is_placed = receiver is not None and receiver.follows_device
    summary = analysis.summary_if_useful(function, on_device or is_placed)
    if function in analysis.running and _may_follow(frame, function):
        return _follow(frame, call, function, receiver)  # Its summary is waiting for this one.
    if summary is None:
        return PLAIN_RESULTS.get(definition.returns, UNKNOWN)
    if (summary.leaks or (summary.needs_cpu_input and on_device)) and _may_follow(frame, function):
        return _follow(frame, call, function, receiver)
    return _instantiate(summary, function, given, receiver, is_local)


def read_property(frame: Frame, node: cst.Attribute, function: Function, holder: Value) -> Value:
    if function.definition.returns in PLAIN_RESULTS:
        return PLAIN_RESULTS[function.definition.returns]
    summary = frame.analysis.summary_if_useful(function, holder.follows_device)
    if summary is None:
        return UNKNOWN
    is_local = function.module is frame.analysis.facts.module
    value = _instantiate(summary, function, {}, holder, is_local)
    return symbols.imported(frame, node, value)


def enter_closure(frame: Frame, call: Call, closure: Closure) -> Value | None:
    active: Frame | None = frame
    while active:
        if active.closure is closure:
            return None
        active = active.caller.frame if active.caller else None
    if not _spend(frame):
        return None
    return frame.analysis.run_closure(closure, frame.site(call.node), call).result


def worth_running(frame: Frame, call: Call, forward: Function) -> bool:
    """Whether a submodule's code could show more than that its output follows its input."""
    return _carries_origins(call) or frame.analysis.leads_somewhere(forward)


def try_only_model(frame: Frame, call: Call, callee: Value) -> None:
    """Take a moved model of unknown class to be the one model that this file defines.

    That is a guess, so it serves only to see moved arguments reach operations that need the CPU.
    """
    if not any(a.basis is Basis.CHOSEN for a in callee.anchors) or not _any_chosen(call):
        return
    models = [known for known in frame.module.classes if known.is_module]
    forward = models[0].method("forward") if len(models) == 1 and frame.is_checked else None
    if forward is None or _carries_origins(call) or not frame.analysis.matters(forward):
        return
    names, optional = forward.definition.parameters[1:], forward.definition.optional
    given = parameters.match(names, call)
    if len(given) == len(call.operands) and all(n in given or n in optional for n in names):
        enter(frame, call, forward, callee._replace(kind=Kind.MODULE, data=models[0], ref=None))


def _may_return_to_cpu(function: Function, parameter: str) -> bool:
    return re.search(rf"\b{parameter}{moves.TO_CPU}", function.text) is not None


def _carries_origins(call: Call) -> bool:
    return any(
        leaf.origins or leaf.marks or leaf.kind is Kind.LOADER or isinstance(leaf.data, Closure)
        for operand in call.operands
        for leaf in leaves(operand.value)
    )


def _any_chosen(call: Call) -> bool:
    return any(
        anchor.basis is Basis.CHOSEN
        for operand in call.operands
        for leaf in leaves(operand.value)
        if leaf.kind is not Kind.DEVICE
        for anchor in leaf.anchors
    )


def _may_follow(frame: Frame, function: Function) -> bool:
    active: Frame | None = frame
    while active:
        if active.function is function:
            return False
        active = active.caller.frame if active.caller else None
    return _spend(frame)


def _spend(frame: Frame) -> bool:
    """Each call in a root function gets its own budget for the calls beneath it."""
    root = frame.root
    root.calls_followed = 0 if frame is root else root.calls_followed + 1
    return frame.depth < _MAX_DEPTH and root.calls_followed < _CALLS_PER_ROOT


def _follow(frame: Frame, call: Call, function: Function, receiver: Value | None) -> Value:
    callee = frame.analysis.run(function, frame.site(call.node), call, receiver)
    for origin in {origin: None for leaf in leaves(callee.result) for origin in leaf.origins}:
        if origin.site.frame.root is frame.root and origin.site.frame.depth > frame.depth:
            origin.returns.append(frame.site(call.node))
    return symbols.imported(frame, call.node, callee.result)


def _instantiate(
    summary: Summary,
    function: Function,
    given: dict[str, Operand],
    receiver: Value | None,
    is_local: bool,
) -> Value:
    """The summary's result, in terms of one call's arguments."""
    direct = {
        anchor: given[name].value for name, anchor in summary.parameters.items() if name in given
    }
    for anchor, value in direct.items():
        if anchor.shown >= Evidence.ARRAY_LIKE and not value.doubtful:
            value.observe(Evidence.LIKELY)

    def sources(anchor: Anchor) -> list[Value]:
        names = [name for key, name in anchor.parameters if key == function.key]
        found = [leaf for name in names if name in given for leaf in leaves(given[name].value)]
        if anchor.basis is Basis.OWNER and receiver is not None:
            found.append(receiver)
        elif anchor.basis is not Basis.OWNER and not names:
            found.append(Value(anchors=(anchor if is_local else Anchor(anchor.basis),)))
        return found

    def change(leaf: Value) -> Value:
        if leaf.ref in direct and leaf.ref is not None and not leaf.origins:
            return direct[leaf.ref]
        if not leaf.anchors:
            return leaf
        proven = [anchor for anchor in leaf.anchors if anchor.shown > Evidence.NONE]
        found = [value for anchor in proven or leaf.anchors for value in sources(anchor)]
        anchors: tuple[Anchor, ...] = ()
        for value in found:
            anchors = union(anchors, value.anchors if value.follows_device else ())
        on_cpu = leaf.on_cpu or (not anchors and any(value.on_cpu for value in found))
        if anchors and leaf.kind is Kind.UNKNOWN:
            made = anchored(derive(anchors, max(leaf.evidence, Evidence.NONE)))
            return leaf._replace(anchors=made.anchors, ref=made.ref, on_cpu=on_cpu)
        return leaf._replace(anchors=anchors, ref=None, on_cpu=on_cpu)

    return map_leaves(variable(summary.result), change)
