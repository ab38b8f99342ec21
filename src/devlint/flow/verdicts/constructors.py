"""What the project gives to the constructor of a module that keeps a tensor argument."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from devlint.flow.summary import Call
from devlint.flow.transfer import project_calls
from devlint.flow.transfer.objects import Objects
from devlint.flow.values import PARAMETER, UNKNOWN, Origin, Value
from devlint.flow.verdicts.evidence import Evidence


def kept_values(evidence: Evidence, attribute: Origin) -> Iterator[Value]:
    """What the attribute holds, for each place that builds the class."""
    constructor, solver = attribute.function, evidence.solver
    owner, kept = constructor.owner, solver.summary(constructor).arguments_kept[attribute]
    for module in evidence.project.users(owner) if owner else ():
        for summary in filter(None, map(solver.finished, module.functions())):
            for at, op in enumerate(summary.function.code.ops):
                made = summary.values[at] if op[0] == "call" else None
                if made and made.kind == "module" and made.data is owner and not op[2].islower():
                    call = Call.of(op, partial(summary.value, at=at))
                    given = project_calls.match(constructor, call, made)
                    bound = [
                        each or default or UNKNOWN
                        for each, default in zip(
                            given, solver.summary(constructor).defaults, strict=True
                        )
                    ]
                    yield Objects(solver, {}, summary).bind(constructor, bound)(kept)


def is_left_on_cpu(value: Value) -> bool:
    """A parameter is registered when it is stored, and so moves with the module."""
    return bool(value.cpu_origins) and value.data is not PARAMETER
