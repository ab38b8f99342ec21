"""Finds the expressions that name one kind of accelerator: moves, devices and tensor types."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import NamedTuple

from devlint import ir
from devlint.facts import SiteForm
from devlint.flow.summary import Calls
from devlint.flow.transfer import devices
from devlint.flow.values import Origin
from devlint.knowledge import factories, names, porting, words
from devlint.project import bindings, loading
from devlint.project.symbols import Class, Function, Module
from devlint.verdicts.tracing import Point, Trace, guards


class Site(NamedTuple):
    point: Point  # The whole expression, with `torch.device(...)` if a name is in that.
    form: SiteForm
    name: str = "cuda"  # The device, the tensor type, or the parameter that is left out.
    inner: int | None = None  # The register of the device's name, or of the tensor type.
    number: int | None = None  # That of an argument which says which GPU.
    wants_text: bool = False  # Code that may compare or parse it gets the device's name.

    @property
    def function(self) -> Function:
        return self.point.function

    @property
    def kind(self) -> str:
        kind = self.name.partition(":")[0]
        return kind if kind in porting.ACCELERATORS else "cuda"

    @property
    def gpu(self) -> str | None:
        """The number of the GPU that it names, nothing for the current one, or None if computed."""
        if self.number is not None:
            number = self.function.constants.get(self.number, "?")
            return "" if number is None else str(number) if type(number) is int else None
        return None if self.name.endswith(":") else self.name.partition(":")[2]

    @property
    def origin(self) -> Origin | None:
        """Its origin in the flow analysis, if it puts values on the current GPU."""
        places = (self.point.at, self.inner)
        made = self.point.frame.summary.origins
        own = (o for o in made if o.cause == "cuda" and o.function is self.function)
        return next((o for o in own if o.at in places and o.role != "placed"), None)


def moves(trace: Trace) -> Iterator[Site]:
    """The calls of `.cuda()` and `.xpu()`."""
    for point in trace.points(trace.module.mentioning(*porting.MOVING_METHODS)):
        op = point.op
        if not isinstance(op, ir.Call) or op.method not in porting.MOVING_METHODS:
            continue
        receiver = point.value(op.callee)
        own = receiver.data.method(op.method) if type(receiver.data) is Class else None
        # An object's own `cuda` counts if it calls another one without asking if there is a GPU.
        is_relay = own and own.name in own.code.mentions and "is_available" not in own.code.mentions
        is_handled = own and receiver.kind == "object" and not is_relay
        if receiver.kind in ("library", "namespace") or is_handled:
            continue
        index = op.argument(0, "device")
        given = None if index is None else point.value(index)
        is_following = given and given.kind == "device" and devices.subject(given).anchors
        if given and given.kind == "device" and (name := _accelerator(point.function.op(index))):
            yield Site(point, "method", name)
        else:
            yield Site(point, "following" if is_following else "method", op.method, number=index)


def device_name(op: ir.Op) -> str:
    """The device that a string names, which is "cuda:" for `f"cuda:{rank}"`."""
    return "cuda:" if isinstance(op, ir.Gpu) else op.text if isinstance(op, ir.Device) else ""


def _accelerator(op: ir.Op) -> str:
    return "" if (name := device_name(op)).startswith("cpu") else name


def omissions(trace: Trace) -> Iterator[Site]:
    """The calls that leave a device at a default of CUDA."""
    for origin in trace.origins("cuda"):
        if origin.role == "omitted" and trace.placements(origin):
            yield Site(trace.birth(origin), "omitted", origin.name, wants_text=True)


def literals(trace: Trace) -> Iterator[Site]:
    module = trace.module
    naming = [n for n, code in enumerate(module.code.functions) if code.names_accelerator]
    if not (naming and (_uses_torch(module) or _holds_settings(trace))):
        return
    for point in trace.points([*map(module.function, naming)]):
        if name := _accelerator(point.op):
            whole, index = wrapped(point.function, point.at)
            site = Site(point.to(whole), "literal", name, point.at, index)
            if found := _by_use(trace, site._replace(wants_text=whole == point.at)):
                yield found


def _uses_torch(module: Module) -> bool:
    return module.uses_torch or bool(module.packages & porting.DEVICE_PACKAGES)


def _holds_settings(trace: Trace) -> bool:
    """Whether it imports no library that could take the device, and torch code imports it."""
    module = trace.module
    if not module.packages <= sys.stdlib_module_names | porting.SETTINGS_PACKAGES:
        return False
    return any(map(_uses_torch, loading.importers(trace.project, module) or ()))


def wrapped(function: Function, name: int) -> tuple[int, int | None]:
    """The `torch.device(...)` around a device's name, or else the name, and the index given."""
    for at in function.users.get(name, ()):
        op = function.op(at)
        if isinstance(op, ir.Call) and bindings.qualified(function, at) == "torch.device":
            return at, next((each for each in op.given if each != name), None)
    return name, None


def gets_index(function: Function, name: int) -> bool:
    """For the names in `torch.device("cuda" if ... else "cpu", rank)`, which are kinds alone."""
    whole = name
    while isinstance(function.consumer(whole), ir.Choose):
        whole = function.users[whole][0]
    return whole != name and wrapped(function, whole)[1] is not None


def _by_use(trace: Trace, site: Site) -> Site | None:
    """The site with the form that its use gives it, or None if it isn't used as a device."""
    function, whole = site.function, site.point.at
    if name := next((each.name for each in function.code.parameters if each.default == whole), ""):
        is_device = not site.wants_text or names.is_device(name) or name in porting.DEVICE_KEYWORDS
        is_device = is_device or _is_given_as_device(function, name)
        wants_text = site.wants_text and not _is_only_placed_on(function, name)
        return site._replace(form="default", wants_text=wants_text) if is_device else None
    if (user := function.user(whole)) is None:
        return None
    match op := function.op(user):
        case ir.Call():
            return _as_argument(trace, site, site.point.to(user))
        case ir.Choose():
            outer = site.point.to(wrapped(function, user)[0])
            is_text = site.wants_text and outer.at == user
            used = _by_use(trace, site._replace(point=outer, wants_text=is_text))
            return used and site._replace(form="choice", wants_text=used.wants_text)
        case ir.Or():
            return site._replace(form="default")
        case ir.Mapping():
            keys = (k or 0 for k, v in zip(op.keys, op.values, strict=True) if v == whole)
            is_device = any(function.constants.get(key) in porting.DEVICE_KEYWORDS for key in keys)
            return site._replace(form="default") if is_device else None
        case ir.Bind() | ir.Store() | ir.Return():
            return _as_variable(trace, site, user)
    return site if isinstance(op, ir.With) else None


def _is_only_placed_on(function: Function, name: str) -> bool:
    """Whether a parameter goes nowhere but to `.to` and torch, which take it in any form."""
    if function.code.closures or "locals" in function.code.mentions or function.name == "__init__":
        return False  # A framework may save a constructor's arguments.
    for at in function.users.get(~function.code.slots.index(name), ()):
        is_torch = guards.library_call(function, at).startswith("torch.")
        if not (is_torch or ir.method(function.op(at)) == "to"):
            return False
    return True


def _is_given_as_device(function: Function, name: str) -> bool:
    firsts = (op.arguments[0] for op in function.calls(words("to device")) if op.arguments)
    return name in function.device_arguments or name in map(function.path, firsts)


def _as_argument(trace: Trace, site: Site, call: Point) -> Site | None:
    function, op, whole = site.function, call.call, site.point.at
    callee, name = bindings.qualified(function, call.at), function.callee_name(op)
    keyword = next((key for key, register in op.keywords if register == whole), "")
    is_torch = callee.startswith("torch") or (not callee and op.method in ("to", "to_empty"))
    is_torch = is_torch or (not callee and op.method in factories.NEW)
    if (
        name in porting.MOVING_METHODS
        or callee in porting.AUTOCASTS | porting.SCALERS
        or op.callee == whole
    ):
        return None
    if callee.startswith("torch.cuda.") or name == "init_device_mesh":
        return None
    texts = (function.constants.get(each) for each in op.arguments)
    is_for_device = any(type(each) is str and names.is_device(each.strip("-")) for each in texts)
    if keyword == "default" and function.is_class_body:  # As in `field(default="cuda")`.
        bind = function.consumer(call.at)
        is_for_device = isinstance(bind, ir.Bind) and names.is_device(function.path(bind.slot))
    if is_for_device and (keyword == "default" or name in ("get", "pop", "getenv", "getattr")):
        return site._replace(form="default")
    is_first = op.arguments[:1] == (whole,) and name in ("to", "set_default_device")
    is_mapped = callee == "torch.load" and op.arguments[1:2] == (whole,)
    is_device = is_first or is_mapped or keyword in porting.DEVICE_KEYWORDS
    if not (is_device or not site.wants_text or any(map(names.is_device, filled_by(call, whole)))):
        return None
    is_foreign = callee and not is_torch and callee.partition(".")[0] not in porting.DEVICE_PACKAGES
    return None if is_foreign else site._replace(wants_text=site.wants_text and not is_torch)


def filled_by(call: Point, register: int) -> Iterator[str]:
    """The parameter of a project's function that gets an argument."""
    summary = call.frame.summary
    for event in summary.events:
        if isinstance(event, Calls) and event.at == call.at and event.given:
            pairs = zip(event.callee.function.code.parameters, event.given, strict=True)
            yield from (each.name for each, value in pairs if value is summary.values[register])


def _as_variable(trace: Trace, site: Site, user: int) -> Site | None:
    function, origin = site.function, site.origin
    is_returned = isinstance(function.op(user), ir.Return)
    name = function.name if is_returned else bindings.Binding(function, user).name
    is_placing = origin and trace.placements(origin)
    is_device = not site.wants_text or is_placing or names.is_device(name) or ":" in site.name
    if not (is_device or (is_returned and _is_device_to_a_caller(trace, site))):
        return None
    is_parameter = any(each.name == name for each in function.code.parameters)
    is_default = not is_returned and (is_parameter or _holds_fields(function))
    form: SiteForm = "default" if is_default else "variable"
    return site._replace(form="choice" if alternatives(site) else form)


def _is_device_to_a_caller(trace: Trace, site: Site) -> bool:
    """Whether a function's result is used as one. A caller that returns it isn't followed."""
    calls = trace.callers.calls(site.function) if site.inner is not None else ()
    points = (trace.point(caller.function, call.at) for caller, call in calls)
    return any(_by_use(trace, site._replace(point=each, inner=None)) for each in points)


def _holds_fields(function: Function) -> bool:
    """Whether it is the body of a class whose variables are its constructor's defaults."""
    owner = function.owner if function.is_class_body else None
    marks = (*owner.code.decorators, *owner.library_bases) if owner else ()
    return any(each.rpartition(".")[2] in porting.RECORDS for each in marks)


def alternatives(site: Site) -> list[int]:
    """The registers of what a device's variable, or its function's result, is on other paths."""
    function, found = site.function, []
    whole = wrapped(function, site.point.at)[0]
    while isinstance(op := function.consumer(whole), ir.Choose):
        found += [each for each in op.results if each != whole]
        whole = wrapped(function, function.users[whole][0])[0]
    own = len(found)
    if isinstance(op, ir.Return):
        found += [each.value for _, each in function.ops(ir.Return) if each.value != whole]
    elif isinstance(op, (ir.Bind, ir.Store)):
        user, blocks = function.users[whole][0], function.order.blocks
        for other in bindings.in_function(function, function.path(op.slot)):
            if other.at != user and (any(blocks(user)) or any(blocks(other.at))):
                found.append(other.value)
    leaves = [leaf for register in found for leaf in _options(function, register)]
    if [*map(function.op, found[:own])] == [ir.Device("cpu")]:  # It is a whole choice by itself.
        return found[:own] + [each for each in leaves if _accelerator(function.op(each))]
    return leaves


def _options(function: Function, register: int) -> list[int]:
    """The names in `torch.device("cuda" if ... else "cpu")` and the like."""
    match function.op(register):
        case ir.Call(_, _, (name, *_)) if bindings.qualified(function, register) == "torch.device":
            return _options(function, name)
        case ir.Choose(results=(first, second)):
            return _options(function, first) + _options(function, second)
    return [register]


def current_devices(trace: Trace) -> Iterator[Site]:
    """Where `torch.cuda.current_device()` is given as a device."""
    for point in trace.points(trace.module.mentioning("current_device")):
        if guards.library_call(point.function, point.at) == porting.CURRENT:
            whole = point.to(wrapped(point.function, point.at)[0])
            found = _by_use(trace, Site(whole, "literal", wants_text=whole == point))
            if found and found.form == "literal" and not found.wants_text:
                yield found
