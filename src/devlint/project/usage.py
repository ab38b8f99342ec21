"""What a project does anywhere, whether or not that code imports the file being checked."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from devlint import ir
from devlint.knowledge.tools import TOOLS, Tool
from devlint.project.imports import Project
from devlint.project.symbols import Class, Function, Module


def uses(project: Project, module: Module, tool: Tool) -> bool:
    entries = [entry.split() for entry in TOOLS[tool]]
    phrases = [entry.replace(".", " ") for entry in TOOLS[tool]]
    found = (_uses(each, entries) for each in project.holding(module, phrases))
    return _uses(module, entries) or project.remember(module, tool, lambda: any(found))


def _uses(module: Module, entries: list[list[str]]) -> bool:
    groups = [[*each.bases, *each.decorators] for each in module.code.classes]
    groups += [[*each.decorators] for each in module.code.functions if each.decorators]
    for function in module.mentioning(*[parts[0].rpartition(".")[2] for parts in entries]):
        groups.append([*map(function.spelling, range(len(function.code.ops)))])
    return any(_matches(module, group, entries) for group in groups)


def users_of(project: Project, module: Module, tool: Tool) -> Iterator[Function]:
    """The functions that call it."""
    names = [entry.split()[0].rpartition(".")[2] for entry in TOOLS[tool]]
    for each in chain(
        [module], project.holding(module, [e.replace(".", " ") for e in TOOLS[tool]])
    ):
        yield from (function for function in each.mentioning(*names) if is_used_by(function, tool))


def is_used_by(function: Function, tool: Tool) -> bool:
    spellings = [function.callee(op) for op in function.code.ops if isinstance(op, ir.Call)]
    return _matches(function.module, spellings, [entry.split() for entry in TOOLS[tool]])


def _matches(module: Module, spellings: list[str], entries: list[list[str]]) -> bool:
    names = [f".{_qualified(module, name)}" for name in set(spellings) if name]
    return any(
        all(any(n.endswith(f".{part}") for n in names) for part in parts) for parts in entries
    )


def _qualified(module: Module, name: str) -> str:
    found = module.resolve(name)
    return found if isinstance(found, str) else name


def classes_defining(project: Project, module: Module, method: str) -> Iterator[Class]:
    for each in (module, *project.holding(module, [f"def+{method}"])):
        yield from (known for known in each.classes() if method in known.code.methods)


def defines_method(project: Project, module: Module, method: str) -> bool:
    def compute() -> bool:
        return any(classes_defining(project, module, method))

    return module.remember(("defines", method), compute)
