"""Finds the choice of device for a file: its own, one that it can import, or a new one."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from devlint import ir
from devlint.facts import Definition, Device
from devlint.ir.code import Assigned
from devlint.knowledge import ecosystem, porting
from devlint.porting import choices, following, startup
from devlint.porting.choices import Choice
from devlint.project import bindings, loading
from devlint.project.symbols import Function, Module, Symbol, Variable
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.repairs import spelling
from devlint.verdicts.tracing import At, Point, Trace

_VARIABLES, _FUNCTIONS = ("device", "DEVICE", "default_device"), ("pick_device", "choose_device")
_ADDED = "it adds a choice of device, which may be MPS or the CPU"
_FOLLOWED = "the project's device may be MPS or the CPU"


class Need(NamedTuple):
    """A place that needs the file's device, as no tensor or variable near it has one."""

    point: Point
    gpu: str | None  # As `Site.gpu` gives it.
    may_stay: bool = False  # It names a device, so the choice can be written in its place.

    @property
    def is_global(self) -> bool:
        """Whether it is `device = "cuda"` at the top of a file, and so the file's own choice."""
        function = self.point.function
        is_bound = isinstance(function.consumer(self.point.at), ir.Bind)
        return self.may_stay and is_bound and not function.index


class Chooser:
    """The one device for all the sites of a file that have nothing nearer to follow."""

    def __init__(self, trace: Trace, needs: Sequence[Need]) -> None:
        self.trace, self.module = trace, trace.module
        self.needs = [each for each in needs if not each.is_global]
        self._has_models = all(
            not need.may_stay and need.gpu == "" and following.model_device(trace, need.point)
            for need in self.needs
        )

    def device(self, need: Need) -> Device | None:
        """No choice is added if each site that needs one can follow a model instead."""
        if not self._has_models:
            return self.choice(need, may_add=True)
        return self.choice(need, may_add=False) or following.model_device(self.trace, need.point)

    def choice(self, need: Need, may_add: bool) -> Device | None:
        if choices.is_scripted(self.trace, need.point):
            return None
        found = next((each for each in self._existing if self._suits(each, need)), None)
        found = found or (self._new if may_add else None)
        if found is None:
            return None
        argument = need.gpu if found.gpu is None else ""
        code = found.name + (f"({argument})" if found.is_function and argument is not None else "")
        doubt = _ADDED if found.definition and found.definition.form != "import" else _FOLLOWED
        return Device(code, doubt, found.may_be_text, found.definition, argument is None)

    def in_place(self, point: Point) -> Device | None:
        """Stands for a new choice written at the site itself, if CUDA may be queried there."""
        function = point.function
        is_later = function.index or startup.is_under_main(function, point.at)
        is_on_import = point.is_default or not is_later
        runs_in = self.module.function(0) if point.is_default else function
        is_early = any(point.is_default or at > point.at for at in startup.settings_in(runs_in))
        if is_early or (is_on_import and self._forbids_query):
            return None
        sharers = () if function.index else self._sharers
        return Device("", _ADDED, False, Definition("in place", "", "", None, sharers))

    def import_instead(self, site: Site) -> Device | None:
        """Another file's choice that can replace this file's only `device = "cuda"`."""
        user, *others = site.function.users[site.point.at]
        binding = bindings.Binding(site.function, user)
        name, is_text = binding.path, site.wants_text
        is_sole = not others and bindings.of_path(site.function, name) == [binding]
        if is_sole and site.kind == "cuda" and any(bindings.readers(binding)):
            for choice, other, source in self._elsewhere:
                if choice[:4] == (name, False, site.gpu, is_text) and not self._is_too_early(other):
                    return Device(name, _FOLLOWED, is_text, Definition("import", name, source))
        return None

    def _suits(self, choice: Choice, need: Need) -> bool:
        function, entry = need.point.function, self.module.code.names.get(choice.name)
        if choice.gpu is not None and not choices.is_same_gpu(self.trace, choice.gpu, need.gpu):
            return False
        if function.index and function.hides(choice.name):
            return False
        if entry and not isinstance(entry, ir.Import) and need.point.is_default:
            return self._is_defined_by(choice, function.code.defined_at)
        if isinstance(entry, Assigned):
            return any(name == choice.name for name, _ in spelling.devices(self.trace, need.point))
        return True

    def _is_defined_by(self, choice: Choice, end: int) -> bool:
        """Whether one of the file's own is there when the top level has got this far."""
        if choice.is_function:
            known = self.module.resolve(choice.name)
            return isinstance(known, Function) and known.code.defined_at <= end
        found = bindings.in_function(self.module.function(0), choice.name)
        return all(each.at < end for each in found)

    @cached_property
    def _existing(self) -> list[Choice]:
        imported = (self._imported(*each) for each in self._elsewhere)
        return [*choices.made_by(self.trace, self.module), *filter(None, imported)]

    @cached_property
    def _group(self) -> loading.ImportGroup:
        return loading.import_group(self.trace.project, self.module)

    @cached_property
    def _loaded(self) -> set[Module]:
        found = loading.loaded_by(self.module, surely=True)
        direct = (each for each, _ in loading.imports(self.module, surely=True))
        return set(found if self._group.is_whole else direct)

    @cached_property
    def _forbids_query(self) -> bool:
        """Whether `torch.cuda.is_available()` on import could break a later fork or setting."""
        if self._group.is_whole:
            return startup.forbids_asking_on_import(self.module, self._group.family)
        # Any file of the project may be loaded along with it.
        phrases = [porting.VISIBLE_DEVICES, *porting.FORKING_PACKAGES]
        return any(self.trace.project.files_holding(self.module, phrases))

    @property
    def _sharers(self) -> tuple[str, ...]:
        folder = () if startup.is_script(self.module) else (os.path.dirname(self.module.path),)
        return (*(each.path for each in self._group.loaders), *folder)

    @cached_property
    def _elsewhere(self) -> list[tuple[Choice, Module, str]]:
        """The choices of other files, each with its file and how to name that."""
        seen, found = set(self._group.loaders), []
        for other, source in self._importable():
            if other in seen or not source:
                continue
            if other in self._loaded or startup.only_defines(other):
                seen.add(other)
                found += [(each, other, source) for each in choices.made_by(self.trace, other)]
        return found

    def _importable(self) -> Iterator[tuple[Module, str | None]]:
        """The files that are loaded along with this one, and then those beside it."""
        module, loaders = self.module, self._group.loaders
        if not self._group.is_whole:  # Any new import might close a cycle.
            known = (each for each, _ in loading.imports(module, surely=True))
            choosing = (each for each in known if "is_available" in each.mentions)
            yield from ((each, loading.spelling(module, each, module)) for each in choosing)
            return
        group = [*loaders, *loading.loaded_by(*loaders, surely=True)]
        for importer in group:
            for other, _ in loading.imports(importer, surely=True):
                if "is_available" in other.mentions:
                    yield other, loading.spelling(module, other, importer)
        needed = (entry.module.partition(".")[0] for m in group for entry in m.code.sure_imports)
        present = ecosystem.EXTERNAL.union(sys.stdlib_module_names, needed)
        for other in self.trace.project.holding(module, ["cuda is_available"]):
            is_beside = os.path.dirname(other.path) == os.path.dirname(module.path)
            if is_beside and other.packages <= present and not startup.is_script(other):
                yield other, loading.sibling_spelling(loaders, other, startup.is_script(module))

    def _imported(self, choice: Choice, other: Module, source: str) -> Choice | None:
        known = self.module.resolve(choice.name)
        is_same = known == Variable(other, choice.name) or getattr(known, "module", 0) is other
        if is_same and not (self._is_local_import(choice.name) or self._may_be_withheld(choice)):
            return choice
        is_usable = is_same or self._is_free(choice.name, other.resolve(choice.name))
        if not is_usable or self._is_too_early(other):
            return None
        return choice._replace(definition=Definition("import", choice.name, source))

    def _is_too_early(self, other: Module) -> bool:
        """Whether a new import of it would query CUDA before that is allowed."""
        is_forbidden = self._forbids_query or startup.settings_in(self.module.function(0))
        asks_on_import = any(not each.is_function for each in choices.made_by(self.trace, other))
        return bool(is_forbidden and asks_on_import and other not in self._loaded)

    def _may_be_withheld(self, choice: Choice) -> bool:
        """Whether it would come through `import *`, past an `__all__`."""
        is_listing = ("__all__" in each.code.names for each in self._loaded)
        return choice.name not in self.module.code.names and any(is_listing)

    def _is_local_import(self, name: str) -> bool:
        entry = self.module.code.names.get(name)
        return any(entry in function.code.ops for function in self.module.mentioning(name))

    def _is_free(self, name: str, meaning: Symbol = None) -> bool:
        """Whether a new global of this name would neither hide another nor be hidden."""
        module = self.module
        if name in module.code.names or module.resolve(name) or name in module.code.unlowered:
            return False
        for other in (each for each in self._group.loaders if each.code.star_imports):
            if other.resolve(name) not in (None, meaning) and not _outlasts_stars(other, name):
                return False
        reads = (op for f in module.mentioning(name) for op in f.code.ops if not f.hides(name))
        if any(isinstance(op, ir.Global) and op.name == name for op in reads):
            return False
        return not any(each.point.function.hides(name) for each in self.needs)

    @cached_property
    def _new(self) -> Choice | None:
        """A variable if one GPU is named and it can be asked for on import, or else a function."""
        top, gpus = self.module.function(0), sorted({each.gpu for each in self.needs}, key=str)
        gpu = gpus[0] if all(choices.is_same_gpu(self.trace, gpus[0], n) for n in gpus) else None
        setting = max(startup.settings_in(top), default=None)
        is_late = setting is not None and self._may_be_needed_by(setting)
        is_function = gpu is None or is_late or self._forbids_query
        is_function = is_function or any(map(_names_gpus, self._group.loaders[1:]))
        name = next(filter(self._is_free, _FUNCTIONS if is_function else _VARIABLES), None)
        if name is None:
            return None
        after = None if setting is None or is_late else self.trace.span(At(top, setting))
        gpu = None if is_function else gpu
        form: Literal["function", "variable"] = "function" if is_function else "variable"
        added = Definition(form, name, gpu or "", after, self._sharers)
        return Choice(name, is_function, gpu, definition=added)

    def _may_be_needed_by(self, at: int) -> bool:
        """Whether the device may be read before the top-level statement around `at` has ended."""
        top, points = self.module.function(0), [each.point for each in self.needs]
        end = startup.statement_end(top, at)
        is_direct = any(p.is_default or (p.function is top and p.at <= end) for p in points)
        return is_direct or any(startup.calls_project(top, each) for each in range(end))


def _outlasts_stars(module: Module, name: str) -> bool:
    """Whether it is a variable that is assigned after each `import *`."""
    stars = [at for at, entry in module.code.own_imports if entry in module.code.star_imports]
    found = bindings.in_function(module.function(0), name)
    return bool(found) and all(each.at >= at for each in found for at in stars)


def _names_gpus(module: Module) -> bool:
    """Whether it passes `.cuda()` an index."""
    calls = (op for each in module.mentioning("cuda") for op in each.calls(porting.MOVING_METHODS))
    return any(op.arguments or "device" in dict(op.keywords) for op in calls)
