"""Finds the setting with which a script's user picks the device, as in `--device cpu`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from devlint import ir
from devlint.facts import SwitchKind
from devlint.knowledge import names, operations, porting, words
from devlint.porting import startup
from devlint.project import bindings, choosers, loading
from devlint.project.iteration import breadth_first
from devlint.project.symbols import Class, Function, Module
from devlint.verdicts.cuda import sites
from devlint.verdicts.tracing import guards

_Option = tuple[Function, ir.Call]  # A call of `add_argument`.


class Switch(NamedTuple):
    function: Function
    at: int  # From here on it has its final value. -1 is the start of the function.
    path: str  # Such as `args.device`.
    kind: SwitchKind
    is_cpu_by_default: bool = False


def in_file(module: Module) -> list[Switch]:
    return module.remember(in_file, lambda: _in_file(module))


def _in_file(module: Module) -> list[Switch]:
    holders = [*_settings(module)]
    for function, name, options in holders:
        is_read = is_used_as_device(function, f"{name}.device")
        found = []
        for setting in dict.fromkeys([*options, *["device"] * is_read]):
            option = options.get(setting)
            if kind := _kind(module, setting, option):
                # Code that is handed the settings may go on to change this one.
                later = ((f, n) for f, n, _ in holders if bindings.in_function(f, f"{n}.{setting}"))
                home, holder = next(later, (function, name))
                path = f"{holder}.{setting}"
                changes = (
                    b.at for each in (holder, path) for b in bindings.in_function(home, each)
                )
                stores = bindings.in_function(home, path)
                if stores and _overwrites(stores[-1], holder):
                    continue
                is_cpu = _is_cpu_by_default(kind, option)
                found.append(Switch(home, max(changes, default=-1), path, kind, is_cpu))
        if found:  # Where there is a device, the script has worked the other settings into it.
            return [each for each in found if each.kind == "name"] or found
    return []


def _overwrites(store: bindings.Binding, holder: str) -> bool:
    """`args.device = "cuda" if torch.cuda.is_available() else "cpu"` leaves the user no say."""
    function = store.function
    parts = [function.spelling(each) for each in function.sources(store.value)]
    is_sure = startup.always_runs(function, store.at)
    return is_sure and not any(each.startswith(f"{holder}.") for each in parts)


def _is_cpu_by_default(kind: SwitchKind, option: _Option | None) -> bool:
    if option is None:
        return False
    function, op = option
    given, action = op.argument(None, "default"), op.argument(None, "action")
    implied = function.constants.get(action or 0) == "store_false"
    default = implied if given is None else function.constants.get(given)
    if kind == "index":
        return type(default) is int and default < 0
    if kind.endswith("flag"):
        return bool(default) == (kind == "cpu flag")
    return function.op(given) == ir.Device("cpu")


def _settings(module: Module) -> Iterator[tuple[Function, str, dict[str, _Option]]]:
    """The variables in which a script keeps its settings, each with its options, parsed first."""
    top, others = module.function(0), list[tuple[Function, str, dict[str, _Option]]]()
    if not (
        module.has_main or not porting.PARSING.isdisjoint(module.mentions) or startup.acts(module)
    ):
        return
    mains = {module.resolve(top.callee(op)): op for _, op in top.ops(ir.Call)}
    for function in module.functions():
        is_main = function is top or function in mains
        if not (is_main or function.mentions(porting.PARSING)):
            continue
        returned = {n for _, op in function.ops(ir.Return) for n in function.subtree(op.value)}
        for at, op in function.ops(ir.Bind):
            if op.slot not in returned and startup.always_runs(function, at):
                name = function.path(op.slot)
                if options := _options(function, op.value):
                    yield function, name, options
                elif is_main and names.is_settings(name):
                    others.append((function, name, {}))
        for number, parameter in enumerate(function.code.parameters if function in mains else ()):
            given = mains[function].argument(number, parameter.name)
            if given is not None and (options := _options(top, given)):
                yield function, parameter.name, options
            elif names.is_settings(parameter.name):
                others.append((function, parameter.name, {}))
    yield from others if module.has_main else ()


def _options(function: Function, register: int) -> dict[str, _Option]:
    """If the register is what a parser returns, its options by their attributes."""
    found: dict[str, _Option] = {}
    parsing = _parsing(function, register, set())
    builders = [*breadth_first([parsing] if parsing else [], _builders)]
    if any("add_subparsers" in each.code.mentions for each in builders):
        return {}  # Which options there are depends on the command.
    for each in builders:
        for at, op in each.ops(ir.Call):
            if op.method == "add_argument" and startup.always_runs(each, at):
                flags = (str(each.constants.get(n)) for n in op.arguments)
                spelled = next((flag[2:] for flag in flags if flag.startswith("--")), "")
                name = each.constants.get(op.argument(None, "dest") or 0, spelled)
                found[str(name).replace("-", "_")] = (each, op)
    return found


def _parsing(function: Function, register: int, seen: set[Function]) -> Function | None:
    """The function whose `parse_args` gives this value, which helpers may have handed on."""
    op = function.op(register)
    if isinstance(op, ir.Unpack) and not op.index:
        source = function.op(op.source)
        return function if ir.method(source) == "parse_known_args" else None
    if ir.method(op) == "parse_args" and _callee(function, register) is None:
        return function
    callee = _callee(function, register)
    if callee is None or callee in seen:
        return None
    for _, result in callee.ops(ir.Return):
        for each in callee.bound.get(result.value, [result.value]):
            if found := _parsing(callee, each, seen | {callee}):
                return found
    return None


def _callee(function: Function, register: int) -> Function | None:
    """The project's function that is called, also as in `Options().parse()`."""
    op = function.op(register)
    if not isinstance(op, ir.Call):
        return None
    holder = function.module.resolve(function.spelling(op.callee)) if op.method else None
    known = function.owner if op.callee == ~0 and function.takes_self else holder
    found = function.module.resolve(function.callee(op))
    found = known.method(op.method) if isinstance(known, Class) else found
    return found if isinstance(found, Function) else None


def _builders(function: Function) -> Iterator[Function]:
    """The code that may add options to the parser that this function uses."""
    for at, op in function.ops(ir.Call):
        if (callee := _callee(function, at)) and "add_argument" in callee.code.mentions:
            if not callee.mentions(porting.PARSING):
                yield callee
        elif op.method in porting.PARSING:
            yield from (each.function for each in bindings.of(function, op.callee))


def _kind(module: Module, setting: str, option: _Option | None) -> SwitchKind | None:
    """What the project's use of a setting shows it to be."""
    if setting not in porting.SWITCHES:
        return None
    loaded = chain([module], islice(loading.loaded_by(module), loading.MAX_GROUP))
    users = [function for each in loaded for function in each.mentioning(setting)]
    tests = [(each, part) for each in users for part in _deciding(each, setting)]
    if any(guards.finds_index(f, f.user(part) or 0) is not None for f, part in tests):
        return "index"
    given = option and option[1].argument(None, "default")
    default = option[0].constants.get(given, "") if option and given is not None else None
    if setting == "device":
        is_name = (default is not None or not option) and any(map(_uses_setting_as_device, users))
        is_name = is_name and not (option and given in option[0].constants)
        is_name = is_name or bool(option and given is not None and _names_gpu(option[0], given))
        is_other = type(default) is str and default.strip("0123456789,") not in porting.ANY_DEVICE
        return None if is_other or type(default) is int else "name" if is_name else "word"
    # `--gpu 0` and `--cuda 0` may be the first GPU.
    is_flag = type(default) is bool or (type(default) is int and (default == 1 or "_" in setting))
    is_flag = is_flag or bool(option and option[1].argument(None, "action") is not None)
    if not (is_flag and any(not isinstance(f.consumer(part), ir.Compare) for f, part in tests)):
        return None
    return "gpu flag" if names.means_gpu(setting) else "cpu flag"


def _names_gpu(function: Function, default: int) -> bool:
    """`default="cuda:0"`, or what a port has made of that."""
    return any(
        sites.device_name(function.op(each)).startswith("cuda")
        or choosers.called_at(function, each)
        for each in function.subtree(default)
    )


def _uses_setting_as_device(function: Function) -> bool:
    holders = (each.removesuffix(".device") for each in function.code.slots)
    return any(is_used_as_device(function, f"{h}.device") for h in holders if names.is_settings(h))


def is_used_as_device(function: Function, path: str) -> bool:
    """`x.to(args.device)`, `device=args.device` in torch, or `args.device = torch.device(...)`."""
    for value in (each.value for each in bindings.in_function(function, path)):
        is_made = guards.library_call(function, value) == "torch.device"
        if is_made or choosers.called_at(function, value):
            return True
    for at, op in function.ops(ir.Call):
        is_torch = bindings.qualified(function, at).startswith("torch.")
        is_first = op.method == "to" or (is_torch and op.method == "device")
        given = op.argument(0 if is_first else None, "device") if is_first or is_torch else None
        choice = function.op(given)
        if path in map(function.path, choice.results if isinstance(choice, ir.Choose) else [given]):
            return True
    return False


def _deciding(function: Function, setting: str) -> Iterator[int]:
    """The reads of a setting in the tests that decide on a move or on a device."""
    ops = function.code.ops
    for at, op in enumerate(ops):
        if isinstance(op, (ir.If, ir.Choose)) and any(map(_places, ops[at + 1 : op.end])):
            parts = function.sources(op.test)
            yield from (n for n in parts if function.path(n).endswith(f".{setting}"))


def _places(op: ir.Op) -> bool:
    return isinstance(op, (ir.Device, ir.Gpu)) or ir.method(op) in operations.SENDING | words("cpu")
