"""Where a name gets its value, as the operations alone show it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from devlint import ir
from devlint.ir.code import Assigned
from devlint.project import loading
from devlint.project.imports import Project
from devlint.project.symbols import Function, Module


class Binding(NamedTuple):
    """An assignment: `x = ...` or `self.x = ...`."""

    function: Function
    at: int

    @property
    def op(self) -> ir.Bind | ir.Store:
        op = self.function.code.ops[self.at]
        assert isinstance(op, (ir.Bind, ir.Store))
        return op

    @property
    def value(self) -> int:
        return self.op.value

    @property
    def path(self) -> str:
        return self.function.path(self.op.slot)

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]


def qualified(function: Function, register: int) -> str:
    """The name of what a register or a call's callee stands for, if that is in a library."""
    spelled, op = function.spelling(register), function.op(register)
    if not spelled or (isinstance(op, ir.Call) and not function.path(op.callee)):
        return ""
    found, first = function.module.resolve(spelled), spelled.partition(".")[0]
    if not isinstance(found, str):
        return ""
    is_imported = isinstance(function.module.code.names.get(first), ir.Import)
    return "" if function.index and not is_imported and function.hides(first) else found


def in_function(function: Function, path: str) -> list[Binding]:
    found = (Binding(function, at) for at in function.assignments)
    return [each for each in found if each.path == path]


def of(function: Function, register: int) -> list[Binding]:
    """All that give a variable, global or attribute its value. A parameter has none."""
    is_outer = isinstance(function.op(register), ir.Global) and register < function.code.start
    home = function.module.function(function.code.parent or 0) if is_outer else function
    return of_path(home, function.path(register))


def of_path(function: Function, path: str) -> list[Binding]:
    module, (holder, _, name) = function.module, path.rpartition(".")
    if not path or any(each.name == path for each in function.code.parameters):
        return []
    owner = function.outermost.owner
    if owner and function.outermost.own_attributes([path]) == [name]:
        methods = (method for each in owner.ancestors for method in each.methods)
        return [each for method in methods for each in in_function(method, path)]
    if own := in_function(function, path):
        return own if function.index or holder else _of_global(module, name, set()) or own
    if function.index:
        return of_path(module.function(function.code.parent or 0), path)
    home = module.resolve(holder) if holder else module
    return _of_global(home, name, set()) if isinstance(home, Module) else []


def _of_global(module: Module, name: str, seen: set[Module]) -> list[Binding]:
    if module in seen or not module.code.functions:
        return []
    seen.add(module)
    entry = module.code.names.get(name)
    if isinstance(entry, Assigned):
        changing = (f for f in module.functions()[1:] if (name, "=") in f.code.changes)
        return [each for f in (module.function(0), *changing) for each in in_function(f, name)]
    for source in [entry] if entry else reversed(module.code.star_imports):
        if isinstance(source, ir.Import) and (home := module.find(source.module, source.level)):
            if found := _of_global(home, source.member or name, seen):
                return found
    return []


def expression(project: Project, function: Function, register: int) -> tuple[Function, int]:
    """What a name that is bound once stands for, or else the register itself."""
    seen = {(function, register)}
    while len(found := of(function, register)) == 1 and not _is_set_outside(project, found[0]):
        function, register = found[0].function, found[0].value
        if (function, register) in seen:
            break
        seen.add((function, register))
    return function, register


def _is_set_outside(project: Project, binding: Binding) -> bool:
    """Whether other code assigns an attribute of this name, of a module or of an object."""
    home, name = binding.function, binding.name
    if home.index and isinstance(binding.op, ir.Bind):
        return False
    for module in (home.module, *loading.takers(project, home.module, name)):
        for index, path in module.assigned.get(name, ()):
            method = module.function(index).outermost
            if method.owner and method.own_attributes([path]) == [name]:
                if home.owner in method.owner.ancestors[1:]:
                    return True
            elif (module.function(index), path) != (home, binding.path):
                return True
    return False


def readers(binding: Binding) -> Iterator[tuple[Function, int]]:
    """The operations of its own file that may read it."""
    name, module = binding.name, binding.function.module
    for function in dict.fromkeys([binding.function, *module.mentioning(name)]):
        ops = function.code.ops
        for register, users in function.users.items():
            if function.path(register) == name and binding in of(function, register):
                for at in users:
                    if not isinstance(op := ops[at], ir.Bind) or op.value == register:
                        yield function, at
        for at, op in enumerate(ops if isinstance(binding.op, ir.Store) else ()):
            if name and ir.member(op) == name and _may_hold(function, op, binding):
                users = function.users.get(at, [at]) if isinstance(op, ir.Attribute) else [at]
                yield from ((function, each) for each in users)


def _may_hold(function: Function, read: ir.Op, binding: Binding) -> bool:
    """Whether the `a` of a read `a.mask` may be the `b` of a binding `b.mask = ...`."""
    path, method = f"{function.path(ir.base(read))}.{ir.member(read)}", function.outermost
    if isinstance(function.module.resolve(path), str):
        return False
    own, other = method.owner, binding.function.owner
    if own and other and method.own_attributes([path]) == [ir.member(read)]:
        return own in other.ancestors or other in own.ancestors
    return True


def is_exported(project: Project, binding: Binding) -> bool:
    """Whether another file may read it, or code that isn't lowered."""
    module, name = binding.function.module, binding.name
    if binding.function.is_class_body or "locals" in binding.function.code.mentions:
        return True
    if binding.function.index and isinstance(binding.op, ir.Bind):
        return (name, "=") in binding.function.code.changes
    if name in module.function(0).constants.values() or name in module.code.unlowered:
        return True
    others = loading.takers(project, module, name)
    if isinstance(binding.op, ir.Store):
        return any(name in each.mentions for each in others)
    return any(loading.may_take(each, name) for each in others)
