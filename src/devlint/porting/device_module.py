"""Where a project keeps its one choice of device, and how each file can import that.

An import works only from a folder on `sys.path`, here called a root. A script's folder is one, and
so is the folder that any absolute import of the project's own code starts from.
"""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from devlint import ir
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
    own = _own_roots(module) | {*_roots_of_imports(module, other.stem)}
    roots = _roots(project, module, has_switch=bool(choosers.setter_of(chooser)))
    if project.share_package(module, other) and (_is_relative(module) or roots is None):
        steps = os.path.relpath(other.stem, os.path.dirname(module.path)).split(os.sep)
        return "." * (steps.count(os.pardir) + 1) + ".".join(s for s in steps if s != os.pardir)
    if roots is None:  # Whatever loads it starts from the folder of the module, or of its package.
        roots = {project.top_folder(other)}.intersection(_above(module))
        if project.is_packaged(other):  # Its package may do without an `__init__.py`.
            near = (each for each in _above(other)[:2] if each in _installed_from(project, other))
            roots = {*islice(near, 1)} or roots
    # Under two names it would be two modules, so the imports that there are set the style.
    preferred = (own, roots & _used_roots(project, module), roots)
    for root in (each for known in preferred for each in _above(other)[::-1] if each in known):
        steps = os.path.relpath(other.stem, root).split(os.sep)
        if all(map(str.isidentifier, steps)) and steps[0] not in sys.stdlib_module_names:
            return ".".join(steps)
    return None


def _own_roots(module: Module) -> set[str]:
    found = loading.imports(module, surely=True)
    absolute = ((other.stem, name.count(".") + 1) for other, (name, level) in found if not level)
    return {stem.rsplit(os.sep, depth)[0] for stem, depth in absolute}


def _used_roots(project: Project, module: Module) -> set[str]:
    """Those that the imports of the file, or of one that loads it, start from."""
    return set[str]().union(*map(_own_roots, loading.import_group(project, module).loaders))


def _roots_of_imports(importer: Module, stem: str) -> Iterator[str]:
    """Those on the way to this path, for imports that only an edit of `sys.path` can explain."""
    entries = (*importer.code.names.values(), *importer.code.star_imports)
    names = {
        e.module.partition(".")[0] for e in entries if isinstance(e, ir.Import) and not e.level
    }
    parts = stem.split(os.sep)
    for at, name in enumerate(parts if _edits_path(importer) else ()):
        if name in names and importer.find(name, 0) is None:
            yield os.sep.join(parts[:at])


def _edits_path(module: Module) -> bool:
    return "sys.path" in module.function(0).code.slots if module.code.functions else False


def _is_relative(module: Module) -> bool:
    return any(level for _, (_, level) in loading.imports(module, surely=True))


def _is_script(project: Project, module: Module) -> bool:
    return module.has_main or (startup.acts(module) and loading.importers(project, module) == [])


def _runs(project: Project, module: Module, has_switch: bool) -> Iterator[set[str]]:
    """The roots of each script that loads the file.

    A model file may be run by itself to try it out. A switch that is obeyed matters more than that.
    """
    itself, *loaders = loading.import_group(project, module).loaders
    runs = [_script_roots(project, each) for each in loaders if _is_script(project, each)]
    for loaded in (itself, *loaders):
        paths = project.importers(loaded)[: loading.MAX_GROUP]
        for other in filter(None, map(project.load, paths)):
            if found := {*_roots_of_imports(other, loaded.stem)}:
                runs.append(found | _script_roots(project, other))
    yield from runs
    if _is_script(project, itself) and not (runs and has_switch):
        yield _script_roots(project, itself)


def _script_roots(project: Project, script: Module) -> set[str]:
    """One that imports its own package may be run with `-m`, which leaves its folder out."""
    own, (folder, *above) = _own_roots(script), _above(script)
    if _is_relative(script):
        return own | {project.top_folder(script)} - {folder} or {above[0]}
    tops = {name.partition(".")[0] for _, (name, _) in loading.imports(script, surely=True)}
    return (
        own
        if tops.intersection(folder.split(os.sep)) and own.intersection(above)
        else own | {folder}
    )


def _roots(project: Project, module: Module, has_switch: bool) -> set[str] | None:
    """Those of every run that loads the file, or None if no such run is seen."""
    own = _own_roots(module)
    if runs := [*_runs(project, module, has_switch)]:
        return own | set.intersection(*runs)
    return _used_roots(project, module) or None


def root_for(project: Project, module: Module) -> str | None:
    """The one under which a device module for this file would go, if any is known."""
    roots, top = _roots(project, module, has_switch=False), project.top_folder(module)
    if roots is None:
        is_at_root = project.is_marked(module) and top == project.root(module)
        return top if is_at_root or top != _above(module)[0] else None
    return min(roots & _used_roots(project, module) or roots, key=len, default=None)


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
