"""Where `torch.set_default_device` and similar calls are in force."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from devlint import ir
from devlint.knowledge import factories, safety
from devlint.project import bindings, callers, loading
from devlint.project.imports import Project
from devlint.project.symbols import Class, Function, Module


class Setting(NamedTuple):
    """A call such as `torch.set_default_device("cuda")`."""

    function: Function
    at: int
    is_cpu: bool
    is_run: bool  # Its own file shows that its function runs, or that it starts a program.


def settings(module: Module) -> list[Setting]:
    return module.remember(("default device",), lambda: [*_settings(module)])


def _settings(module: Module) -> Iterator[Setting]:
    for function in module.mentioning(*factories.DEFAULT_DEVICE_SETTERS):
        outer = function.outermost
        may_be_entry = not outer.index or outer.owner or outer.code.decorators
        used = map(module.resolve, outer.code.mentions)
        starts_program = any(isinstance(each, Function | Class) for each in used)
        is_run = bool(may_be_entry or starts_program or module.mentioning(outer.name))
        for call in function.calls(factories.DEFAULT_DEVICE_SETTERS):
            given = next(iter(call.given), 0)
            spelled = function.constants.get(given, function.path(given))
            is_cpu = spelled is None or str(spelled).removeprefix("torch.") in factories.LEGACY
            is_cpu = is_cpu or function.op(given) == ir.Device("cpu")
            yield Setting(function, function.code.ops.index(call), is_cpu, is_run)


def in_force(function: Function) -> list[Setting]:
    """Those of its own file that may have run before it."""
    own, outer = settings(function.module), function.outermost
    return [each for each in own if each.is_run or each.function.outermost is outer]


def set_from_elsewhere(project: Project, module: Module) -> Setting | None:
    """Another file calls this one's setter, or a script at the top or beside it has its own."""
    for each in settings(module):
        needs_caller = not (each.is_cpu or each.is_run)
        if needs_caller and any(callers.possible_callers(project, each.function)):
            return each
    for script in project.holding(module, sorted(factories.DEFAULT_DEVICE_SETTERS)):
        is_beside = os.path.dirname(script.path) == os.path.dirname(module.path)
        is_script = script.has_main
        found = next((each for each in settings(script) if each.is_run and not each.is_cpu), None)
        if found and is_script and (is_beside or len(project.dotted_path(script)) == 1):
            if module in loading.loaded_by(script):
                return found
    return None


def scopes_around(
    project: Project, module: Module, callees: frozenset[str]
) -> Iterator[tuple[Function, int]]:
    """Each `with torch.device(...)` around a call of something with one of these names."""
    for each in chain([module], project.holding(module, ["with+torch.device"])):
        for function in each.mentioning(*callees):
            for at, scope in function.ops(ir.With):
                inside = (op for op in function.code.ops[at : scope.end] if type(op) is ir.Call)
                is_device = any(_is_accelerator(function, n) for n in scope.managers)
                if is_device and not callees.isdisjoint(map(function.callee_name, inside)):
                    yield function, at


def _is_accelerator(function: Function, manager: int) -> bool:
    op = function.op(manager)
    if not isinstance(op, ir.Call) or bindings.qualified(function, manager) != "torch.device":
        return False
    given = op.argument(0) or 0
    return function.op(given) != ir.Device("cpu") and given not in function.constants


def may_be_set_in(function: Function) -> bool:
    """Whether it has a setter, or a `with` that may be one. That is enough to doubt a fix."""
    managers = (n for op in function.code.ops if isinstance(op, ir.With) for n in op.managers)
    is_scoped = any("device" in function.spelling(each).lower() for each in managers)
    return is_scoped or not safety.DEFAULT_DEVICES.isdisjoint(function.code.mentions)
