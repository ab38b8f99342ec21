"""Finds the modules that a file imports, and the modules that import it."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from devlint.ir.code import ModuleCode
from devlint.knowledge import ecosystem
from devlint.project.files import Files
from devlint.project.iteration import breadth_first
from devlint.project.symbols import Class, Function, Module, member

T = TypeVar("T")
_ROOT_MARKERS = ("pyproject.toml", "setup.py", ".git", "devlint.toml", ".devlint.toml", "setup.cfg")
_NO_SCRIPTS = ("setup.py", "conftest.py", "hubconf.py")
_MAX_OPERATIONS, _FEW_IMPORTS = 300_000, 8  # Past the first, little-used modules are forgotten.
_NAMESPACE = ModuleCode((), (), {}, ())


class Project:
    def __init__(self, files: Files) -> None:
        self.files = files
        self._size = 0  # The operations of all its modules.
        self._modules: dict[str, Module] = {}
        self._imports: Counter[str] = Counter()  # How often each has been looked for.
        self._memo: dict[Any, Any] = {}

    def add(self, path: str, code: ModuleCode) -> Module:
        if path not in self._modules:
            self._modules[path] = Module(path, code, self.files, self._find)
            self._size += _size(code)
        return self._modules[path]

    def release(self, path: str) -> None:
        """Bound memory after a file's check. What is worked out again comes out the same."""
        self._forget([] if path in self._imports else [path])
        if self._size > _MAX_OPERATIONS:
            popular = (each for each, count in self._imports.items() if count > _FEW_IMPORTS)
            self.keep_only([self._modules[each] for each in popular])
            if self._size > _MAX_OPERATIONS * 3 / 4:  # It would soon be full again.
                self.keep_only([])

    def keep_only(self, modules: list[Module]) -> None:
        """Forget all but these, and those that their imports have led to."""
        kept = breadth_first(modules, lambda module: module.found)
        self._imports = Counter(module.path for module in kept)
        self._memo.clear()
        self._forget(self._modules.keys() - self._imports.keys())

    def _forget(self, paths: Iterable[str]) -> None:
        for path in paths:
            module = self._modules.pop(path)
            self._size -= _size(module.code)
            self.files.release(path)
            module.forget()

    def load(self, path: str) -> Module | None:
        code = self.files.code(path)
        self._imports.update([path] if code else ())
        return code and self.add(path, code)

    def _at(self, stem: str) -> Module | None:
        """The package, module or namespace package at a path without an extension."""
        is_folder, package = self.files.exists(stem + os.sep), os.path.join(stem, "__init__.py")
        if is_folder and self.files.exists(package):
            return self.load(package)
        if self.files.exists(stem + ".py"):
            return self.load(stem + ".py")
        return self.add(package, _NAMESPACE) if is_folder else None

    def _find(self, importer: Module, name: str, level: int) -> Module | None:
        folder = os.path.dirname(importer.path)
        key = (folder, name, level)
        found = self.files.remember(self._memo, key, lambda: self._search(*key))
        if found is importer and not level:  # `utils/model.py` may import the project's `model`.
            key = (self._bounds(folder)[1], name, level)
            found = self.files.remember(self._memo, key, lambda: self._search(*key))
        importer.found.update([found] if found else ())
        return None if found is importer and not level else found

    def _search(self, folder: str, name: str, level: int) -> Module | None:
        parts = name.split(".") if name else []
        if level:
            for _ in range(level - 1):
                folder = os.path.dirname(folder)
            return self._at(os.path.join(folder, *parts))
        if parts[0] in ecosystem.EXTERNAL or parts[0] in sys.stdlib_module_names:
            return None
        home, root = self._bounds(folder)
        above = os.path.dirname(home) if self._is_package(home) else home
        places = [above, root, os.path.join(root, "src"), folder]
        while above.startswith(root + os.sep):  # A script up there may load this file.
            places.append(above := os.path.dirname(above))
        for place in dict.fromkeys(places):
            top = os.path.join(place, parts[0])
            # A script or folder that is named after a library it uses isn't that library.
            if parts[0] in ecosystem.BASES and (place == folder or not self._is_package(top)):
                continue
            if self.files.exists(top + os.sep) or self.files.exists(top + ".py"):
                if found := self._at(os.path.join(place, *parts)):
                    return found
        return None

    def _is_package(self, folder: str) -> bool:
        return self.files.exists(os.path.join(folder, "__init__.py"))

    def _bounds(self, folder: str) -> tuple[str, str]:
        """The folder's top package, or else itself, and the root of its project."""

        def compute() -> tuple[str, str]:
            home = above = folder
            while self._is_package(above) and above != os.path.dirname(above):
                home, above = above, os.path.dirname(above)
            root = home
            while not any(self.files.exists(os.path.join(root, name)) for name in _ROOT_MARKERS):
                if root == os.path.dirname(root):
                    return home, above
                root = os.path.dirname(root)
            return home, root

        return self.files.remember(self._memo, folder, compute)

    def share_package(self, *modules: Module) -> bool:
        first, *others = (self._bounds(os.path.dirname(each.path))[0] for each in modules)
        return self._is_package(first) and all(each == first for each in others)

    def is_library(self, module: Module) -> bool:
        """Whether its package is installed, or can be and has no torch scripts beside it."""
        return self.remember(module, "library", lambda: self._is_library(module))

    def is_packaged(self, module: Module) -> bool:
        """Whether its project says how to install it."""
        paths = [os.path.join(self.root(module), n) for n in ("pyproject.toml", "setup.cfg")]
        is_declared = any(map(self.files.declares_package, paths))
        return is_declared or self.files.exists(os.path.join(self.root(module), "setup.py"))

    def root(self, module: Module) -> str:
        return self._bounds(os.path.dirname(module.path))[1]

    def is_marked(self, module: Module) -> bool:
        """Whether a file such as `pyproject.toml` shows where its project starts."""
        return any(self.files.exists(os.path.join(self.root(module), n)) for n in _ROOT_MARKERS)

    def top_folder(self, module: Module) -> str:
        """The one that holds its top package, or else the file itself."""
        home, _ = self._bounds(os.path.dirname(module.path))
        return os.path.dirname(home) if self._is_package(home) else home

    def _is_library(self, module: Module) -> bool:
        home, root = self._bounds(os.path.dirname(module.path))
        if not (self._is_package(home) and self.is_marked(module)):
            return self._is_package(home)
        if not self.is_packaged(module):
            return False
        users = map(os.path.split, self.files_holding(module, ["torch"]))
        return all(folder != root or name in _NO_SCRIPTS for folder, name in users)

    def dotted_path(self, module: Module) -> list[str]:
        """The names of its folders and its file, within its project."""
        _, root = self._bounds(os.path.dirname(module.path))
        return os.path.splitext(os.path.relpath(module.path, root))[0].split(os.sep)

    def holding(self, module: Module, phrases: Iterable[str]) -> Iterator[Module]:
        """The modules of the same project that hold all the words of one phrase."""
        yield from filter(None, map(self.load, self.files_holding(module, phrases)))

    def files_holding(self, module: Module, phrases: Iterable[str]) -> list[str]:
        home, root = self._bounds(os.path.dirname(module.path))
        return self.files.holding(root, home, tuple(phrases))

    def remember(self, module: Module, key: str, compute: Callable[[], T]) -> T:
        """Something that is the same for all the modules of a project."""
        bounds = self._bounds(os.path.dirname(module.path))
        return self.files.remember(self._memo, (bounds, key), compute)

    def importers(self, module: Module, *words: str) -> list[str]:
        """The files whose imports have its name in them, or that may get a name through it."""
        name = os.path.basename(module.stem)
        home, root = self._bounds(os.path.dirname(module.path))
        is_named = name.isidentifier()
        return self.files.importers(root, home, name, words or (name,)) if is_named else []

    def users(self, symbol: Function | Class, *words: str) -> Iterator[Module]:
        """Its own module, then the others that can name it and that hold these words."""
        yield symbol.module
        home, root = self._bounds(os.path.dirname(symbol.module.path))
        exporters, seen = [symbol.module], {symbol.module}
        for exporter in exporters:
            folder, name = os.path.split(exporter.stem)
            if not name.isidentifier():
                continue
            paths = self.files.importers(root, home, name, (symbol.name, *words))
            package = os.path.join(folder, "__init__.py")
            for path in [*paths, package] if self._is_package(folder) else paths:
                module = self.load(path)
                if module and module not in seen:
                    seen.add(module)
                    yield module
                    if module.code.star_imports and member(module, symbol.name) is symbol:
                        exporters.append(module)


def _size(code: ModuleCode) -> int:
    return sum([len(function.ops) for function in code.functions])
