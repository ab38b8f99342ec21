"""The choices of device that code has made already."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from devlint import ir
from devlint.facts import Definition
from devlint.flow.transfer import symbols
from devlint.flow.values import Value
from devlint.ir.code import Assigned, Defined
from devlint.knowledge import names, words
from devlint.project import roles
from devlint.project.symbols import Function, Module, Variable
from devlint.verdicts.tracing import Point, Trace, guards

_COMPILING = words("script to_torchscript")


class Choice(NamedTuple):
    """A global such as `device = "cuda" if ... else "cpu"`, or a function that returns that."""

    name: str
    is_function: bool
    gpu: str | None = ""  # The one that it names, or None if it takes any.
    may_be_text: bool = False
    definition: Definition | None = None


def is_same_gpu(trace: Trace, a: str | None, b: str | None) -> bool:
    """The first GPU is the current one, unless the project selects another."""
    if {a, b} == {"", "0"}:
        return not trace.project_uses("selecting")
    return a == b and a is not None


def gpu_of(value: Value) -> str | None:
    """Which GPU a choice of device names, or None if that isn't known or it names none."""
    named = {each.named for each in value.anchors if each.named.startswith("cuda")}
    return named.pop().partition(":")[2] if len(named) == 1 else None


def is_automatic(value: Value) -> bool:
    """Whether it is CUDA on every machine that has it."""
    is_fixed = value.origins and all(origin.cause == "cuda" for origin in value.origins)
    is_chosen = value.anchors and all(each.automatic for each in value.anchors)
    return value.kind == "device" and not value.doubtful and bool(is_fixed or is_chosen)


def may_be_meant_for_cpu(trace: Trace, device: Value, name: str) -> bool:
    """Whether a default or a caller makes a device the CPU, whatever the machine has."""
    for root in device.roots:
        start = root.given
        if start.function and not start.depth:
            default = trace.solver.summary(start.function).defaults[start.parameter]
            if any(each and each.on_cpu for each in (default, *trace.callers.given(start))):
                return True
    is_option = "." in name and not any(each.named for each in device.anchors)
    return is_option and is_other_option(trace, name)


def is_other_option(trace: Trace, path: str) -> bool:
    """Whether a setting is the CPU by default, or is no device of torch's, as a camera isn't."""
    option = "--" + path.rpartition(".")[2].replace("_", "-")
    for module in (trace.module, *trace.project.holding(trace.module, ["add_argument device"])):
        for function in module.mentioning("add_argument"):
            for op in function.calls(words("add_argument")):
                flags = (str(function.constants.get(n)).replace("_", "-") for n in op.arguments)
                default = op.argument(None, "default")
                is_word = type(function.constants.get(default or 0)) is str
                if option in flags and (is_word or function.op(default) == ir.Device("cpu")):
                    return True
    return False


def is_decided_by(function: Function, test: int, device: Value, code: str) -> bool:
    """Whether a test says that the device is CUDA: it chose the device, or it asks the device."""
    flag, compared = function.path(test), guards.compared_with_cuda(function, test)
    if compared is not None:
        asked = compared.removesuffix(".type")
        is_chosen = any(each.named for each in device.anchors)
        holder, _, name = asked.rpartition(".")
        is_option = asked == compared or names.is_settings(holder)
        return asked == code or (is_chosen and is_option and names.is_device(name))
    return bool(flag) and flag in (each.flag for each in device.anchors if each.named[:4] == "cuda")


def made_by(trace: Trace, module: Module) -> Iterator[Choice]:
    """The choices at the top of a file."""
    for name, entry in module.code.names.items():
        if isinstance(entry, Assigned) and name not in symbols.changes_of(module):
            value = trace.solver.summary(module.function(0)).stores.get(name)
            if value and is_automatic(value) and not value.origins:
                yield Choice(name, False, gpu_of(value) or "", not value.exact)
        elif isinstance(entry, Defined) and not entry.is_class:
            if module.code.functions[entry.index].names_accelerator:
                yield from _as_function(trace, module.function(entry.index))


def imported_by(trace: Trace, module: Module) -> Iterator[Choice]:
    """Those of other files that it has imported, as in `from config import DEVICE`."""
    for name, entry in module.code.names.items():
        is_sure = isinstance(entry, ir.Import) and entry in module.code.sure_imports
        found = module.resolve(name) if is_sure and names.is_device(name) else None
        if isinstance(found, Variable | Function):
            same = (each for each in made_by(trace, found.module) if each.name == found.name)
            yield from (each._replace(name=name) for each in same)


def _as_function(trace: Trace, function: Function) -> Iterator[Choice]:
    code = function.code
    if code.parameters or code.decorators or "print" in code.mentions:
        return
    results = [value for _, value in trace.solver.summary(function).results]
    gpus, is_text = {*map(gpu_of, results)} - {None}, not all(each.exact for each in results)
    is_chosen = all(not each.origins and (is_automatic(each) or each.on_cpu) for each in results)
    if gpus and is_chosen:
        yield Choice(function.name, True, gpus.pop(), is_text)


def is_scripted(trace: Trace, point: Point) -> bool:
    """Whether TorchScript may compile it, which can read no global device."""
    function, module = point.function.outermost, point.function.module
    if not function.index or not trace.project_uses("script"):
        return False
    if function in roles.reachable(filter(_has_jit_decorator, module.functions())):
        return True
    bases = function.owner.library_bases if function.owner else ()
    is_compiled = any(each.endswith("ScriptModule") for each in bases)
    compiling = trace.project.holding(module, sorted(_COMPILING))
    calls = (op for m in compiling for f in m.mentioning(*_COMPILING) for op in f.calls(_COMPILING))
    return is_compiled or (point.phase == "model" and any(calls))


def _has_jit_decorator(function: Function) -> bool:
    decorators = map(function.module.resolve, function.code.decorators)
    return any("jit" in str(each).split(".") for each in decorators)
