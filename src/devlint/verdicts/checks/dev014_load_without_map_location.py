"""`torch.load` or a download without `map_location`, whose result is weights."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from devlint import facts, ir
from devlint.facts import Device, Repair, Rewrite, Verdict
from devlint.flow.values import Anchor, Origin
from devlint.knowledge import ecosystem, libraries, names, words
from devlint.project import roles
from devlint.project.symbols import Function
from devlint.verdicts.grading import Candidate, Shown, Strength, excuse, fields, grade
from devlint.verdicts.tracing import At, Point, Trace, Use

_DOUBT = "what takes the result may expect the saved device"


def check(trace: Trace) -> Iterator[Verdict]:
    for origin, *_ in trace.by_operation("load"):
        load, uses = trace.birth(origin), _as_weights(trace, origin)
        path = origin.register is not None and load.value(origin.register).path
        calls = [*islice(_leaving_none(trace, load, path), 3)] if uses and path else []
        if not uses or (path and not calls):
            continue
        if found := grade(trace, Candidate("DEV014", origin, (), True, ("cpu", "mps"))):
            places = [("left at None", trace.span(call)) for call in calls]
            places += [(use.effect, trace.span(use.point)) for use in uses]
            yield facts.UnmappedLoad(*fields(trace, found, _map(trace, origin)), uses=tuple(places))


def _leaving_none(trace: Trace, load: Point, path: Anchor) -> Iterator[At]:
    """The calls outside tests from which None reaches the parameter, directly or through others."""
    pending, seen = [(path, load.context.tests)], {path}
    for parameter, tests in pending:
        function = parameter.function
        for caller, event in trace.callers.calls(function) if function else ():
            value, context = (event.given or ())[parameter.parameter], caller.context(event.at)
            if not (function and value) or context.gpu or roles.is_test_code(caller.function):
                continue
            still_open = trace.callers.bind(caller, function, event.given or ()).decide(tests)
            if still_open is not None and value.kind == "none":
                yield At(caller.function, event.at)
            if still_open is not None and (own := value.path) and not (own.depth or own in seen):
                seen.add(own)
                pending.append((own, still_open + context.tests))


def _map(trace: Trace, origin: Origin) -> Repair:
    if origin.register is None:
        return (Rewrite(trace.span(origin), "argument", Device('"cpu"', _DOUBT), "map_location"),)
    name, at = origin.function.path(origin.register), trace.operand_span(origin, origin.register)
    return (Rewrite(at, "replace", Device(f'{name} or "cpu"', _DOUBT)),) if at and name else ()


def _as_weights(trace: Trace, origin: Origin) -> list[Use]:
    """The uses that show it to be weights. Cached data is most often saved from the CPU."""
    load, function = trace.birth(origin), origin.function
    parts = [each for path in load.call.arguments[:1] for each in function.subtree(path)]
    texts = [*map(function.path, parts), *map(function.constants.get, parts)]
    texts += [ir.member(function.op(each)) for each in parts]
    is_named = any(type(each) is str and names.is_weights(each) for each in texts)
    moved = (use for use in trace.uses(origin, "moved") if use.other and use.other.may_be_placed)
    uses = trace.uses(origin, "loaded") + [u for u in moved if is_named or _moves_model(u.point)]
    return uses or (trace.uses(origin, "returned", "stored") if is_named else [])


def _moves_model(move: Point) -> bool:
    """Whether what is moved, or what the result is assigned to, is named like a model."""
    following = move.function.code.ops[move.at + 1 : move.at + 2]
    registers = [ir.base(move.op), *(op.slot for op in following if isinstance(op, ir.Bind))]
    return any(names.is_model(move.function.path(each)) for each in registers)


@excuse("guarded-load", Strength.PROOF, "DEV014")
def guarded_load(trace: Trace, origin: Origin) -> Shown:
    """A test for the GPU comes first, or a `try` handles the error."""
    is_caught = "runtimeerror" in origin.function.order.caught(origin.at)
    return is_caught or bool(trace.birth(origin).context.gpu)


@excuse("xla-checkpoint", Strength.HINT, "DEV014")
def xla_checkpoint(trace: Trace, origin: Origin) -> Shown:
    """The file imports `torch_xla`, whose checkpoints hold CPU tensors."""
    return bool(trace.module.packages & ecosystem.SAVING_CPU_DATA)


@excuse("published-for-cpu", Strength.HABIT, "DEV014")
def published_for_cpu(trace: Trace, origin: Origin) -> Shown:
    """It is a download from a site such as PyTorch's own, or the file doesn't show from where."""
    if origin.name == "torch.load":
        return None
    constants = (each for f in trace.module.functions() for each in f.constants.values())
    urls = [each for each in constants if type(each) is str and "://" in each and " " not in each]
    if any(host in url for url in urls for host in libraries.CPU_WEIGHT_HOSTS):
        return True
    load = trace.birth(origin)
    return not (urls or load.value(load.call.argument(0, "url") or origin.at).path)


@excuse("saved-by-this-run", Strength.HABIT, "DEV014")
def saved_by_this_run(trace: Trace, origin: Origin) -> Shown:
    """The function has trained or saved before, or its class saves to the same path."""
    function, load = origin.function, trace.birth(origin).call
    for at, op in enumerate(function.code.ops[: origin.at]):
        if isinstance(op, ir.Call) and (op.method == "backward" or _is_save(function, op)):
            return At(function, at)
    path = function.path(load.argument(0))
    owner = function.owner if function.own_attributes([path]) else None
    for method in owner.methods if owner else ():
        saves = (op for op in method.calls(words("save")) if _is_save(method, op))
        if any(path in map(method.path, op.arguments[1:]) for op in saves):
            return At(method)
    return None


def _is_save(function: Function, call: ir.Call) -> bool:
    return function.module.resolve(function.callee(call)) == "torch.save"
