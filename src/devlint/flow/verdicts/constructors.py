"""Where the project builds a class, and what it gives to one that keeps a tensor argument."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint import ir
from devlint.flow.summary import Call, Summary
from devlint.flow.transfer import project_calls
from devlint.flow.transfer.objects import Objects
from devlint.flow.values import PARAMETER, UNKNOWN, Origin, Value
from devlint.flow.verdicts.evidence import Evidence
from devlint.project.symbols import Class, Function, Module


def kept_values(evidence: Evidence, attribute: Origin) -> Iterator[Value]:
    """What the attribute holds, for each place that builds the class."""
    constructor = evidence.solver.summary(attribute.function)
    for caller, values in arguments(evidence, attribute.function):
        binding = Objects(evidence.solver, {}, caller).bind(attribute.function, values)
        yield binding(constructor.arguments_kept[attribute])


def arguments(evidence: Evidence, constructor: Function) -> Iterator[tuple[Summary, list[Value]]]:
    """Each place that builds the class, with what each parameter gets there."""
    defaults = evidence.solver.summary(constructor).defaults
    for caller, at in calls(evidence, constructor.owner):
        op = caller.function.op(at)
        assert isinstance(op, ir.Call)
        call = Call.of(op, partial(caller.value, at=at))
        pairs = zip(project_calls.match(constructor, call, UNKNOWN), defaults, strict=True)
        yield caller, [each or default or UNKNOWN for each, default in pairs]


def calls(evidence: Evidence, known: Class | None) -> Iterator[tuple[Summary, int]]:
    for module in evidence.project.users(known) if known else ():
        built = module.files.remember(module.memo, ("built",), partial(_built_in, module))
        for function, at in built.get(known, ()):
            if summary := evidence.solver.finished(function):
                yield summary, at


def _built_in(module: Module) -> dict[object, list[tuple[Function, int]]]:
    found: dict[object, list[tuple[Function, int]]] = {}
    for function in module.functions():
        for at, op in enumerate(function.code.ops):
            if (
                isinstance(op, ir.Call)
                and type(known := module.resolve(function.callee(op))) is Class
            ):
                found.setdefault(known, []).append((function, at))
    return found


def is_left_on_cpu(value: Value) -> bool:
    """A parameter is registered when it is stored, and so moves with the module."""
    return bool(value.cpu_origins) and value.data is not PARAMETER
