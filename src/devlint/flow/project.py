"""Modules, and what the names in them refer to, down imports."""

from __future__ import annotations

import builtins
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from devlint.flow.classes import Class
from devlint.flow.files import Files
from devlint.flow.functions import Function
from devlint.knowledge import ecosystem, factories, layers
from devlint.source.brackets import mentions
from devlint.source.outline import ClassOutline, Definition, Import, Outline

_ROOT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
_RNN_WORDS = sorted(layers.RECURRENT | layers.PACKING)
_MAX_PARENTS = 4
_MAX_STAR_IMPORTS = 40  # Searching more would mean reading most of a library for one name.
_EMPTY = Outline([""])
_DEFAULT_DEVICE = re.compile(
    rf"(?:{'|'.join(sorted(factories.DEFAULT_DEVICE_SETTERS))})"
    r"""\((?!\s*(?:["']cpu|None|["']?torch\.[A-Z]))"""
)


@dataclass(frozen=True)
class Extensions:
    """What users have told us about their own framework."""

    module_bases: tuple[str, ...] = ()
    device_methods: tuple[str, ...] = ()


class Variable(NamedTuple):
    module: Module
    name: str


class Project:
    """The modules that one file's analysis has opened."""

    def __init__(self, files: Files, extensions: Extensions) -> None:
        self.files = files
        self.extensions = extensions
        self.checked: Module | None = None
        self.modules: dict[str, Module | None] = {}

    def add(self, path: str, outline: Outline) -> Module:
        made = self.modules[path] = Module(self, path, outline)
        return made

    def load(self, path: str) -> Module | None:
        if path not in self.modules:
            outline = self.files.outline(path)
            self.modules[path] = Module(self, path, outline) if outline else None
        return self.modules[path]

    def find(self, stem: str) -> Module | None:
        """The package, module or namespace package at a path without an extension."""
        is_folder = self.files.exists(stem + os.sep)
        package = os.path.join(stem, "__init__.py")
        if is_folder and self.files.exists(package):
            return self.load(package)
        if self.files.exists(stem + ".py"):
            return self.load(stem + ".py")
        return (self.modules.get(package) or self.add(package, _EMPTY)) if is_folder else None

    def roots(self, folder: str) -> list[str]:
        """Where absolute imports in this folder are looked for, most likely first."""
        top = folder
        while self.files.exists(os.path.join(top, "__init__.py")) and top != os.path.dirname(top):
            top = os.path.dirname(top)
        found, parent = [top], top
        for _ in range(_MAX_PARENTS):
            if any(self.files.exists(os.path.join(parent, name)) for name in _ROOT_MARKERS):
                found += [parent, os.path.join(parent, "src")]
                break
            parent = os.path.dirname(parent)
        else:
            found.append(os.path.join(top, "src"))
        return list(dict.fromkeys([*found, folder]))


class Module:
    def __init__(self, project: Project, path: str, outline: Outline) -> None:
        self.project = project
        self.path = path
        self.outline = outline
        self._functions: dict[Definition, Function] = {}
        self._classes: dict[ClassOutline, Class] = {}
        self._symbols: dict[str, Symbol] = {}

    def function(self, definition: Definition) -> Function:
        if definition not in self._functions:
            self._functions[definition] = Function(self, definition)
        return self._functions[definition]

    def class_of(self, outline: ClassOutline) -> Class:
        if outline not in self._classes:
            self._classes[outline] = Class(self, outline)
        return self._classes[outline]

    @property
    def classes(self) -> list[Class]:
        return [self.class_of(outline) for outline in self.outline.classes]

    def resolve(self, reference: str) -> Symbol:
        """What a name or dotted name at the top of this file stands for."""
        if reference not in self._symbols:
            self._symbols[reference] = None  # An import cycle ends here.
            base, _, name = reference.rpartition(".")
            found = member(self.resolve(base), name) if base else self._resolve_name(name)
            self._symbols[reference] = found
        return self._symbols[reference]

    def _resolve_name(self, name: str) -> Symbol:
        entry = self.outline.names.get(name)
        if isinstance(entry, Import):
            return self.imported(entry)
        if isinstance(entry, Definition):
            return self.function(entry)
        if isinstance(entry, ClassOutline):
            return self.class_of(entry)
        if entry is not None:
            alias = self.resolve(self.outline.aliases.get(name, ""))
            return Variable(self, name) if alias is None or isinstance(alias, Variable) else alias
        if hasattr(builtins, name):
            return f"builtins.{name}"
        return self._from_star_import(name) if name else None

    def _from_star_import(self, name: str) -> Symbol:
        stars = self.outline.star_imports
        for star in reversed(stars) if len(stars) <= _MAX_STAR_IMPORTS else ():
            source = self.imported(star)
            if isinstance(source, Module):
                if found := source.resolve(name):
                    return found
            elif (source == "torch" and name in factories.ALL) or (
                source == "torch.nn" and name in {*layers.STATEFUL, "Module"}
            ):
                return f"{source}.{name}"
        return None

    def imported(self, target: Import) -> Symbol:
        parts = target.module.split(".") if target.module else []
        folder = os.path.dirname(self.path)
        found: Module | None = None
        if target.level:
            for _ in range(target.level - 1):
                folder = os.path.dirname(folder)
            found = self.project.find(os.path.join(folder, *parts))
        elif parts[0] not in ecosystem.EXTERNAL and parts[0] not in sys.stdlib_module_names:
            found = self._find_absolute(parts)
        if found is None and target.level:
            return None
        if target.member is None:
            return found or target.module
        return member(found or target.module, target.member)

    def _find_absolute(self, parts: list[str]) -> Module | None:
        folder = os.path.dirname(self.path)
        project = self.project
        for root in project.files.remember(("roots", folder), lambda: project.roots(folder)):
            top = project.find(os.path.join(root, parts[0]))
            # A script or folder that is named after a library it uses isn't that library.
            if top and parts[0] in ecosystem.BASES and (top.outline is _EMPTY or root == folder):
                continue
            if top and (found := project.find(os.path.join(root, *parts))) and found is not self:
                return found
        return None

    @cached_property
    def mentions_rnn(self) -> bool:
        """Views are tracked only in files that build an RNN or pack a sequence."""
        text = self.outline.text
        return any(word in text and re.search(rf"{word}\w*\(", text) for word in _RNN_WORDS)

    @cached_property
    def sets_default_device(self) -> bool:
        text = self.outline.text
        return "set_default_" in text and _DEFAULT_DEVICE.search(text) is not None

    @cached_property
    def device_variables(self) -> dict[str, list[Definition]]:
        """The globals named like devices that are bound before any of the file's functions runs."""
        outline = self.outline
        own = outline.function_names | {known.name for known in outline.classes}
        calling = (unit.first_row for unit in outline.statements if own & unit.words)
        limit = next(calling, outline.size)
        return {
            name: entry
            for name, entry in outline.names.items()
            if "device" in name.lower() and isinstance(entry, list) and entry[0].first_row <= limit
        }

    @cached_property
    def data_callables(self) -> set[str]:
        """The names that are given as a `collate_fn`, or called in a `Compose` of transforms."""
        text = self.outline.text
        found = set(re.findall(r"collate_fn\s*=\s*(\w+)", text))
        for _, arguments in mentions(text, "Compose"):
            found.update(re.findall(r"(\w+)\(", arguments.inside) if arguments else ())
        return found

    @cached_property
    def packages(self) -> set[str]:
        """The top-level packages that this file imports, anywhere."""
        imports = (entry for entry in self.outline.names.values() if isinstance(entry, Import))
        return {each.module.partition(".")[0] for each in (*imports, *self.outline.star_imports)}

    @cached_property
    def uses_torch(self) -> bool:
        return any("torch" in package for package in self.packages)

    @cached_property
    def model_code(self) -> set[Function]:
        """This file's `forward` methods and hooks, and what they call."""
        entries = (self.function(d) for d in self.outline.functions if d.owner)
        return self.reachable(entry for entry in entries if entry.is_entry)

    def reachable(self, starts: Iterable[Function]) -> set[Function]:
        """These functions, and those of this file that they mention, directly or not."""
        found = set(starts)
        pending = list(found)
        while pending:
            for callee in pending.pop().mentioned:
                if callee not in found:
                    found.add(callee)
                    pending.append(callee)
        return found


# A string is the qualified name of something outside the project.
Symbol = Module | Function | Class | Variable | str | None


def member(symbol: Symbol, name: str) -> Symbol:
    if isinstance(symbol, str):
        return f"{symbol}.{name}"
    if isinstance(symbol, Class):
        return symbol.method(name)
    if not isinstance(symbol, Module):
        return None
    outline, is_package = symbol.outline, symbol.path.endswith("__init__.py")
    found = symbol.resolve(name) if name in outline.names else None
    if found is None and is_package:
        found = symbol.project.find(os.path.join(os.path.dirname(symbol.path), name))
    return symbol.resolve(name) if found is None and outline.star_imports else found
