"""Gives each of a file's sites a device, so that the file ends up with one choice at most."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from devlint import ir
from devlint.facts import MAY_BE_NOTICED, Device, Repair, Rewrite
from devlint.knowledge import words
from devlint.porting import arguments, following, rewrites, switches
from devlint.porting.chooser import IN_PLACE, Chooser, Need
from devlint.project import loading, roles, targets
from devlint.project.symbols import Function
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.cuda.survey import TracedSite
from devlint.verdicts.repairs import fixed_devices, moves
from devlint.verdicts.repairs.safety import edits
from devlint.verdicts.tracing import Point, Trace

_OWN_MOVE = "the object may have a `cuda` or `to` method of its own"
_MOVED_AGAIN = "the cast that follows it moves the value too"
_NAMING = ("variable", "default", "choice")


class Choosing(NamedTuple):
    """A choice between CUDA and the CPU, which can get MPS in its own place."""

    point: Point


def local_repair(trace: Trace, entry: TracedSite) -> Repair | Need | Choosing:
    """The repair of a site that can do without the file's shared device, or else its need of it."""
    site = entry.site
    if not _is_rewritable(trace, entry):
        return ()
    if site.form in ("method", "following") and site.gpu is None:
        role = "device" if site.form == "following" else arguments.role(trace, site)
        if role != "index":
            is_known = role and not arguments.as_map_location(site)
            return _given_device(trace, site) if is_known else ()
    if site.form == "choice" and rewrites.asks_machine(site):
        return Choosing(site.point)
    if site.form in _NAMING:
        return _follow_operands(trace, entry) or _need(site)
    found = following.device(trace, site, next(iter(entry.placed), None))
    if following.is_move_needless(site, found):
        return rewrites.without_move(trace, site)
    if found is None and site.kind == "xpu" and site.form == "method":
        name = f'"xpu:{site.gpu}"' if site.gpu else '"xpu"'  # That gets its alternatives next.
        return () if site.gpu is None else _with_device(trace, entry, Device(name, "it names XPU"))
    if found is None and site.form == "cast" and _may_be_on_other_gpu(trace, site):
        return ()
    return _with_device(trace, entry, found) if found else _need(site)


def _may_be_on_other_gpu(trace: Trace, site: Site) -> bool:
    """`x.type(torch.cuda.FloatTensor)` leaves `x` on its GPU, where `to` would move it."""
    if site.point.value(site.point.call.callee).cpu_origins or trace.project_uses("selecting"):
        return False
    loaders = loading.import_group(trace.project, trace.module).loaders
    return any(map(targets.names_other_gpu, loaders))


def _is_rewritable(trace: Trace, entry: TracedSite) -> bool:
    site = entry.site
    if (entry.alias and entry.alias.flag is None) or roles.is_test_for_cuda(site.function):
        return False
    if site.form in ("method", "following"):
        return arguments.can_use_to(trace, site)
    if site.form == "default type":
        return site.name == "FloatTensor" and not _uses_default_type(trace)
    if site.form == "cast":
        return len(site.point.call.given) == 1
    return site.form not in ("alias", "type test")


def _uses_default_type(trace: Trace) -> bool:
    """`torch.Tensor(...)` follows the default tensor type, but not the default device."""
    modules = loading.near(trace.project, trace.module, "Tensor")
    functions = (function for each in modules for function in each.mentioning("Tensor"))
    return any(any(each.calls(words("Tensor"))) for each in functions)


def _need(site: Site) -> Need:
    may_stay = site.form in _NAMING or (site.form == "literal" and _keeps_name(site))
    return Need(site.point, "" if may_stay and _keeps_name(site) else site.gpu, may_stay)


def _keeps_name(site: Site) -> bool:
    """Whether it names XPU or a computed GPU, for which no shared choice can stand."""
    return site.gpu is None or site.kind == "xpu"


def _given_device(trace: Trace, site: Site) -> Repair:
    """For `.cuda(device)`."""
    function, at, op = site.function, trace.span(site.point), site.function.op(site.number)
    if isinstance(op, ir.Call) and op.method == "get_device" and function.path(op.callee):
        return (Rewrite(at, "move", Device(f"{function.path(op.callee)}.device")),)
    if site.form == "following" and site.point.value(site.number or 0).doubtful:
        return ()
    device = Device(function.path(site.number), "the device may not be a GPU")
    if site.form == "following":
        device = edits.placing(trace, site.point)(device)
    return (Rewrite(at, "rename", device),)


def _follow_operands(trace: Trace, entry: TracedSite) -> Repair:
    """Replaces `device = "cuda"`, or its uses, with the device of what its tensors meet."""
    site, origin, placed, function = entry.site, entry.site.origin, entry.placed, entry.function
    if site.form == "choice" and (asked := following.tested_tensor(trace, site.point, "")):
        return rewrites.instead_of_choice(trace, site, asked)
    if site.form != "variable" or not (origin and placed):
        return ()
    options = [fixed_devices.replace_variable(trace, origin, placed)]
    options += [fixed_devices.replace_uses(trace, placed)] if entry.failures else []
    for repair in options:
        if repair and not moves.is_doubtful(repair):
            return tuple(Rewrite(move.at, "replace", move.device) for move in repair)
    is_local = function.index and isinstance(function.consumer(site.point.at), ir.Bind)
    is_bound_to_model = entry.failures or site.point.phase == "model"
    found = fixed_devices.device_instead(trace, origin, placed) if is_local else None
    if not (found and is_bound_to_model):
        return ()
    doubt = found.doubt or "other code may read the variable"
    return rewrites.for_device(trace, site, found._replace(doubt=doubt))


def _with_device(trace: Trace, entry: TracedSite, device: Device) -> Repair:
    if (alias := entry.alias) and alias.tensor:
        device = Device(f"{alias.tensor}.device", "the tensor may be on another GPU")
    elif alias and alias.flag:
        code = f'{device.code} if {alias.flag} else "cpu"'
        device = device._replace(code=code, doubt=device.doubt or MAY_BE_NOTICED)
    if entry.site.form == "method" and not device.doubt and arguments.own_move(trace, entry.site):
        device = device._replace(doubt=_OWN_MOVE)
    return rewrites.for_device(trace, entry.site, device)


def fallback_repair(chooser: Chooser, cpu: Point) -> Repair:
    """Only `get_device` can both offer MPS there and obey the setting on the other side."""
    device = chooser.shared(Need(cpu, ""))
    if device is None and switches.in_file(cpu.function.module):
        device = chooser.new_function()
    return rewrites.instead_of_cpu(chooser.trace, cpu, device or IN_PLACE)


def repairs(
    chooser: Chooser, entries: Sequence[TracedSite], tries: Sequence[Repair | Need | Choosing]
) -> Iterator[Repair]:
    """Each site's. One without a device of its own takes the weights that its neighbours follow."""
    pairs, followed = [*zip(entries, tries, strict=True)], dict[Function, Device]()
    for entry, tried in pairs:
        if not isinstance(tried, Need | Choosing) and tried and entry.point.phase == "model":
            if entry.function.own_attributes([tried[0].device.code]):
                followed[entry.function] = Device(tried[0].device.code)
    casts = {(e.function, e.point.call.callee) for e, port in pairs if port and _always_moves(e)}
    for entry, tried in pairs:
        is_plain = isinstance(tried, Need) and tried.gpu == "" and not tried.may_stay
        is_bare = entry.site.form == "method" and not entry.point.call.given
        if is_bare and (entry.function, entry.at) in casts:  # `x.cuda().type(Tensor)` moves twice.
            yield (Rewrite(chooser.trace.span(entry.point), "unmove", Device("", _MOVED_AGAIN)),)
        elif is_plain and entry.function in followed and not entry.point.is_default:
            yield _with_device(chooser.trace, entry, followed[entry.function])
        else:
            yield (
                _shared_repair(chooser, entry, tried)
                if isinstance(tried, Need | Choosing)
                else tried
            )


def _always_moves(cast: TracedSite) -> bool:
    """Whether it is a cast to a tensor type that is CUDA's wherever there is a GPU."""
    return cast.site.form == "cast" and (cast.alias is None or cast.alias.flag == "")


def _shared_repair(chooser: Chooser, entry: TracedSite, need: Need | Choosing) -> Repair:
    """The repair of a site that needs the file's shared device."""
    trace, site = chooser.trace, entry.site
    if isinstance(need, Need) and not need.may_stay:
        found = chooser.device(need)
        return _with_device(trace, entry, found) if found else ()
    gpu = rewrites.gpu_code(site) if site.kind == "cuda" else None
    shared = None if gpu is None else chooser.shared(Need(site.point, gpu))
    if isinstance(need, Choosing):
        whole = shared and rewrites.instead_of_machine_choice(trace, site, shared)
        other = chooser.shared(Need(site.point, "")) or IN_PLACE
        return whole or rewrites.with_mps(trace, site, other)
    if chooser.is_too_early(site.point):
        return rewrites.late_default(trace, site.point, shared, site.wants_text) if shared else ()
    if shared:
        return _with_device(trace, entry, shared)
    found = chooser.choice(need, may_add=len(chooser.needs) != 1 and not need.is_global)
    if found and not _keeps_name(site):
        return _with_device(trace, entry, found)
    return rewrites.with_fallback(trace, site, found or IN_PLACE)
