"""What a project does anywhere, whether or not that code imports the file being checked."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from devlint import ir
from devlint.knowledge.tools import TOOLS, Tool
from devlint.project.imports import Project
from devlint.project.symbols import Class, Function, Module


def uses(project: Project, module: Module, tool: Tool) -> bool:
    found = (_uses(each, tool) for each in _files_naming(project, module, tool))
    return _uses(module, tool) or project.remember(module, tool, lambda: any(found))


def _files_naming(project: Project, module: Module, tool: Tool) -> Iterator[Module]:
    return project.holding(module, [entry.replace(".", " ") for entry in TOOLS[tool]])


def _functions_naming(module: Module, tool: Tool) -> list[Function]:
    return module.mentioning(*[entry.split()[0].rpartition(".")[2] for entry in TOOLS[tool]])


def _uses(module: Module, tool: Tool) -> bool:
    groups = [[*each.bases, *each.decorators] for each in module.code.classes]
    groups += [[*each.decorators] for each in module.code.functions if each.decorators]
    for function in _functions_naming(module, tool):
        groups.append([*map(function.spelling, range(len(function.code.ops)))])
    return any(_matches(module, group, tool) for group in groups)


def users_of(project: Project, module: Module, tool: Tool) -> Iterator[Function]:
    """The functions that call it."""
    for each in chain([module], _files_naming(project, module, tool)):
        yield from (user for user in _functions_naming(each, tool) if is_used_by(user, tool))


def is_used_by(function: Function, tool: Tool) -> bool:
    return _matches(function.module, [function.callee(op) for _, op in function.ops(ir.Call)], tool)


def _matches(module: Module, spellings: list[str], tool: Tool) -> bool:
    """Whether they have all the dotted names in one of the tool's entries."""
    names = [f".{_qualified(module, name)}" for name in set(spellings) if name]
    entries = map(str.split, TOOLS[tool] if names else ())
    return any(all(any(n.endswith(f".{part}") for n in names) for part in e) for e in entries)


def _qualified(module: Module, name: str) -> str:
    found = module.resolve(name)
    return found if isinstance(found, str) else name


def classes_defining(project: Project, module: Module, method: str) -> Iterator[Class]:
    for each in (module, *project.holding(module, [f"def+{method}"])):
        yield from (known for known in each.classes() if method in known.code.methods)


def defines_method(project: Project, module: Module, method: str) -> bool:
    classes = classes_defining(project, module, method)
    return module.remember(("defines", method), lambda: any(classes))
