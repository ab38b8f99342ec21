"""Where a project is meant to run, and which of its code runs at all, going by its source."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain

from devlint import ir
from devlint.diagnostic import Target
from devlint.knowledge import names, words
from devlint.project import usage
from devlint.project.imports import Project
from devlint.project.symbols import Function, Module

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
    return ir.Device("mps") in function.code.ops


def is_unused(project: Project, function: Function) -> bool:
    """Whether a project that runs as scripts has no mention of it.

    A class's own hooks count as used, since settings and registries build models by name.
    """
    module, name, owner = function.module, function.name, function.owner
    is_hook = owner and (name == "forward" or name.startswith("__"))
    is_inherited = owner and any(base != "torch.nn.Module" for base in owner.library_bases)
    if not function.index or is_hook or is_inherited or function.code.decorators:
        return False
    if names.is_test(name) or project.is_library(module) or _is_mentioned(module, name):
        return False
    if any(_is_mentioned(each, name) for each in project.holding(module, [name])):
        return False
    modules = chain([module], project.holding(module, ["__main__"]))
    return any(each.has_main for each in modules)


def _is_mentioned(module: Module, name: str) -> bool:
    is_quoted = any(name in each.constants.values() for each in module.functions())
    return is_quoted or name in module.mentions or name in module.code.unlowered
