"""Which of a project's code can run at all, going by the names that other code mentions."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import chain

from devlint import ir
from devlint.knowledge import names
from devlint.project.imports import Project
from devlint.project.symbols import Class, Function, Module

_Symbol = Function | Class


def has_entry_points(project: Project, module: Module) -> bool:
    """Whether the project is a library or has a script. If not, its users are out of sight."""
    scripts = chain([module], project.holding(module, ["__main__"]))
    return project.is_library(module) or any(each.has_main for each in scripts)


def is_used(project: Project, function: Function) -> bool:
    """Whether a chain of mentions leads to it from a script, a registry or an export."""
    used: set[_Symbol] = set()
    if not has_entry_points(project, function.module):
        return True
    while True:  # A cycle may hide a use until another part of it is known to be used.
        known = len(used)
        if _search(project, function.outermost, used, set()):
            return True
        if len(used) == known:
            return False


def _search(project: Project, symbol: _Symbol, used: set[_Symbol], seen: set[_Symbol]) -> bool:
    if symbol not in seen and symbol not in used:
        seen.add(symbol)
        owner = symbol.owner if isinstance(symbol, Function) else None
        if owner is None or _search(project, owner, used, seen):
            found = (_search(project, each, used, seen) for each in _users(project, symbol))
            used.update([symbol] if _is_root(project, symbol) or any(found) else ())
    return symbol in used


def _is_root(project: Project, symbol: _Symbol) -> bool:
    """Whether Python, a framework or a library's user may call it, so that no mention is needed."""
    name = symbol.name
    if isinstance(symbol, Function) and (owner := symbol.owner):
        if owner.has_framework_base or name == "forward" or name.startswith(("__", "<")):
            return True
    if not name or names.is_test(name.lower()) or name.startswith("Test"):
        return True
    return is_exported(project, symbol) or _is_registered(symbol)


def is_exported(project: Project, symbol: _Symbol) -> bool:
    """Whether a library offers it: a public class or method, or a function that it lists."""
    module, name = symbol.module, symbol.name
    if names.is_private(name) or not project.is_library(module):
        return False
    if isinstance(symbol, Class) or symbol.owner:
        return not names.is_private((getattr(symbol, "owner", None) or symbol).name)
    if _is_registered(symbol) or name in module.function(0).constants.values():  # `__all__`.
        return True
    packages = (each for each in project.users(symbol) if each.path.endswith("__init__.py"))
    return any(each.resolve(name) is symbol for each in packages)


def _is_registered(symbol: _Symbol) -> bool:
    return any(_may_register(symbol.module, each) for each in symbol.code.decorators)


def _may_register(module: Module, decorator: str) -> bool:
    """As `@MODELS.register()` does, and `@staticmethod` or `@torch.no_grad()` doesn't."""
    found = module.resolve(decorator)
    package = found.partition(".")[0] if isinstance(found, str) else ""
    return package != "torch" and package not in sys.stdlib_module_names


def _users(project: Project, symbol: _Symbol) -> Iterator[_Symbol]:
    """What names it, in code or in a string, and the classes that inherit from it."""
    name, home = symbol.name, symbol.module
    is_method = isinstance(symbol, Function) and symbol.owner is not None
    for module in chain([home], project.holding(home, [name])):
        if not is_method and module is not home and _has_own(module, name):
            continue
        yield from (each.outermost for each in module.mentioning(name))
        for function in module.functions():
            texts = (each for each in function.constants.values() if type(each) is str)
            if any(text.rpartition(".")[2] == name for text in texts):
                yield function.outermost
        yield from (each for each in module.classes() if symbol in each.bases)
        yield from [module.function(0)] * (name in module.code.unlowered)


def _has_own(module: Module, name: str) -> bool:
    """Whether the file defines something else of that name."""
    return name in module.code.names and not isinstance(module.code.names[name], ir.Import)
