"""Finds the choice of device for a file: its own, the project's, or a new one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from devlint import ir
from devlint.facts import Definition, Device, Span
from devlint.ir.code import Assigned
from devlint.knowledge import porting
from devlint.porting import choices, device_module, following, startup, switches
from devlint.porting.choices import Choice
from devlint.project import bindings, choosers, loading
from devlint.project.symbols import Function, Module, Symbol
from devlint.verdicts.repairs import spelling
from devlint.verdicts.tracing import At, Point, Trace, guards

_VARIABLE = "device"
_ADDED = "it adds a choice of device, which may be MPS or the CPU"
_FOLLOWED = "the project's device may be MPS or the CPU"
# Stands for a new choice that is written at the site itself.
IN_PLACE = Device("", _ADDED, False, Definition("in place", "", ""))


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

    def __init__(self, trace: Trace, needs: Sequence[Need], has_choices: bool) -> None:
        self.trace, self.module, self._has_choices = trace, trace.module, has_choices
        self.needs = [each for each in needs if not each.is_global]
        self._has_models = all(
            not need.may_stay and need.gpu == "" and following.model_device(trace, need.point)
            for need in self.needs
        )

    def device(self, need: Need) -> Device | None:
        """No choice is added if each site that needs one can follow a model instead."""
        if not self._has_models or choices.is_scripted(self.trace, need.point):
            return self.choice(need, may_add=True)
        own = self._own_for(need)
        return _as_device(own, need.gpu) if own else following.model_device(self.trace, need.point)

    def choice(self, need: Need, may_add: bool) -> Device | None:
        if choices.is_scripted(self.trace, need.point):
            return None
        own = self._own_for(need)
        if own is None and (shared := self.shared(need)):
            return shared
        found = own or (self._new if may_add else None)
        return found and _as_device(found, need.gpu)

    def shared(self, need: Need) -> Device | None:
        """A call of the project's `get_device`, if there is one."""
        if choices.is_scripted(self.trace, need.point):
            return None
        if self.function is None:
            return self._new and _as_device(self._new, need.gpu) if self._adds_function else None
        if not (named := self.named(self.function, need.point.function)):
            return None
        function, at = need.point.function, need.point.at
        reached = function.code.defined_at if function.index else at
        if (need.point.is_default or not function.index) and reached < (self._path_change or 0):
            return None  # The import can only come later.
        return _as_device(Choice(named.code, True, None, False, named.definition), need.gpu)

    @cached_property
    def _adds_function(self) -> bool:
        """Whether some site of the file can't do without a new `get_device`."""
        moves = (each for each in self.needs if not each.may_stay)
        is_needed = not all(map(self._own_for, moves))
        return is_needed and not self._has_models and bool(self._new and self._new.is_function)

    @cached_property
    def function(self) -> Function | None:
        """The file's own `get_device`, or that of the project's device module."""
        return choosers.chooser_in(self.module) or (self._source and self._source.chooser)

    @cached_property
    def _source(self) -> device_module.Source | None:
        return device_module.find(self.trace.project, self.module)

    def named(self, helper: Function, user: Function) -> Device | None:
        """How a function can name `get_device` or `set_device`, with an import if need be."""
        module = self.module
        options = porting.GETTERS if helper is self.function else porting.SETTERS
        for name in (
            each for each in (helper.name, *options) if not (user.index and user.hides(each))
        ):
            entry = module.code.names.get(name)
            is_bound = not isinstance(entry, ir.Import) or entry in module.code.sure_imports
            if entry and is_bound and module.resolve(name) is helper:
                return Device(name, _FOLLOWED)
            if self._source and helper.module is not module and self._is_free(name, helper):
                clause = name if name == helper.name else f"{helper.name} as {name}"
                after = self._span(self._path_change)
                return Device(
                    name,
                    _FOLLOWED,
                    False,
                    Definition("import", clause, self._source.spelling, after),
                )
        return None

    @cached_property
    def _path_change(self) -> int | None:
        """The last use of `sys.path` before the file imports any of the project."""
        top, module = self.module.function(0), self.module
        own = (at for at, each in module.code.own_imports if module.find(each.module, each.level))
        before = range(next(own, 0))
        return max((at for at in before if top.spelling(at).startswith("sys.path")), default=None)

    def _span(self, at: int | None) -> Span | None:
        return None if at is None else self.trace.span(At(self.module.function(0), at))

    def is_too_early(self, point: Point) -> bool:
        """Whether asking for CUDA here, where the code only named it, could change the program."""
        function, top = point.function, self.module.function(0)
        runs_in = top if point.is_default else function
        if any(point.is_default or at > point.at for at in startup.settings_in(runs_in)):
            return True
        is_option = ir.method(function.consumer(point.at)) == "add_argument"
        if (
            is_option
            and function.index
            and any(map(self._may_be_needed_by, startup.settings_in(top)))
        ):
            return True
        is_later = function.index or startup.is_under_main(function, point.at)
        return (is_option or point.is_default or not is_later) and self._forbids_query

    def _own_for(self, need: Need) -> Choice | None:
        return next((each for each in self._own if self._suits(each, need)), None)

    def _suits(self, choice: Choice, need: Need) -> bool:
        function, entry = need.point.function, self.module.code.names.get(choice.name)
        if not choices.is_same_gpu(self.trace, choice.gpu, need.gpu):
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
    def _own(self) -> list[Choice]:
        return [
            *choices.made_by(self.trace, self.module),
            *choices.imported_by(self.trace, self.module),
        ]

    @cached_property
    def _group(self) -> loading.ImportGroup:
        return loading.import_group(self.trace.project, self.module)

    @cached_property
    def _forbids_query(self) -> bool:
        """Whether `torch.cuda.is_available()` on import could break a later fork or setting."""
        if self._group.is_whole:
            return startup.forbids_asking_on_import(self.module, self._group.family)
        # Any file of the project may be loaded along with it.
        phrases = [porting.VISIBLE_DEVICES, *porting.FORKING_PACKAGES]
        return any(self.trace.project.files_holding(self.module, phrases))

    def _is_free(self, name: str, meaning: Symbol = None) -> bool:
        """Whether a new global of this name would neither hide another nor be hidden."""
        module = self.module
        if name in module.code.names or name in module.code.unlowered:
            return False
        if (known := module.resolve(name)) not in (None, meaning):
            return False
        for other in (each for each in self._group.loaders if each.code.star_imports):
            if other.resolve(name) not in (None, meaning) and not _outlasts_stars(other, name):
                return False
        reads = (op for f in module.mentioning(name) for op in f.code.ops if not f.hides(name))
        if not known and any(isinstance(op, ir.Global) and op.name == name for op in reads):
            return False
        return not any(each.point.function.hides(name) for each in self.needs)

    @cached_property
    def _has_switch(self) -> bool:
        """Whether the file has a switch that no test puts before one of these sites."""
        unguarded = (n for n in self.needs if not (n.may_stay or guards.of(self.trace, n.point)))
        has_switch = any(not each.is_cpu_by_default for each in switches.in_file(self.module))
        return has_switch and any(unguarded)

    @cached_property
    def _new(self) -> Choice | None:
        """A variable, if that can be the only device of the file and be set on import."""
        top, gpus = self.module.function(0), sorted({each.gpu for each in self.needs}, key=str)
        gpu = gpus[0] if all(choices.is_same_gpu(self.trace, gpus[0], n) for n in gpus) else None
        setting = max(startup.settings_in(top), default=None)
        is_late = setting is not None and self._may_be_needed_by(setting)
        is_function = gpu is None or is_late or self._forbids_query or self._has_switch
        is_function = is_function or self._has_choices or not self._is_free(_VARIABLE)
        if is_function or any(map(_names_gpus, self._group.loaders[1:])):
            return self._new_function
        added = Definition("variable", _VARIABLE, gpu or "", self._span(setting))
        return Choice(_VARIABLE, False, gpu, definition=added)

    @cached_property
    def _new_function(self) -> Choice | None:
        name = next(filter(self._is_free, porting.GETTERS), "")
        setters = porting.SETTERS if switches.in_file(self.module) else ()
        added = Definition("function", name, next(filter(self._is_free, setters), ""))
        return Choice(name, True, None, False, added) if name else None

    def new_function(self) -> Device | None:
        """A call of a `get_device` that is added to this file."""
        return self._new_function and _as_device(self._new_function, "")

    def _may_be_needed_by(self, at: int) -> bool:
        """Whether the device may be read before the top-level statement around `at` has ended."""
        top, points = self.module.function(0), [each.point for each in self.needs]
        end = startup.statement_end(top, at)
        is_direct = any(p.is_default or (p.function is top and p.at <= end) for p in points)
        return is_direct or any(startup.calls_project(top, each) for each in range(end))


def _as_device(choice: Choice, gpu: str | None) -> Device:
    argument = gpu if choice.gpu is None else ""
    code = choice.name + (f"({argument})" if choice.is_function and argument is not None else "")
    doubt = _ADDED if choice.definition and choice.definition.form != "import" else _FOLLOWED
    return Device(code, doubt, choice.may_be_text, choice.definition, argument is None)


def _outlasts_stars(module: Module, name: str) -> bool:
    """Whether it is a variable that is assigned after each `import *`."""
    stars = [at for at, entry in module.code.own_imports if entry in module.code.star_imports]
    found = bindings.in_function(module.function(0), name)
    return bool(found) and all(each.at >= at for each in found for at in stars)


def _names_gpus(module: Module) -> bool:
    """Whether it passes `.cuda()` an index."""
    calls = (op for each in module.mentioning("cuda") for op in each.calls(porting.MOVING_METHODS))
    return any(op.arguments or "device" in dict(op.keywords) for op in calls)
