"""Gives each of a file's sites a device, so that the file ends up with one choice at most."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from devlint import ir
from devlint.facts import MAY_BE_NOTICED, Device, Port, Rewrite
from devlint.flow.verdicts import fixed_devices, remedies
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.porting import (
    arguments,
    bindings,
    choices,
    fallbacks,
    following,
    rewrites,
)
from devlint.flow.verdicts.porting.chooser import Chooser, Need
from devlint.flow.verdicts.porting.sites import Site
from devlint.flow.verdicts.porting.survey import Entry
from devlint.flow.verdicts.safety import edits
from devlint.knowledge import words
from devlint.project import loading

_OWN_MOVE = "the object may have a `cuda` or `to` method of its own"
_NAMING = ("variable", "default", "choice")


class Wish(NamedTuple):
    """A site that has nothing to follow."""

    need: Need
    may_stay: bool = False  # It names a device, so the choice can be written in its place.

    @property
    def is_global(self) -> bool:
        """Whether it is all that a global is assigned, which makes that the file's choice."""
        function, at = self.need.point.function, self.need.point.at
        is_bound = isinstance(function.op(function.user(at)), ir.Bind)
        return self.may_stay and is_bound and not function.index


def first_try(case: Case, entry: Entry) -> Port | Wish:
    """The port of a site that can do without the project's choice of device."""
    site = entry.site
    if not _is_rewritable(case, entry):
        return ()
    if site.form in ("method", "following") and site.gpu is None:
        role = "device" if site.form == "following" else arguments.role(case, site)
        if role != "index":
            return _given_device(case, site) if role and not arguments.mapping_of(site) else ()
    if site.form == "choice" and fallbacks.asks_machine(site):
        return fallbacks.with_mps(case, site)
    if site.form in _NAMING:
        return _of_name(case, entry) or _wish(site)
    found = following.device(case, site, next(iter(entry.placed), None))
    if found is None and site.kind == "xpu" and site.form == "method":
        name = f'"xpu:{site.gpu}"' if site.gpu else '"xpu"'  # That gets its alternatives next.
        return () if site.gpu is None else _written(case, entry, Device(name, "it names XPU"))
    if found is None and site.form == "cast" and _may_be_on_other_gpu(case, site):
        return ()
    return _written(case, entry, found) if found else _wish(site)


def _may_be_on_other_gpu(case: Case, site: Site) -> bool:
    """A tensor type leaves a tensor there, where `to` would bring it to the current one."""
    if site.point.value(site.point.call.callee).cpu_origins or case.uses("selecting"):
        return False
    return any(
        map(choices.names_other_gpu, loading.company(case.evidence.project, case.module).loaders)
    )


def _is_rewritable(case: Case, entry: Entry) -> bool:
    site = entry.site
    if entry.alias and entry.alias.flag is None:
        return False
    if site.form in ("method", "following"):
        op = site.point.call
        is_plain = len(op.arguments) < 2 and not op.starred and "" not in dict(op.keywords)
        if arguments.is_storage(site):
            return is_plain and _is_replaceable_mapping(site)
        return is_plain and arguments.own_move(case, site) != "differs"
    if site.form == "default type":
        return site.name == "FloatTensor" and not _uses_default_type(case)
    if site.form == "cast":
        return len(site.point.call.arguments) + len(site.point.call.keywords) == 1
    return site.form not in ("alias", "type test")


def _is_replaceable_mapping(site: Site) -> bool:
    """Whether it is all of a lambda that `torch.load` is given, so that a device would do."""
    code = site.function.code
    is_whole = code.name == "<lambda>" and code.ops[-1] == ir.Return(site.point.at)
    has_index = site.gpu is not None or choices.code_of(site.function, site.number or 0)
    return bool(is_whole and has_index and arguments.mapping_of(site))


def _uses_default_type(case: Case) -> bool:
    """`torch.Tensor(...)` follows the default tensor type, but not the default device."""
    modules = loading.near(case.evidence.project, case.module, "Tensor")
    functions = (function for each in modules for function in each.mentioning("Tensor"))
    return any(any(each.calls(words("Tensor"))) for each in functions)


def _wish(site: Site) -> Wish:
    may_stay = site.form in _NAMING or (site.form == "literal" and _keeps_name(site))
    return Wish(Need(site.point, "" if may_stay and _keeps_name(site) else site.gpu), may_stay)


def _keeps_name(site: Site) -> bool:
    """Whether no shared choice can stand for it."""
    return site.gpu is None or site.kind == "xpu"


def _given_device(case: Case, site: Site) -> Port:
    """For `.cuda(device)`."""
    function, at, op = site.function, case.span(site.point), site.function.op(site.number)
    if isinstance(op, ir.Call) and op.method == "get_device" and function.path(op.callee):
        return (Rewrite(at, "move", Device(f"{function.path(op.callee)}.device")),)
    if site.form == "following" and site.point.value(site.number or 0).doubtful:
        return ()
    device = Device(function.path(site.number), "the device may not be a GPU")
    if site.form == "following":
        device = edits.placing(case, site.point)(device)
    return (Rewrite(at, "rename", device),)


def _of_name(case: Case, entry: Entry) -> Port:
    """Has a variable, or its uses, follow what the tensors that it places go on to meet."""
    site, origin, placed, function = (
        entry.site,
        entry.site.origin,
        entry.placed,
        entry.site.function,
    )
    if site.form == "choice" and (asked := following.asked(case, site.point, "")):
        return fallbacks.instead_of_choice(case, site, asked)
    if site.form != "variable" or not (origin and placed):
        return ()
    options = [fixed_devices.replace_variable(case, origin, placed)]
    options += [fixed_devices.replace_uses(case, placed)] if entry.conflicts else []
    for remedy in options:
        if remedy and not remedies.is_doubtful(remedy):
            return tuple(Rewrite(move.at, "replace", move.device) for move in remedy)
    is_local = function.index and isinstance(function.op(function.user(site.point.at)), ir.Bind)
    is_bound_to_model = entry.conflicts or site.point.scene.summary.phase == "model"
    found = fixed_devices.device_instead(case, origin, placed) if is_local else None
    if not (found and is_bound_to_model):
        return ()
    doubt = found.doubt or "other code may read the variable"
    return rewrites.for_device(case, site, found._replace(doubt=doubt))


def _written(case: Case, entry: Entry, device: Device) -> Port:
    if (alias := entry.alias) and alias.tensor:
        device = Device(f"{alias.tensor}.device", "the tensor may be on another GPU")
    elif alias and alias.flag:
        code = f'{device.code} if {alias.flag} else "cpu"'
        device = device._replace(code=code, doubt=device.doubt or MAY_BE_NOTICED)
    if entry.site.form == "method" and not device.doubt and arguments.own_move(case, entry.site):
        device = device._replace(doubt=_OWN_MOVE)
    return rewrites.for_device(case, entry.site, device)


class Sharing:
    """Grants the wishes of one file."""

    def __init__(self, case: Case, wishes: Sequence[Wish]) -> None:
        wishes = [each for each in wishes if not each.is_global]
        self.case, self.chooser = case, Chooser(case, [each.need for each in wishes])
        self._is_alone = len(wishes) == 1
        self._has_models = all(
            not may_stay and need.gpu == "" and following.models_own(case, need.point)
            for need, may_stay in wishes
        )

    def device(self, need: Need) -> Device | None:
        found = self.chooser.device(need, may_add=not self._has_models)
        return found or (following.models_own(self.case, need.point) if self._has_models else None)

    def port(self, entry: Entry, wish: Wish) -> Port:
        case, site, chooser = self.case, entry.site, self.chooser
        if not wish.may_stay:
            found = self.device(wish.need)
            return _written(case, entry, found) if found else ()
        if wish.is_global and (twin := self._twin(site)):
            return (Rewrite(case.span(site.point), "remove", twin),)
        found = chooser.device(wish.need, may_add=not (self._is_alone or wish.is_global))
        if found and not _keeps_name(site):
            return _written(case, entry, found)
        own = chooser.in_place(site.point)
        return fallbacks.after(case, site, found or own) if own else ()

    def _twin(self, site: Site) -> Device | None:
        user, *others = site.function.users[site.point.at]
        binding = bindings.Binding(site.function, user)
        is_sole = not others and bindings.of_path(site.function, binding.path) == [binding]
        if not (is_sole and site.kind == "cuda" and any(bindings.readers(binding))):
            return None
        return self.chooser.twin(binding.path, site.gpu, site.wants_text)
