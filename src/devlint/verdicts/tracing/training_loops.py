"""Finds the code in other files that hands this file a model or a loader, or runs its models."""

from __future__ import annotations

from collections.abc import Iterator

from devlint.flow.summary import Calls, Same, Summary
from devlint.flow.values import Anchor, Value, leaves
from devlint.knowledge import training
from devlint.project import roles
from devlint.project.symbols import Function
from devlint.verdicts.tracing.callers import Callers
from devlint.verdicts.tracing.tracer import Tracer


def follow(tracer: Tracer, callers: Callers) -> None:
    pending = [each.function for each in tracer.summaries if _depends_on_callers(each)]
    pending += [each.function for each in tracer.summaries if _gives_holder(each)]
    chain, outside = set(pending), dict[Function, None]()
    for function in pending:
        for caller, call in callers.calls(function):
            outer = caller.function.outermost
            if outer.module is not tracer.module:
                outside[outer] = None
            if outer not in chain and any(_is_handed_on(outer, each) for each in call.given or ()):
                chain.add(outer)
                pending.append(outer)
    if outside:
        tracer.trace_callers(chain, [*map(tracer.solver.summary, outside)])


def _gives_holder(summary: Summary) -> bool:
    """Whether it returns an object that holds a model on the CPU, which its callers then run."""
    held = (item for _, each in summary.results if each.kind == "object" for item in each.items)
    made = (origin for each in held if each.kind == "module" for origin in each.cpu_origins)
    return any(not o.role and o.identity not in summary.settled for o in made)


def _depends_on_callers(summary: Summary) -> bool:
    """Whether it runs a model, and has CPU tensors or batches to feed it."""
    function = summary.function
    is_own = summary.phase == "other" and function.outermost is function and summary.parameters
    if not is_own:
        return False
    if roles.runs_model(function):
        trains = not training.TRAINING.isdisjoint(function.code.mentions)
        return any(each.cpu_origins or _is_batch(each) for each in _inputs(summary, trains))
    if training.RUNNING.isdisjoint(function.module.mentions):
        return False
    # A runner's loop may hand each batch to a step of its own.
    steps = (e for e in summary.events if isinstance(e, Calls) and e.given)
    fed = (e.callee.function for e in steps if any(map(_is_batch, e.call.leaves)))
    return any(map(roles.runs_model, roles.reachable(fed)))


def _is_batch(value: Value) -> bool:
    return any(map(_is_looped, value.roots))


def _inputs(summary: Summary, trains: bool) -> Iterator[Value]:
    """What it gives to a model or a loss. A loop that trains may leave that to a helper."""
    for event in summary.events:
        if isinstance(event, Same):
            values = [value for _, value in (*event.strict, *event.lenient)]
            if (
                trains
                or event.form in ("opaque", "run", "run on GPU")
                or values[0].kind == "module"
            ):
                yield from values
        elif isinstance(event, Calls) and (trains or _runs_module(event)):
            yield from event.call.leaves


def _runs_module(call: Calls) -> bool:
    return any(each and each.kind == "module" for each in call.given or ())


def _is_looped(path: Anchor | None) -> bool:
    while path and path.step[:1] != ("each",):
        path = path.parent
    return path is not None


def _is_handed_on(caller: Function, given: Value | None) -> bool:
    """Whether an argument is, or holds, something that the caller was given itself."""
    parts = [] if given is None else leaves(given)
    parts += [item for part in parts if part.kind == "object" for item in part.items]
    paths = (part.alias for part in parts if part.kind in ("unknown", "loader", "object"))
    return any(path and path.function is caller for path in paths)
