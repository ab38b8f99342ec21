"""Verdicts on what keeps a ported project's `get_device` from obeying the user's switch.

A default or a global that would ask for the device before `set_device` asks when it is used.
"""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.facts import Device, EarlyChoice, IgnoredSwitch, Rating, Repair, Rewrite
from devlint.ir.code import operands
from devlint.porting import rewrites, startup, switches
from devlint.porting.chooser import Chooser
from devlint.project import bindings, choosers, loading
from devlint.project.symbols import Function, Module
from devlint.verdicts.repairs import spelling
from devlint.verdicts.tracing import At, Point, Trace, guards

_RATING = Rating("warning", ("cuda", "mps"), "it fails only if the user picks another device")
_OBEYS = "the device then follows the user's switch"


def ignored_switches(trace: Trace, chooser: Chooser) -> Iterator[IgnoredSwitch]:
    """A script has a switch, and doesn't pass it to the `set_device` of the code that it loads."""
    module, found = trace.module, switches.in_file(trace.module)
    function = chooser.function if found else None
    setter = function and choosers.setter_of(function)
    if not (function and setter) or _calls_of(module, setter):
        return
    own = (trace.point(*each) for each in _calls_of(module, function))
    is_asked = any(not (_is_option_default(each) or guards.of(trace, each)) for each in own)
    if is_asked or any(_calls_of(each, function) for each in loading.loaded_by(module)):
        for each in found:
            named = None if each.is_cpu_by_default else chooser.named(setter, each.function)
            at = trace.span(At(each.function, max(each.at, each.function.code.start)))
            yield IgnoredSwitch(
                at, _RATING, path=each.path, kind=each.kind, setter=named, is_first=each.at < 0
            )


def _calls_of(module: Module, callee: Function) -> list[At]:
    users = module.mentioning(callee.name)
    calls = ((each, at, op) for each in users for at, op in each.ops(ir.Call))
    return [At(each, at) for each, at, op in calls if module.resolve(each.callee(op)) is callee]


def early_choices(trace: Trace) -> Iterator[EarlyChoice]:
    """`get_device()` is called on import, before any switch can have been read."""
    module = trace.module
    entries = (name for name, entry in module.code.names.items() if name.endswith("_device"))
    for chooser in (each for each in map(module.resolve, entries) if isinstance(each, Function)):
        setter = choosers.is_chooser(chooser) and choosers.setter_of(chooser)
        if not setter:
            continue
        own = _calls_of(module, setter)
        loaders = loading.import_group(trace.project, module).loaders
        if not (own or any(_calls_of(each, setter) for each in loaders)):
            continue
        for call in (trace.point(*each) for each in _calls_of(module, chooser)):
            if _is_early(call, own):
                repair = _postponed(trace, call)
                yield EarlyChoice(trace.span(call), _RATING, repairs=(repair,) * bool(repair))


def _is_option_default(call: Point) -> bool:
    whole = rewrites.with_text(call.function, call.at)
    return ir.method(call.function.consumer(whole)) == "add_argument"


def _is_early(call: Point, setting: list[At]) -> bool:
    function = call.function
    if _is_option_default(call):
        return False
    if call.is_default or function.index:
        return call.is_default
    is_set = any(each.function is function and each.at < call.at for each in setting)
    return not (is_set or startup.is_under_main(function, call.at))


def _postponed(trace: Trace, call: Point) -> Repair:
    """Has a default, or each use of a global, ask when it runs."""
    function, whole = call.function, rewrites.with_text(call.function, call.at)
    code = spelling.code_of(function, call.at)
    device = Device(code if whole == call.at else f"str({code})", _OBEYS)
    if not code or call.is_default:
        return rewrites.late_default(trace, call.to(whole), device) if code else ()
    user = function.user(whole)
    if user is None or not isinstance(function.op(user), ir.Bind):
        return ()
    binding = bindings.Binding(function, user)
    if bindings.of_path(function, binding.path) != [binding]:
        return ()
    if bindings.is_exported(trace.project, binding):
        return ()
    found = [Rewrite(trace.span(call.to(user)), "remove", Device("", _OBEYS))]
    for reader, at in bindings.readers(binding):
        reads = (n for n in operands(reader.op(at)) if reader.path(n) == binding.path)
        spans = [span for n in reads for span in trace.spans(At(reader, at), n)]
        if not spans or (reader.index and reader.hides(code.partition("(")[0])):
            return ()
        found += [Rewrite(span, "replace", device) for span in spans]
    return tuple(dict.fromkeys(found[::-1]))
