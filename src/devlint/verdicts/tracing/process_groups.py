"""Which backend the default group of `torch.distributed` is started with."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from devlint import ir
from devlint.knowledge import refusals
from devlint.project import bindings, loading, roles
from devlint.project.symbols import Function, Module
from devlint.verdicts.tracing.frames import Point
from devlint.verdicts.tracing.trace import Trace, cached


class Start(NamedTuple):
    """One backend that a call of `init_process_group` may be given on a machine with a GPU."""

    point: Point
    needs_gpu: bool | None  # Whether it refuses CPU tensors. None if the backend is unknown.


@cached()
def starts(trace: Trace) -> list[Start]:
    """Those of this file, or else of the files that are loaded with it. A test starts its own."""
    module = trace.module
    if (own := [*_starts(trace, module)]) or roles.is_test_code(module.function(0)):
        return own
    others = loading.near(trace.project, module, refusals.STARTING_GROUP)
    found = (start for each in others for start in _starts(trace, each))
    return [each for each in found if not roles.is_test_code(each.point.function)]


def always_needs_gpu(trace: Trace) -> bool:
    """Whether the file is a script that starts an NCCL group in every run."""
    module = trace.module
    if not module.has_main and refusals.STARTING_GROUP not in module.function(0).code.mentions:
        return False
    files = (module, *(other for other, _ in loading.imports(module)))
    found = [start for each in files for start in _starts(trace, each)]
    is_nccl = all(each.needs_gpu for each in found)
    return is_nccl and any(_always_runs(trace, each.point) for each in found)


@cached(recursive=False)
def _always_runs(trace: Trace, point: Point) -> bool:
    """A function of the script that nothing calls is taken to be one that it spawns."""
    function = point.function
    tests = (test for test, _ in point.own_guards() if test not in function.validations)
    if not all("__name__" in map(function.path, function.subtree(each)) for each in tests):
        return False
    calls = [*trace.callers.calls(function)] if function.index else []
    callers = (trace.point(summary.function, call.at) for summary, call in calls)
    return any(_always_runs(trace, each) for each in callers) if calls else trace.is_here(point)


def _starts(trace: Trace, module: Module) -> Iterator[Start]:
    for function in module.mentioning(refusals.STARTING_GROUP):
        for at, op in function.ops(ir.Call):
            if bindings.qualified(function, at) != f"torch.distributed.{refusals.STARTING_GROUP}":
                continue
            point, backend = trace.point(function, at), op.argument(0, "backend")
            if backend is None and not point.context.no_gpu:
                yield Start(point, None if "" in dict(op.keywords) else True)
            elif backend is not None:
                yield from (Start(point, each) for each in _options(trace, function, at, backend))


@cached(recursive=())
def _options(trace: Trace, function: Function, at: int, register: int) -> list[bool | None]:
    """`Start.needs_gpu` for each value that the register may have at an operation."""
    point, op = trace.point(function, at), function.op(register)
    if point.context.no_gpu:
        return []
    if register in function.constants:
        name = function.constants[register]
        return [name is None or str(name).lower() in refusals.CUDA_BACKENDS]
    if name := bindings.qualified(function, register).partition(".distributed.Backend.")[2]:
        return [name.lower() in refusals.CUDA_BACKENDS]
    sources = [(each.function, each.at, each.value) for each in bindings.of(function, register)]
    if isinstance(op, ir.Choose):
        test = point.to(register).value(op.test)
        sides = [op.results[not test.data]] if test.kind == "flag" else op.results
        sources = [(function, at, each) for each in sides]
    elif 0 <= ~register < len(function.code.parameters):
        default = function.code.parameters[~register].default
        given = (value for _, value in trace.callers.arguments((function, ~register)))
        passed = [each.text in refusals.CUDA_BACKENDS if each.text else None for each in given]
        return passed or ([None] if default is None else _options(trace, function, 0, default))
    return [each for source in sources for each in _options(trace, *source)] if sources else [None]
