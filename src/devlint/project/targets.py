"""Where a project is meant to run, going by its source."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain

from devlint import ir
from devlint.diagnostic import Target
from devlint.knowledge import names, words
from devlint.project import choosers, loading, usage
from devlint.project.imports import Project
from devlint.project.symbols import Class, Function, Module, Variable

_DECLARING_OPTIONS = words("add_argument option Option DEFINE_string DEFINE_bool DEFINE_boolean")


def is_inferred(project: Project, module: Module, target: Target) -> bool:
    """`cuda` always is."""

    def shown_by(test: Callable[[Function], bool], *phrases: str) -> bool:
        others = (f for each in project.holding(module, phrases) for f in each.functions())
        is_own = module.remember(test, lambda: any(map(test, module.functions())))
        return is_own or project.remember(module, test.__name__, lambda: any(map(test, others)))

    if target == "cpu":
        options = (
            f"{call} {name}"
            for call in sorted(_DECLARING_OPTIONS)
            for name in ("device", "cuda", "cpu", "gpu")
        )
        if shown_by(_falls_back, "is_available cpu") or shown_by(_lets_user_choose, *options):
            return True
        return project.is_library(module) and shown_by(_follows_input, "device")
    if target == "multi-gpu":
        is_picked = shown_by(_picks_gpu, "cuda")
        return is_picked and not usage.uses(project, module, "selecting")
    return target == "cuda" or shown_by(_names_mps, "mps") or usage.uses(project, module, "mps")


def is_chosen_for(project: Project, module: Module, target: Target) -> bool:
    """Whether the file, one that loads it, or a helper that one of those calls, shows the target.

    A project's scripts differ: one may offer `--device` while the next needs CUDA.
    """
    group = loading.import_group(project, module)
    tests = {"cpu": (_falls_back, _lets_user_choose), "multi-gpu": (_picks_gpu,)}
    own = (function for each in group.loaders for function in each.functions())
    functions = chain(own, *map(_helpers, group.loaders))
    found = (test(each) for each in functions for test in tests.get(target, (_names_mps,)))
    return not group.is_whole or any(found)


def _helpers(module: Module) -> Iterator[Function]:
    """What it takes from other files, apart from models: `get_device`, `Options`, `DEVICE`."""
    paths = {path for function in module.functions() for path in function.code.slots}
    paths |= {f.callee(op) for f in module.functions() for _, op in f.ops(ir.Call)}
    for symbol in map(module.resolve, sorted(paths)):
        if isinstance(symbol, Function):
            yield symbol
        elif isinstance(symbol, Variable):
            yield symbol.module.function(0)
        elif isinstance(symbol, Class) and not symbol.method("forward"):
            yield from (method for each in symbol.ancestors for method in each.methods)


def _falls_back(function: Function) -> bool:
    """`"cuda" if torch.cuda.is_available() else "cpu"`, or the same in an `if`."""
    return "is_available" in function.code.mentions and ir.Device("cpu") in function.code.ops


def _lets_user_choose(function: Function) -> bool:
    """`parser.add_argument("--device")`, `--no-cuda` or `--cpu`. `--gpu 1` only picks a GPU."""
    for call in function.calls(_DECLARING_OPTIONS):
        is_switch = "store_" in str(function.constants.get(call.argument(None, "action") or 0))
        for name in (str(function.constants.get(each)).strip("-") for each in call.arguments):
            name = name.replace("-", "_")
            if names.is_device(name) or (is_switch and names.means_gpu(name) is not None):
                return True
    return False


def _follows_input(function: Function) -> bool:
    """`device=x.device`, for one of its own parameters."""
    own = (f"{each.name}.device" for each in function.code.parameters[function.takes_receiver :])
    return not function.device_arguments.isdisjoint(own)


def _picks_gpu(function: Function) -> bool:
    """`"cuda:1"`, `.cuda(n)` or `torch.device("cuda", n)`, where `n` may not be 0."""
    for op in function.code.ops:
        match op:
            case ir.Gpu():
                return True
            case ir.Device(text) if text.startswith("cuda:") and text != "cuda:0":
                return True
            case ir.Call(method="cuda" | "device"):
                index = op.argument(0, "device") if op.method == "cuda" else op.argument(1, "index")
                if index is not None and function.constants.get(index) != 0:
                    return True
    return False


def names_other_gpu(module: Module) -> bool:
    return any(map(_picks_gpu, module.mentioning("cuda", "device", "to")))


def _names_mps(function: Function) -> bool:
    if ir.Device("mps") in function.code.ops:
        return True
    return any(choosers.called_at(function, at) for at, _ in function.ops(ir.Call))
