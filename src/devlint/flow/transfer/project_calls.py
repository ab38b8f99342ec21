"""Calls to the project's own functions, which use the callee's summary."""

from __future__ import annotations

from devlint import ir
from devlint.flow import values
from devlint.flow.joins import join_all, mapping, sequence
from devlint.flow.substitution import Binding
from devlint.flow.summary import Call, Calls, Summary, Test
from devlint.flow.transfer import devices, meetings, placing, symbols, updates, weights
from devlint.flow.transfer.frame import Frame
from devlint.flow.values import ARRAY_LIKE, LIKELY, UNKNOWN, UNSHOWN, Anchor, Operand, Origin, Value
from devlint.knowledge import names
from devlint.project import choosers
from devlint.project.symbols import Function

_PLAIN_RESULTS = {"bool": values.NUMBER, "int": values.NUMBER, "str": values.PLAIN, "None": UNKNOWN}


def match(function: Function, call: Call, receiver: Value | None) -> list[Value | None]:
    """A call's arguments by parameter. One that it leaves out is None."""
    args, keywords = call.values, call.keywords
    if function.takes_receiver and (receiver or not function.takes_self):
        args = [receiver or UNKNOWN, *args]
    matched: list[Value | None] = []
    missing = UNKNOWN if call.starred or call.options else None
    parameters = function.code.parameters
    for name, kind, _, _ in parameters:
        if not kind and len(matched) < len(args):
            matched.append(args[len(matched)])
        elif kind == "*":
            rest = args[sum(not each.kind for each in parameters) :]
            matched.append(UNKNOWN if call.starred else sequence(rest))
        elif kind == "**":
            extra = {} if call.options else {key: given.value for key, given in keywords.items()}
            for each in parameters if extra else ():
                extra.pop(each.name, None)
            matched.append(UNKNOWN if call.options else mapping([*extra.values()], [*extra]))
        else:
            matched.append(keywords[name].value if name in keywords else missing)
    return matched


def operand_of(call: Call, value: Value) -> Operand:
    return next((each for each in call.operands if each.value is value), Operand(None, value))


def enter(frame: Frame, call: Call, function: Function, *held: Value) -> Value:
    """Call a function. `held` is a method's receiver, or the arguments that a closure captured."""
    if choosers.is_chooser(function):
        return devices.best(frame, call.get(0, function.code.parameters[0].name))
    is_closure = function.outermost is not function
    around = held if is_closure and function.outermost is not frame.function.outermost else ()
    summary = placing.summary_of(frame, function)
    if len(summary.parameters) < len(function.code.parameters):  # It is waiting for this one.
        return UNKNOWN
    if function.code.decorators and placing.is_wrapped_to_place(function):
        meetings.hand_over(frame, call)
        return UNKNOWN
    given = match(function, call, held[0] if held else None)
    for number, value in enumerate(given):
        if value is None:
            given[number] = _default(frame, summary, number)
        elif value.origins and value.kind == "device":
            origins = devices.placed_origins(frame, operand_of(call, value))
            given[number] = value._replace(origins=origins)
        elif value.ref and summary.parameters[number].evidence >= ARRAY_LIKE and not value.doubtful:
            value.observe(LIKELY)
    marked = [each and _with_own_tensors(frame, each) for each in given]
    event = Calls(frame.at, Value("function", items=around, data=function), call, marked)
    frame.events.append(event)
    binding = frame.objects.bind(function, given, around=around)
    if any(each and each.kind == "tensor" and each.cpu_origins for each in given):
        frame.traits.add("origin")  # It may meet an argument in the callee.
    if summary.traits:
        is_local = function.module is frame.module
        frame.traits.update(summary.traits if is_local else summary.traits - {"origin"})
    for number, destination in summary.moves.items():
        if (value := given[number]) and value.kind == "module":
            move_module(frame, operand_of(call, value), binding(destination))
    if summary.stores and frame.builds and given and frame.is_self(given[0] or UNKNOWN):
        _inherit(frame, summary, binding)
    if function.code.returns in _PLAIN_RESULTS and function.name != "forward":
        return _PLAIN_RESULTS[function.code.returns]
    return symbols.localized(frame, _result(frame, summary, binding, event))


def _with_own_tensors(frame: Frame, value: Value) -> Value:
    """An object is marked with its CPU attributes, so that it is followed into the callee."""
    is_own = value.kind == "object" and not frame.is_self(value)
    constructor = value.known_class.method("__init__") if is_own else None
    if not constructor or constructor.module is not frame.module:
        return value
    kept = frame.solver.summary(constructor).stores.values()
    marks = values.union((), [o for each in kept for o in each.origins if o.cause == "attribute"])
    return value._replace(marks=marks) if marks else value


def _result(frame: Frame, summary: Summary, binding: Binding, event: Calls) -> Value:
    guards = {device: binding.decide(tests) for device, tests in summary.chosen.items()}
    binding.ruled_out = {device for device, tests in guards.items() if tests is None}
    results = []
    for tests, value in summary.results:
        if len(summary.results) == 1 or not tests or binding.decide(tests) is not None:
            value = _feasible(frame, summary, binding, event, value) if summary.origins else value
            results.append(binding(value))
    value = join_all(results)
    for root in (root for leaf in values.leaves(value) for root in leaf.roots) if guards else ():
        if (open_tests := guards.get(root)) is not None:
            frame.choose(root, open_tests)
    if value.kind == "unknown" and value.anchors and not value.ref:  # Its uses will say more.
        ref = values.derive(value.anchors, max(value.evidence, UNSHOWN))
        value = value._replace(anchors=(ref,), ref=ref)
    return values.variable(value)


def _default(frame: Frame, summary: Summary, number: int) -> Value:
    """A parameter's default. For `device="cpu"`, the origin is the call that leaves it out."""
    value, name = summary.defaults[number], summary.function.code.parameters[number].name
    if value is None or not names.is_device(name):
        return value or UNKNOWN
    if any(origin.cause == "cuda" for origin in value.origins):
        value = value._replace(origins=(frame.origin("cuda", name, "omitted"),))
        return value._replace(origins=devices.placed_origins(frame, Operand(None, value)))
    if (value.on_cpu or value.kind == "none") and frame.makes_cpu_tensors:
        return value._replace(origins=(frame.origin("factory", name, "omitted"),), on_cpu=False)
    return value


def _feasible(
    frame: Frame, summary: Summary, binding: Binding, event: Calls, value: Value
) -> Value:
    """The result without the origins that these arguments rule out."""

    def keeps(origin: Origin) -> bool:
        guard = summary.origins.get(origin, ())
        tests = binding.decide(guard)
        if tests is None or origin.identity in summary.settled:
            return False
        if origin.is_creation and any(_needs_other_type(binding, test) for test in guard):
            return False
        if origin.is_creation and not frame.makes_cpu_tensors:
            return False
        frame.summary.origins[origin] = tests + frame.context.tests
        frame.summary.received.setdefault(origin, []).append(event)
        return True

    def change(leaf: Value) -> Value:
        return leaf._replace(origins=tuple(filter(keeps, leaf.origins))) if leaf.origins else leaf

    has_origins = any(leaf.origins for leaf in values.leaves(value))
    return values.map_leaves(value, change) if has_origins else value


def _needs_other_type(binding: Binding, test: Test) -> bool:
    """Whether the guard is like `if not torch.is_tensor(x)`, and this `x` may well be a tensor."""
    if test.relation != "type" or ("tensor" in test.operand) == test.holds:
        return False
    given = binding.lookup(test.subject)
    return bool(given and given.kind in ("unknown", "tensor") and given.evidence >= UNSHOWN)


def _inherit(frame: Frame, summary: Summary, binding: Binding) -> None:
    """Take over what a base's constructor or a helper stores."""
    for name in [name for name in frame.assigned if name in summary.stores]:
        stored = symbols.localized(frame, binding(summary.stores[name]))
        frame.remember(frame.assigned[name][0], stored)
    if frame.phase == "building":  # A module doesn't hold its arguments, so its class will do.
        return
    frame.inherited.update({name: binding(value) for name, value in summary.stores.items()})


def move_module(frame: Frame, module: Operand, to: Value) -> Value:
    """`Module.to` and its kin work in place."""
    register, value = module
    early = Value(origins=tuple(o for o in to.origins if o.cause == "early"))
    frame.settle([early] if to.on_cpu and value.has_basis("chosen") else [value, early])
    fixed = tuple([origin for origin in to.origins if not origin.is_cpu])
    if value.cpu_origins:
        frame.note("moved", value, to)
        for part in value.origins:
            frame.settle_origins(frame.parent_models.get(part, ()))
    if frame.phase == "building":
        weights.note(frame, to)
    moved = value._replace(anchors=to.anchors, origins=fixed, on_cpu=to.on_cpu)
    if frame.is_self(value):
        if to.on_cpu:
            frame.amend(no_gpu=True)
        # A module that goes to its stored device keeps that device true.
        frame.summary.settled.update(o.source for o in fixed if o.cause == "captured" and o.source)
        return moved
    note_move(frame, value, to)
    moved = moved._replace(ref=None, alias=None)
    frame.note("model moved", moved)
    is_variable = register is not None and register < 0 and frame.phase == "other"
    if to.on_cpu and is_variable and value.has_basis("chosen") and frame.makes_cpu_tensors:
        moved = moved._replace(origins=(frame.origin("layer", "", "sent back"),))
    updates.update(frame, register, moved)
    op = frame.function.op(register)
    if to.on_cpu and isinstance(op, (ir.Item, ir.Attribute)):
        whole = frame.registers[op.holder]
        if whole.kind == "module" and whole.has_basis("chosen"):  # Now it is split.
            updates.update(frame, op.holder, whole._replace(anchors=()))
    return moved


def note_move(frame: Frame, value: Value, to: Value) -> None:
    """If a parameter turns out to be a module, the caller sees it move."""
    # The device of an unknown value is most often the module's own.
    is_known = any(root.function or root.basis != "input" for root in to.roots)
    known = to.anchors if is_known else ()
    for anchor in (value.alias, *value.moved):
        if isinstance(anchor, Anchor) and not anchor.depth and anchor.function is frame.function:
            frame.summary.moves[anchor.parameter] = Value("tensor", known)
