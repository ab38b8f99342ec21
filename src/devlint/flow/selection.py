"""Chooses the functions to interpret, so that most of a file is never parsed with LibCST.

It starts from those whose text could set a rule off, then adds the ones that use what they give.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from devlint.flow.analysis import Analysis, Summary, carries_origin
from devlint.flow.classes import Class
from devlint.flow.facts import Facts
from devlint.flow.frame import Phase
from devlint.flow.functions import Function
from devlint.flow.parameters import is_device_name
from devlint.flow.project import Module, Variable
from devlint.flow.values import Kind, Value, leaves
from devlint.source.brackets import mentions
from devlint.source.outline import Import

_MOVES = re.compile(r"\.\s*(?:to|cuda)\s*\(")
_NAMES_WORTH_AN_INDEX = 40
_MEMBER = re.compile(r"\.(\w+)")
_PASSES_DEVICE = re.compile(r"device\s*(?:,|$|=(?!\s*None))")
_CALLS = ("forward", "__call__")


def analyse(module: Module, matters: Callable[[Function], bool], skip: bool = True) -> Facts:
    module.project.checked = module
    analysis = Analysis(module, matters)
    selection = _Selection(analysis)
    selection.run(skip)
    return analysis.facts


class _Selection:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.module = analysis.facts.module
        outline = self.module.outline
        self.functions = [self.module.function(d) for d in outline.functions]
        self.everything = [*self.functions, *map(self.module.function, outline.statements)]
        self.done: set[Function] = set()
        self.hot: set[str] = set()  # Names through which something of note can arrive.
        self.users: dict[str, list[Function]] = {}
        self.pending: list[Function] = []
        self.searches = 0
        self.script_ran = False

    def run(self, skip: bool) -> None:
        if not skip:
            self.pending = list(self.everything)
        else:
            self.pending = [each for each in self.everything if self.analysis.matters(each)]
            self._heat(self._imported_names())
            for function in self.functions:
                self._add_callers_without_device(function, function.name)
            self._heat(self._variables_of(self.pending))
            self.pending += self._movers_calling(self.pending)
        self._drain()
        # A function's callers can show that it is only ever given CPU tensors.
        while names := self._functions_with_problems() - self.hot:
            self._heat(names)
            self._drain()

    def _drain(self) -> None:
        while self.pending:
            batch, self.pending = self.pending, []
            for function in sorted(set(batch) - self.done, key=lambda each: each.key):
                self.done.add(function)
                self._interpret(function)

    def _interpret(self, function: Function) -> None:
        if not function.name:
            if not self.script_ran:
                self.script_ran = True
                self.analysis.run_script()
            self._heat(self._variables_of([function]))
            return
        summary = self.analysis.summary(function)
        # What a constructor's helper places on a device may end up in a plain attribute.
        results = leaves(summary.result) if summary and function.builds else ()
        is_helper = any(leaf.kind is Kind.TENSOR and leaf.anchors for leaf in results)
        if is_helper or _is_notable(summary):
            self._heat(_names_for(function))
            if summary and summary.needs_cpu_input and function.is_entry:
                self.pending += self._movers()
        stores = self.analysis.stores
        written = [name for name in _attributes_in(function) if (function, name) in stores]
        self._heat(n for n in written if any(map(self._is_notable, stores[function, n])))

    def _is_notable(self, value: Value) -> bool:
        return any(
            carries_origin(leaf)
            or (isinstance(leaf.data, Class) and leaf.data.name in self.hot)
            or any(map(self._is_notable, leaf.items))
            for leaf in leaves(value)
        )

    def _heat(self, names: Iterable[str]) -> None:
        for name in list(names):
            if name in self.hot:
                continue
            self.hot.add(name)
            self.pending += self._users_of(name)

    def _add_callers_without_device(self, callee: Function, name: str) -> None:
        """Leaving out an optional device can put the result on the wrong one."""
        if callee.name == "__init__" or not any(map(is_device_name, callee.definition.optional)):
            return
        if name in _CALLS and callee.owner:
            self._heat([callee.owner.name])
            return
        for user in self._users_of(name):
            calls = (arguments for _, arguments in mentions(user.text, name))
            if any(each is None or not _PASSES_DEVICE.search(each.outermost) for each in calls):
                self.pending.append(user)

    def _users_of(self, name: str) -> list[Function]:
        self.searches += 1
        if self.searches < _NAMES_WORTH_AN_INDEX:
            return [function for function in self.everything if name in function.definition.words]
        if not self.users:
            for function in self.everything:
                for word in function.definition.words:
                    self.users.setdefault(word, []).append(function)
        return self.users.get(name, [])

    def _variables_of(self, functions: list[Function]) -> Iterator[str]:
        units = {function.definition for function in functions if not function.name}
        for name, entry in self.module.outline.names.items() if units else ():
            is_bound_there = isinstance(entry, list) and not units.isdisjoint(entry)
            if is_bound_there and self._is_notable(self.analysis.global_value(self.module, name)):
                yield name

    def _movers_calling(self, callees: list[Function]) -> list[Function]:
        """Functions that may hand a moved model or tensor to one that matters."""
        if not callees:
            return []
        known = set(callees)
        return [mover for mover in self._movers() if not known.isdisjoint(mover.mentioned)]

    def _movers(self) -> list[Function]:
        return [f for f in self.everything if _MOVES.search(f.text) and f.phase is Phase.OTHER]

    def _functions_with_problems(self) -> set[str]:
        facts = self.analysis.facts
        sites = [use.site for uses in facts.cpu_only_uses.values() for use in uses]
        for origins in facts.origins.values():
            for origin in origins:
                sites += [c.site for each in (origin, *origin.placements) for c in each.conflicts]
                sites += [origin.site] * bool(origin.uses)
        roots = (site.frame.root.function for site in sites)
        return {function.name for function in roots if function and not function.is_entry}

    def _imported_names(self) -> Iterator[str]:
        """The names by which this file reaches something of note in another."""
        outline = self.module.outline
        references: set[str] = set()
        by_owner: dict[Class, set[str]] = {}
        for function in self.everything:
            references.update(function.definition.references)
            if function.owner and function.owner.ancestors[-1].module is not self.module:
                by_owner.setdefault(function.owner, set()).update(function.definition.words)
        for owner, words in by_owner.items():
            yield from self._notable_members(owner, words)
        imports = {name for name, entry in outline.names.items() if isinstance(entry, Import)}
        if not outline.star_imports:
            references = {each for each in references if each.partition(".")[0] in imports}
        classes: dict[Class, None] = {}
        for reference in sorted(references):
            yield from self._notable_path(reference, classes)
        for known in classes:
            if members := list(self._notable_members(known, None)):
                yield from (known.name, *(name for name in members if name not in _CALLS))

    def _notable_path(self, reference: str, classes: dict[Class, None]) -> Iterator[str]:
        path = ""
        for part in reference.split("."):
            path = f"{path}.{part}" if path else part
            symbol = self.module.resolve(path)
            if isinstance(symbol, Function):
                if symbol.module is not self.module and self._gives(symbol, part):
                    yield part
            elif isinstance(symbol, Variable):
                source = symbol.module.outline.names[symbol.name]
                units = map(symbol.module.function, source) if isinstance(source, list) else ()
                if any(map(self.analysis.matters, units)):
                    yield part
            elif isinstance(symbol, Class) and path == reference:
                if f"{reference}(" in self.module.outline.text:
                    classes[symbol] = None
            if not isinstance(symbol, Module | Class):
                return

    def _notable_members(self, known: Class, words: set[str] | None) -> Iterator[str]:
        """Of the members that these words name, or else that this file takes from any object."""
        for ancestor in known.ancestors:
            if ancestor.module is self.module:
                continue
            methods, writers = ancestor.outline.methods, ancestor.own_writers
            names = self._members_used if words is None else words & self._members_used
            for name in sorted(names & methods.keys()):
                if self._gives(ancestor.module.function(methods[name]), name):
                    yield name
            for name in sorted(names & writers.keys()):
                functions = map(ancestor.module.function, writers[name])
                if any(self.analysis.stores_origin(writer, name) for writer in functions):
                    yield name

    @cached_property
    def _members_used(self) -> set[str]:
        return {*_CALLS, *_MEMBER.findall(self.module.outline.text)} - {"__init__"}

    def _gives(self, function: Function, name: str) -> bool:
        self._add_callers_without_device(function, name)
        analysis = self.analysis
        return analysis.leads_somewhere(function) and _is_notable(
            analysis.summary_if_useful(function)
        )


def _is_notable(summary: Summary | None) -> bool:
    return summary is not None and (summary.leaks or summary.needs_cpu_input)


def _names_for(function: Function) -> list[str]:
    if function.owner and function.name in _CALLS:
        calls_itself = any("self(" in m.text for m in function.owner.outline.methods.values())
        return [function.owner.name, *(["self"] if calls_itself else [])]
    return [function.name]


def _attributes_in(function: Function) -> list[str]:
    references = function.definition.references
    return [each.split(".")[1] for each in references if function.owner and "." in each]
