"""Where the project builds a class, and what it gives to one that keeps a tensor argument."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.flow.summary import Call, Summary
from devlint.flow.transfer import project_calls
from devlint.flow.transfer.objects import Objects
from devlint.flow.values import PARAMETER, UNKNOWN, Origin, Value
from devlint.flow.verdicts.evidence import Evidence
from devlint.project.symbols import Class


def kept_values(evidence: Evidence, attribute: Origin) -> Iterator[Value]:
    """What the attribute holds, for each place that builds the class."""
    constructor = evidence.solver.summary(attribute.function)
    for caller, at in calls(evidence, attribute.function.owner):
        call = Call.of(caller.function.op(at), partial(caller.value, at=at))
        given = project_calls.match(attribute.function, call, UNKNOWN)
        pairs = zip(given, constructor.defaults, strict=True)
        values = [each or default or UNKNOWN for each, default in pairs]
        binding = Objects(evidence.solver, {}, caller).bind(attribute.function, values)
        yield binding(constructor.arguments_kept[attribute])


def calls(evidence: Evidence, known: Class | None) -> Iterator[tuple[Summary, int]]:
    for module in evidence.project.users(known) if known else ():
        for summary in filter(None, map(evidence.solver.finished, module.functions())):
            for at, op in enumerate(summary.function.code.ops):
                if op[0] == "call" and module.resolve(summary.function.callee(op)) is known:
                    yield summary, at


def is_left_on_cpu(value: Value) -> bool:
    """A parameter is registered when it is stored, and so moves with the module."""
    return bool(value.cpu_origins) and value.data is not PARAMETER
