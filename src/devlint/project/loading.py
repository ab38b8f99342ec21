"""Which files load which, and how one of them could import another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from devlint import ir
from devlint.project.imports import Project
from devlint.project.iteration import breadth_first
from devlint.project.symbols import Module

MAX_GROUP = 150
Spelling = tuple[str, int]  # A module's name in an import, and the number of dots before it.


def imports(module: Module, surely: bool = False) -> list[tuple[Module, Spelling]]:
    """With `surely`, only those that come with every import of the module."""
    return module.remember((imports, surely), lambda: _imports(module, surely))


def _imports(module: Module, surely: bool) -> list[tuple[Module, Spelling]]:
    code, found = module.code, []
    entries = code.sure_imports if surely else (*code.names.values(), *code.star_imports)
    for entry in (each for each in entries if isinstance(each, ir.Import)):
        for spelled in dict.fromkeys([f"{entry.module}.{entry.member}".strip("."), entry.module]):
            if other := module.find(spelled, entry.level):
                found.append((other, (spelled, entry.level)))
    return found


def loaded_by(*scripts: Module, surely: bool = False) -> Iterator[Module]:
    """What else they import, directly or not."""
    found = breadth_first(scripts, lambda module: (each for each, _ in imports(module, surely)))
    return islice(found, len({*scripts}), None)


def used_by(module: Module) -> Iterator[Module]:
    """The other files whose names its code uses, and all that those load."""
    symbols = map(module.resolve, module.mentions)
    homes = (s if isinstance(s, Module) else getattr(s, "module", None) for s in symbols)
    used = [each for each in dict.fromkeys(homes) if each and each is not module]
    return chain(used, loaded_by(*used))


class ImportGroup(NamedTuple):
    """The files around a module. Where those are too many to read, it is taken on its own."""

    loaders: list[Module]  # Itself, and those that import it, directly or not.
    family: list[Module]  # All that may be loaded along with it.
    is_whole: bool


def import_group(project: Project, module: Module) -> ImportGroup:
    found, seen = [module], {module}
    for each in found:
        direct = importers(project, each)
        if direct is None or len(found) > MAX_GROUP:
            return ImportGroup([module], [module], False)
        found += [other for other in direct if other not in seen]
        seen.update(direct)
    loaded = [*islice(loaded_by(*found), MAX_GROUP)]
    if len(loaded) == MAX_GROUP:
        return ImportGroup([module], [module], False)
    return ImportGroup(found, [*found, *(each for each in loaded if each.code.functions)], True)


def importers(project: Project, module: Module) -> list[Module] | None:
    """None if there are too many to read."""

    def compute() -> list[Module] | None:
        paths = project.importers(module)
        if len(paths) > MAX_GROUP:
            return None
        named = filter(None, map(project.load, paths))
        return [each for each in named if any(known is module for known, _ in imports(each))]

    return project.remember(module, module.path, compute)


def near(project: Project, module: Module, *phrases: str) -> Iterable[Module]:
    """The files that may be loaded with it. If there are too many, those that hold a phrase."""
    around = import_group(project, module)
    return around.family if around.is_whole else chain([module], project.holding(module, phrases))


def takers(project: Project, module: Module, name: str) -> Iterator[Module]:
    """The other files that have this name in them, and may get it through the module."""
    found = filter(None, map(project.load, project.importers(module, name)))
    return (each for each in found if each is not module)


def may_take(importer: Module, name: str) -> bool:
    """Whether it may get a global of this name from a file of the project."""
    entries = (each for each in importer.code.names.values() if isinstance(each, ir.Import))
    if any(each.member == name and importer.find(each.module, each.level) for each in entries):
        return True
    users = importer.mentioning(name)
    paths = [path for each in users for path in each.code.slots]
    paths += [each.callee(op) for each in users for op in each.calls(frozenset([name]))]
    holders = (path.removesuffix(f".{name}") for path in paths if path.endswith(f".{name}"))
    if importer.code.star_imports and name in paths and name not in importer.code.names:
        return True
    return any(isinstance(importer.resolve(each), Module) for each in holders)
