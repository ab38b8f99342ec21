"""Where a project keeps its one choice of device, and how each file can import that.

An import works only from a folder on `sys.path`, here called a root. A script's folder is one, and
so is the folder that any absolute import of the project's own code starts from.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from devlint.knowledge import porting
from devlint.porting import startup
from devlint.project import choosers, loading
from devlint.project.imports import Project
from devlint.project.symbols import Function, Module

_MAX_LEVELS = 3  # How far up to look, for a file that no script is seen to load.


class Source(NamedTuple):
    chooser: Function
    spelling: str  # As in `from utils.device_utils import`.


def find(project: Project, module: Module) -> Source | None:
    """The project's device module, if this file can import it."""
    for other in filter(None, map(project.load, _existing(project, module))):
        chooser = choosers.chooser_in(other) if other is not module else None
        if chooser and (spelled := _spelling(project, module, chooser)):
            return Source(chooser, spelled)
    return None


def _existing(project: Project, module: Module) -> Iterator[str]:
    names = [f"{each}.py" for each in porting.DEVICE_MODULES]
    near = (os.path.join(above, name) for above in _above(module)[:_MAX_LEVELS] for name in names)
    yield from filter(project.files.exists, near)
    holders = project.files_holding(module, [f"def+{porting.GETTERS[0]}"])
    yield from (each for each in holders if os.path.basename(each) in names)


def _above(module: Module) -> list[str]:
    """The folders that it is in, innermost first."""
    found = [os.path.dirname(module.path)]
    while (parent := os.path.dirname(found[-1])) != found[-1]:
        found.append(parent)
    return found


def _spelling(project: Project, module: Module, chooser: Function) -> str | None:
    other = chooser.module
    for known, (name, level) in loading.imports(module, surely=True):
        if known is other:
            return "." * level + name
    own, roots = _own_roots(module), _roots(project, module, bool(choosers.setter_of(chooser)))
    if project.share_package(module, other) and not (own or _is_script(project, module)):
        steps = os.path.relpath(other.stem, os.path.dirname(module.path)).split(os.sep)
        is_relative = any(level for _, (_, level) in loading.imports(module))
        if is_relative or roots is None:
            return "." * (steps.count(os.pardir) + 1) + ".".join(s for s in steps if s != os.pardir)
    if roots is None:  # Whatever loads it starts from the folder of the module, or of its package.
        roots = {project.top_folder(other)}.intersection(_above(module))
        if project.is_packaged(other):  # Its package may do without an `__init__.py`.
            near = (each for each in _above(other)[:2] if each in _installed_from(project, other))
            roots = {*islice(near, 1)} or roots
    root = next((each for each in reversed(_above(other)) if each in roots), None)
    steps = os.path.relpath(other.stem, root).split(os.sep) if root else []
    return ".".join(steps) if steps and all(map(str.isidentifier, steps)) else None


def _own_roots(module: Module) -> set[str]:
    found = loading.imports(module, surely=True)
    absolute = ((other.stem, name.count(".") + 1) for other, (name, level) in found if not level)
    return {stem.rsplit(os.sep, depth)[0] for stem, depth in absolute}


def _is_script(project: Project, module: Module) -> bool:
    """One with a relative import can't be run by its path."""
    if any(level for _, (_, level) in loading.imports(module, surely=True)):
        return False
    return module.has_main or (startup.acts(module) and loading.importers(project, module) == [])


def _roots(project: Project, module: Module, has_switch: bool) -> set[str] | None:
    """Those of every run that loads the file, or None if no such run is seen.

    A model file may be run by itself to try it out. A switch that is obeyed matters more than that.
    """
    itself, *loaders = loading.import_group(project, module).loaders
    scripts = [each for each in loaders if _is_script(project, each)]
    scripts += [itself] * (_is_script(project, itself) and not (scripts and has_switch))
    own = _own_roots(module)
    if not scripts:
        return own.union(*map(_own_roots, loaders)) or None
    return own | set.intersection(*({_above(each)[0], *_own_roots(each)} for each in scripts))


def root_for(project: Project, module: Module) -> str | None:
    """None if none is known, or if it is a script that stands alone in a folder of the project."""
    roots, folder = _roots(project, module, has_switch=False), _above(module)[0]
    if roots is None and (top := project.top_folder(module)) != folder:
        return top
    is_alone = not (loading.imports(module) or loading.importers(project, module))
    if not roots or (is_alone and roots == {folder} != {project.root(module)}):
        return None
    return min(roots, key=len)


def package_for(project: Project, root: str, users: Sequence[Module]) -> str:
    """The package that gets the module: that of all its users but scripts, or else none.

    If the project gets installed, it has to be in one, and goes to that with the most users.
    """

    def top(module: Module) -> str:
        name, below, _ = os.path.relpath(module.path, root).partition(os.sep)
        return name if below and name.isidentifier() else ""

    parts = Counter(top(each) for each in users if not _is_script(project, each))
    if project.is_packaged(users[0]) and root in _installed_from(project, users[0]):
        loaded = (other for each in users for other, _ in loading.imports(each, surely=True))
        tops = parts if any(parts) else Counter(map(top, loaded))
        return max(sorted(filter(None, tops)), key=tops.__getitem__, default="")
    first, *others = parts or {*map(top, users)}
    is_package = first and project.files.exists(os.path.join(root, first, "__init__.py"))
    return first if is_package and not others else ""


def _installed_from(project: Project, module: Module) -> set[str]:
    return {project.root(module), os.path.join(project.root(module), "src")}
