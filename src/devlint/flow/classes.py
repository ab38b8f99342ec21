"""Class hierarchies: what a class is, and where its members are defined."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from devlint.knowledge import ecosystem, layers
from devlint.source.outline import ClassOutline, Definition

if TYPE_CHECKING:
    from devlint.flow.functions import Function
    from devlint.flow.project import Module

# Errs towards a match: that only costs interpreting the method.
_CHANGE = (
    r"\s*(?:\[[^\n]*\]\s*)?(?:[-+*/|&@]?=(?!=)|(?:[,)\]:][^\n=(]*)=(?!=)"
    r"|\.(?:to|cuda|append|extend|insert|update|data)\b)"
)
_WRITE = re.compile(rf"\.(\w+)(?={_CHANGE})")
_REST_OF_WRITE = re.compile(rf"(?={_CHANGE}).*")
_REGISTERED = re.compile(
    r"""\b(?:register_buffer|register_parameter|add_state)\(\s*(?:name\s*=\s*)?"""
    r"""(?:["'](\w+)["'])?"""
)


def library_traits(name: str) -> frozenset[str]:
    """What the tables say about a base class outside the project."""
    package, short = name.partition(".")[0], name.rpartition(".")[2]
    for pattern, traits in ecosystem.BASES.get(package, {}).items():
        if short == pattern or (pattern[0] == "*" and short.endswith(pattern[1:])):
            return frozenset(traits.split())
    if name.startswith("torch.nn."):
        return frozenset({"module", "closed"})
    is_foreign = package in sys.stdlib_module_names or package == "torch"
    return frozenset() if is_foreign else frozenset({"unknown"})


class Class:
    def __init__(self, module: Module, outline: ClassOutline) -> None:
        self.module = module
        self.outline = outline
        self.name = outline.name

    @cached_property
    def _hierarchy(self) -> tuple[list[Class], list[str]]:
        """The project's classes in lookup order, and the names of the other bases."""
        found: dict[Class, None] = {}
        others: list[str] = []

        def visit(current: Class, path: tuple[Class, ...]) -> None:
            found.pop(current, None)  # In a diamond, the shared base comes last.
            found[current] = None
            for reference in current.outline.bases:
                base = current.module.resolve(reference)
                if not isinstance(base, Class):
                    others.append(base if isinstance(base, str) else f"?.{reference}")
                elif base not in path and (base not in found or len(found) < 32):
                    visit(base, (*path, base))

        visit(self, (self,))
        return list(found), others

    @property
    def ancestors(self) -> list[Class]:
        return self._hierarchy[0]

    @property
    def library_bases(self) -> list[str]:
        return self._hierarchy[1]

    @cached_property
    def traits(self) -> frozenset[str]:
        """See `ecosystem.BASES`. `unknown` means that some base couldn't be resolved."""
        each = [library_traits(name) for name in self.library_bases]
        traits = {trait for traits in each for trait in traits} - {"closed"}
        if all("closed" in traits for traits in each):
            traits.add("closed")
        names = [known.name for known in self.ancestors]
        names += [name.rpartition(".")[2] for name in self.library_bases]
        own = {name.rpartition(".")[2] for name in self.module.project.extensions.module_bases}
        if own.intersection(names):
            traits.add("module")
        if "module" not in traits and any(n.endswith(ecosystem.DATA_CLASS_ENDINGS) for n in names):
            traits.add("data")
        return frozenset(traits)

    @cached_property
    def is_module(self) -> bool:
        if "module" in self.traits:
            return True
        if "unknown" not in self.traits or "data" in self.traits or not self.module.uses_torch:
            return False
        return any(map(self.method, ("forward", *ecosystem.LIGHTNING_BATCH_HOOKS)))

    @cached_property
    def has_live_device(self) -> bool:
        """Whether `self.device` follows the object when it is moved."""
        method = self.method("device")
        if method is None:
            return "device" in self.traits and "device" not in self.writers
        # A property that only returns a stored device is as stale as that device.
        stored = re.search(r"return\s+self\.(\w+)\s*$", method.text)
        return method.is_property and (not stored or self.moves_itself)

    @cached_property
    def lacks_device(self) -> bool:
        """Whether reading `self.device` is sure to raise."""
        if not {"module", "closed"} <= self.traits:
            return False
        family = [*self.ancestors, *(c for c in self.module.classes if self in c.ancestors)]
        for known in {ancestor: None for member in family for ancestor in member.ancestors}:
            outline = known.outline
            if {"device", "__getattr__", "__getattribute__"} & {
                *outline.methods,
                *outline.variables,
            }:
                return False
            if "closed" not in known.traits or set(outline.decorators) - {"final"}:
                return False
            if any(re.search(r"setattr|__dict__|vars\(", m.text) for m in outline.methods.values()):
                return False
        # Code outside the class may set it, or the class may test for it first.
        elsewhere = r"""(?<!self)(?<!torch)\.device\s*=(?!=)|attr\([^)]*["']device["']"""
        if re.search(elsewhere, self.module.outline.text):
            return False
        assigned = r"\.device\b\s*(?::[^=\n]+|(?:,\s*[\w.]+\s*)+\)?\s*)?=(?!=)"
        writers = [writer for known in family for writer in known.writers.get("device", ())]
        return not any(re.search(assigned, writer.text) for writer in writers)

    @cached_property
    def moves_itself(self) -> bool:
        return any(map(self.method, layers.MOVING_METHODS))

    @cached_property
    def builders(self) -> set[Function]:
        names = layers.BUILDING_METHODS
        if "lightning" in self.traits:
            names |= ecosystem.LIGHTNING_BUILDING_HOOKS
        methods = self.outline.methods
        return self.module.reachable(self.module.function(methods[n]) for n in names & {*methods})

    def method(self, name: str, after: Class | None = None) -> Function | None:
        order = self.ancestors
        for known in order[order.index(after) + 1 :] if after in order else order:
            if name in known.outline.methods:
                return known.module.function(known.outline.methods[name])
            if name in known.outline.variables:
                break
        return None

    @property
    def own_writers(self) -> dict[str, list[Definition]]:
        return _members(self.outline)[0]

    @cached_property
    def writers(self) -> dict[str, list[Function]]:
        """The methods that may assign, fill or move each attribute."""
        found: dict[str, list[Function]] = {}
        for known in self.ancestors:
            for name, definitions in known.own_writers.items():
                found.setdefault(name, []).extend(map(known.module.function, definitions))
        return found

    @cached_property
    def registered(self) -> set[str]:
        """The names of buffers and metric states. An empty name stands for computed ones."""
        return {name for known in self.ancestors for name in _members(known.outline)[1]}


def changes(text: str, name: str) -> Iterator[str]:
    """The rest of each line in which the text may change this attribute."""
    at = 0
    while (at := text.find(f".{name}", at + 1)) >= 0:
        if rest := _REST_OF_WRITE.match(text, at + 1 + len(name)):
            yield rest[0]


def _members(outline: ClassOutline) -> tuple[dict[str, list[Definition]], set[str]]:
    if outline.memo is None:
        writers: dict[str, list[Definition]] = {}
        registered: set[str] = set()
        for method in outline.methods.values():
            own = method.parameters[:1]
            for match in _WRITE.finditer(method.text):
                if method.text.endswith(own, 0, match.start()):
                    listed = writers.setdefault(match[1], [])
                    if method not in listed:
                        listed.append(method)
            if "register_" in method.text or "add_state" in method.text:
                registered.update(_REGISTERED.findall(method.text))
        outline.memo = (writers, registered)
    return outline.memo
