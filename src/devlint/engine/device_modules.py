"""Decides which device modules a port creates, so that its files share one choice."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence

from devlint import rules
from devlint.engine import questions
from devlint.engine.files import ProjectFiles
from devlint.engine.results import Result
from devlint.knowledge import porting
from devlint.porting import device_module, switches
from devlint.project import loading
from devlint.project.imports import Project
from devlint.project.iteration import grouped
from devlint.project.symbols import Module
from devlint.rules.fixes import device_code


def plan(choosing: Sequence[str], results: Mapping[str, Result]) -> dict[str, bytes]:
    """The new files. Without them, each file in `choosing` would get a choice of its own."""
    project = Project(ProjectFiles(None))
    modules = filter(None, (project.load(each) for each in choosing if each.endswith(".py")))
    roots = grouped((_root(project, each, results), each) for each in modules)
    found: dict[str, bytes] = {}
    for root, users in sorted(roots.items(), key=lambda each: each[0] or ""):
        scripts = {each for user in users for each in _scripts(project, user, results)}
        switched = {each for each in scripts if _needs_setter(each, users, results)}
        is_partial = not results.keys() >= {*project.files_holding(users[0], ["cuda"])}
        is_shared = len(users) > 1 or switched - {*users} or is_partial
        if root and is_shared and (path := _free_path(project, root, users, found)):
            has_group = bool(project.files_holding(users[0], sorted(porting.PROCESS_GROUPS)))
            found[path] = device_code.module(bool(switched), has_group).encode()
    project.keep_only([])  # This breaks its cycles.
    return found


def _needs_setter(script: Module, users: list[Module], results: Mapping[str, Result]) -> bool:
    """Whether it has a switch, and runs a site that no test of its own puts under that."""
    found = results[script.path].diagnostics if script.path in results else ()
    is_unguarded = any(each.adds_choice and each.code != rules.PORTING for each in found)
    is_named = any(each.kind in ("name", "word") for each in switches.in_file(script))
    runs_others = not {*users}.isdisjoint(loading.loaded_by(script))
    return bool(switches.in_file(script)) and (is_named or is_unguarded or runs_others)


def _free_path(
    project: Project, root: str, users: list[Module], planned: Collection[str]
) -> str | None:
    """A name is taken, too, if the project imports it, or if it would hide a module further up."""
    above = [each for each in planned if root.startswith(os.path.dirname(each) + os.sep)]
    folder = os.path.join(root, device_module.package_for(project, root, users))
    for name in porting.DEVICE_MODULES:
        stem, imports = os.path.join(folder, name), [f"import+{name}", f"from+{name}"]
        is_there = os.path.lexists(stem) or os.path.lexists(f"{stem}.py")
        is_there = is_there or f"{name}.py" in map(os.path.basename, above)
        holders = project.files_holding(users[0], imports)
        if not (is_there or any(each.startswith(root + os.sep) for each in holders)):
            return f"{stem}.py"
    return None


def _root(project: Project, module: Module, results: Mapping[str, Result]) -> str | None:
    """A file that shows no root of its own takes that of a script which loads it."""
    roots = (device_module.root_for(project, each) for each in _scripts(project, module, results))
    return next(filter(None, roots), None)


def _scripts(project: Project, module: Module, results: Mapping[str, Result]) -> list[Module]:
    """The file and those that load it. Outside a marked project, only their checks show those."""
    found = loading.import_group(project, module).loaders
    readers = (p for p, each in results.items() if questions.MEANING + module.path in each.seen)
    others = filter(None, map(project.load, readers if len(found) == 1 else ()))
    return found + [each for each in others if module in loading.loaded_by(each)]
