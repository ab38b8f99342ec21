"""Calls to the project's own functions, which use the callee's summary."""

from __future__ import annotations

from devlint.flow.substitution import Binding
from devlint.flow.summary import Call, Calls, Summary
from devlint.flow.transfer import attributes, devices, symbols, updates
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import (
    ARRAY_LIKE,
    LIKELY,
    NUMBER,
    PLAIN,
    UNKNOWN,
    UNSHOWN,
    Operand,
    Origin,
    Value,
    derive,
    join_all,
    leaves,
    map_leaves,
    mapping,
    sequence,
    variable,
)
from devlint.knowledge import names
from devlint.project.symbols import Function

_PLAIN_RESULTS = {"bool": NUMBER, "int": NUMBER, "str": PLAIN, "None": UNKNOWN}


def match(function: Function, call: Call, receiver: Value | None) -> list[Operand | None]:
    """A call's arguments by parameter. One that it leaves out is None."""
    parameters, operands = function.code.parameters, call.positional
    if function.takes_receiver and (receiver or not function.takes_self):
        operands.insert(0, Operand(None, receiver or UNKNOWN))
    matched: list[Operand | None] = []
    keywords, is_open, taken = dict(call.keywords), call.starred or call.options, 0
    for parameter in parameters:
        found: Operand | None
        if not parameter.kind and taken < len(operands):
            found, taken = operands[taken], taken + 1
        elif parameter.kind == "*":
            rest = [operand.value for operand in operands[taken:]]
            found = Operand(None, UNKNOWN if call.starred else sequence(rest))
        elif parameter.kind == "**":
            rest = [operand.value for operand in keywords.values()]
            found = Operand(None, UNKNOWN if call.options else mapping(rest, [*keywords]))
        else:
            found = keywords.pop(parameter.name, Operand(None, UNKNOWN) if is_open else None)
        matched.append(found)
    return matched


def enter(frame: Frame, call: Call, function: Function, receiver: Value | None = None) -> Value:
    is_closure = function.outermost is not function
    summary = (
        frame.solver.closure(frame, function) if is_closure else frame.solver.summary(function)
    )
    matched = match(function, call, receiver)
    if len(summary.parameters) < len(matched):  # Its summary is waiting for this one.
        return UNKNOWN
    given = [_argument(frame, summary, number, each) for number, each in enumerate(matched)]
    event = Calls(frame.at, Value("function", data=function), call, given)
    frame.events.append(event)
    binding = attributes.reader(frame).bind(function, [*given])
    if summary.traits:
        is_local = function.module is frame.module
        frame.traits.update(summary.traits if is_local else summary.traits - {"origin"})
    for number, destination in summary.moves.items():
        if (operand := matched[number]) and operand.value.kind == "module":
            move_module(frame, operand, binding(destination))
    if summary.stores and frame.builds and given and frame.is_self(given[0]):
        _inherit(frame, summary, binding)
    if function.code.returns in _PLAIN_RESULTS and function.name != "forward":
        return _PLAIN_RESULTS[function.code.returns]
    results = [
        value for tests, value in summary.results if not tests or binding.decide(tests) is not None
    ]
    value = join_all([binding(_feasible(frame, summary, binding, event, each)) for each in results])
    if value.kind == "unknown" and value.anchors and not value.ref:  # Its uses will say more.
        ref = derive(value.anchors, max(value.evidence, UNSHOWN))
        value = value._replace(anchors=(ref,), ref=ref)
    return symbols.adopted(frame, variable(value))


def _argument(frame: Frame, summary: Summary, number: int, operand: Operand | None) -> Value:
    if operand is None:
        value, name = summary.defaults[number], summary.function.code.parameters[number].name
        if value is None or not names.is_device(name):
            return value or UNKNOWN
        # A device that the caller leaves out is the caller's doing.
        if any(origin.cause == "cuda" for origin in value.origins):
            value = value._replace(origins=(frame.origin("cuda", name, "omitted"),))
            return value._replace(origins=devices.placed_origins(frame, Operand(None, value)))
        if (value.on_cpu or value.kind == "none") and frame.makes_cpu_tensors:
            return value._replace(origins=(frame.origin("factory", name, "omitted"),), on_cpu=False)
        return value
    value = operand.value
    if value.ref and not value.doubtful and summary.parameters[number].evidence >= ARRAY_LIKE:
        value.observe(LIKELY)
    if value.origins and value.kind == "device":
        return value._replace(origins=devices.placed_origins(frame, operand))
    return value


def _feasible(
    frame: Frame, summary: Summary, binding: Binding, event: Calls, value: Value
) -> Value:
    """The result without the origins that these arguments rule out."""

    def keeps(origin: Origin) -> bool:
        tests = binding.decide(summary.origins.get(origin, ()))
        if tests is None or origin in summary.settled:
            return False
        if origin.cause in ("factory", "layer") and not frame.makes_cpu_tensors:
            return False
        frame.summary.origins[origin] = tests + frame.context.tests
        frame.summary.received.setdefault(origin, []).append(event)
        return True

    def change(leaf: Value) -> Value:
        return leaf._replace(origins=tuple(filter(keeps, leaf.origins))) if leaf.origins else leaf

    return map_leaves(value, change) if any(leaf.origins for leaf in leaves(value)) else value


def _inherit(frame: Frame, summary: Summary, binding: Binding) -> None:
    """Take over what a base's constructor or a helper stores."""
    prefix = frame.function.code.parameters[0].name
    for name, value in summary.stores.items():
        value = frame.inherited[name] = (
            binding(value) if value.anchors or value.items or value.alias else value
        )
        if name in frame.assigned and (slot := frame.slot_of.get(f"{prefix}.{name}")):
            frame.remember(slot, symbols.adopted(frame, value))


def move_module(frame: Frame, module: Operand, to: Value) -> Value:
    """`Module.to` and its kin work in place."""
    register, value = module
    frame.settle([value, Value(origins=tuple(o for o in to.origins if o.cause == "early"))])
    fixed = tuple([origin for origin in to.origins if not origin.is_cpu])
    moved = value._replace(anchors=to.anchors, origins=fixed, on_cpu=to.on_cpu)
    if frame.is_self(value):
        if to.on_cpu:
            frame.enter(frame.context._replace(parent=frame.context, guard=None, no_gpu=True))
        return moved
    note_move(frame, value, to)
    moved = moved._replace(ref=None, alias=None)
    frame.note("model moved", moved)
    updates.update(frame, register, moved)
    return moved


def note_move(frame: Frame, value: Value, to: Value) -> None:
    """If a parameter turns out to be a module, the caller sees it move."""
    for anchor in (value.alias, *value.moved):
        if getattr(anchor, "depth", 1) == 0 and anchor and anchor.function is frame.function:
            frame.summary.moves[anchor.parameter] = Value("tensor", to.anchors)  # type: ignore[union-attr]
