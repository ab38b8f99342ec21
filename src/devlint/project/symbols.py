"""Modules, classes and functions, and the lookup of names among them.

Looking one up makes the cached result depend on its file, and for a class on its bases' files.
"""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from devlint import ir
from devlint.ir.code import (
    CLASS_BODY,
    NO_OPERATION,
    Assigned,
    ModuleCode,
    Parameter,
    operands,
    path_of,
)
from devlint.ir.order import Order
from devlint.knowledge import factories, layers, operations
from devlint.project.files import Files
from devlint.project.iteration import breadth_first, grouped

T = TypeVar("T")
Op = TypeVar("Op", bound=ir.Op)
_MAX_STAR_IMPORTS = 40  # Searching more would mean reading most of a library for one name.
_STAR_EXPORTS = {
    "torch": factories.ALL | {"device", "get_device"},
    "torch.nn": layers.STATEFUL | {"Module"},
}


class Variable(NamedTuple):
    module: Module
    name: str


class Module:
    def __init__(
        self,
        path: str,
        code: ModuleCode,
        files: Files,
        find: Callable[[Module, str, int], Module | None],
    ) -> None:
        self.path, self.code, self.files, self._find = path, code, files, find
        self.memo: dict[Any, Any] = {}  # Whatever has been worked out about it.
        self.found: set[Module] = set()  # Those that its imports have led to.
        self._linking: set[int] = set()

    @property
    def stem(self) -> str:
        """Its path without an extension, or its package's folder."""
        return self.path.removesuffix(".py").removesuffix(os.sep + "__init__")

    def forget(self) -> None:
        """Break its cycles, so that its memory is freed without a garbage collection."""
        for key, (known, _) in self.memo.items():
            if type(key) is int:  # A function or a class.
                vars(known).clear()
        self.memo.clear()
        self.found.clear()

    def remember(self, key: object, compute: Callable[[], T]) -> T:
        """Something about this file, worked out once."""
        return self.files.remember(self.memo, key, compute)

    def function(self, index: int) -> Function:
        known: tuple[Function, int] | None = self.memo.get(index)
        if known is None:
            return self.files.remember(self.memo, index, lambda: Function(self, index))
        self.files.used |= known[1]  # As `remember` would, on a path too hot for its overhead.
        return known[0]

    def class_(self, index: int) -> Class | None:
        if index in self._linking:  # It is its own base.
            return None
        self._linking.add(index)
        try:
            return self.files.remember(self.memo, ~index, lambda: Class(self, index))
        finally:
            self._linking.remove(index)

    def functions(self) -> list[Function]:
        return [*map(self.function, range(len(self.code.functions)))]

    def classes(self) -> list[Class]:
        return [*filter(None, map(self.class_, range(len(self.code.classes))))]

    def mentioning(self, *names: str) -> list[Function]:
        """The functions that use one of these names, or an alias that it is imported under."""
        found = {index for name in names for index in self.mentions.get(name, ())}
        return [*map(self.function, sorted(found))]

    @cached_property
    def mentions(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, code in enumerate(self.code.functions):
            for name in code.mentions:
                found.setdefault(name, []).append(index)
        for alias, name in self._aliases.items():
            found[name] = [*found.get(name, ()), *found.get(alias, ())]
        return found

    @cached_property
    def assigned(self) -> dict[str, list[tuple[int, str]]]:
        """By an attribute's name, the functions that assign it, each with the whole path."""
        found: dict[str, list[tuple[int, str]]] = {}
        for index, code in enumerate(self.code.functions):
            for path in (path for path, how in code.changes if how == "=" and "." in path):
                found.setdefault(path.rpartition(".")[2], []).append((index, path))
        return found

    def resolve(self, reference: str) -> Symbol:
        """What a name or dotted name at the top of this file stands for."""
        return self.files.remember(self.memo, reference, lambda: self._resolve(reference, set()))

    def _resolve(self, reference: str, seen: set[Variable]) -> Symbol:
        base, _, name = reference.rpartition(".")
        if base:
            return member(self._resolve(base, seen), name, seen)
        if not name or Variable(self, name) in seen:
            return None
        entry = self.code.names.get(name)
        if entry is None and hasattr(builtins, name):
            return f"builtins.{name}"
        seen.add(Variable(self, name))
        if entry is None:
            return self._from_star_import(name, seen)
        if isinstance(entry, ir.Import):
            found = self.imported(entry, seen)
        elif isinstance(entry, Assigned):
            alias = self._resolve(entry.alias, seen)
            found = Variable(self, name) if alias is None or type(alias) is Variable else alias
        else:
            found = self.class_(entry.index) if entry.is_class else self.function(entry.index)
        seen.remove(Variable(self, name))
        return found

    def _from_star_import(self, name: str, seen: set[Variable]) -> Symbol:
        stars = self.code.star_imports
        for star in reversed(stars) if len(stars) <= _MAX_STAR_IMPORTS else ():
            source = self.imported(star, seen)
            if isinstance(source, Module) and (found := source._resolve(name, seen)):
                return found
            if isinstance(source, str) and name in _STAR_EXPORTS.get(source, ()):
                return f"{source}.{name}"
        return None

    def find(self, name: str, level: int) -> Module | None:
        """The project's module that an import here would load. `level` counts its leading dots."""
        return self._find(self, name, level)

    def imported(self, entry: ir.Import, seen: set[Variable] | None = None) -> Symbol:
        outside = None if entry.level else entry.module
        found = self._find(self, entry.module, entry.level) or outside
        return member(found, entry.member, seen) if entry.member else found

    def member(self, name: str, seen: set[Variable]) -> Symbol:
        found = self._resolve(name, seen) if name in self.code.names else None
        if found is None and self.path.endswith("__init__.py"):
            found = self._find(self, name, 1)
        return self._resolve(name, seen) if found is None and self.code.star_imports else found

    @cached_property
    def packages(self) -> set[str]:
        """The top-level packages that this file imports, anywhere."""
        entries = (*self.code.names.values(), *self.code.star_imports)
        return {each.module.partition(".")[0] for each in entries if isinstance(each, ir.Import)}

    @property
    def has_main(self) -> bool:
        """Whether it has `if __name__ == "__main__":`."""
        return "__main__" in self.function(0).constants.values()

    @cached_property
    def uses_torch(self) -> bool:
        return any("torch" in package for package in self.packages)

    @cached_property
    def _aliases(self) -> dict[str, str]:
        imports = [(name, e) for name, e in self.code.names.items() if isinstance(e, ir.Import)]
        return {name: entry.member for name, entry in imports if entry.member not in ("", name)}

    @cached_property
    def _type_aliases(self) -> dict[str, str]:
        return {alias.lower(): name.lower() for alias, name in self._aliases.items()}

    def original_types(self, parameter: Parameter) -> set[str]:
        """The names in its annotation, with those that are imported under an alias spelled out."""
        return {self._type_aliases.get(name, name) for name in parameter.types}

    def original(self, name: str) -> str:
        """What something that is imported under an alias is called where it comes from."""
        return self._aliases.get(name, name)


class Function:
    def __init__(self, module: Module, index: int) -> None:
        self.module, self.index = module, index
        self.code = code = module.code.functions[index]
        self.name = code.name
        self.key = (module.path, index)
        self.choices: dict[int, Any] = {}  # The analysis's stand-ins for devices, by operation.
        # The definition that it is nested in, or itself.
        self.outermost: Function = module.function(code.parent).outermost if code.parent else self
        self.owner = None if code.owner is None else module.class_(code.owner)
        is_bound = self.owner is not None and "staticmethod" not in code.decorators
        self.takes_receiver = is_bound and bool(code.parameters) and not code.parameters[0].kind
        self.takes_self = self.takes_receiver and "classmethod" not in code.decorators
        self.is_class_body = code.name == CLASS_BODY
        self.is_property = is_bound and any(name.endswith("property") for name in code.decorators)

    def __repr__(self) -> str:
        return f"{self.owner.name}.{self.name}" if self.owner else self.name

    def op(self, register: int | None) -> ir.Op:
        """The operation that a register is the result of. For a slot, `NO_OPERATION`."""
        return self.code.ops[register] if register is not None and register >= 0 else NO_OPERATION

    def ops(self, kind: type[Op]) -> list[tuple[int, Op]]:
        """Those of one kind, each after its index."""
        return [(at, op) for at, op in enumerate(self.code.ops) if type(op) is kind]

    def consumer(self, register: int) -> ir.Op:
        """The first operation that has it as an operand, or `NO_OPERATION`."""
        return self.op(self.user(register))

    def test(self, at: int) -> int:
        """The register that an `if`, a conditional expression or an `assert` tests."""
        op = self.code.ops[at]
        assert isinstance(op, (ir.If, ir.Choose, ir.Assume))
        return op.test

    def negated(self, register: int) -> int | None:
        """The `x` of `not x`."""
        op = self.op(register)
        return op.operand if isinstance(op, ir.Unary) and op.operator == "Not" else None

    @cached_property
    def constants(self) -> dict[int, Any]:
        return dict(self.code.constants)

    @cached_property
    def order(self) -> Order:
        return Order(self.code.ops)

    @cached_property
    def sole_bindings(self) -> dict[int, int | None]:
        """What each local variable is assigned, or None if it has more than one value."""
        found: dict[int, int | None] = dict.fromkeys(range(-len(self.code.parameters), 0))
        for op in self.code.ops:
            if isinstance(op, ir.Bind):
                found[op.slot] = None if op.slot in found else op.value
        return found

    @cached_property
    def assignments(self) -> list[int]:
        return [at for at, op in enumerate(self.code.ops) if isinstance(op, (ir.Bind, ir.Store))]

    @cached_property
    def calls_by_operand(self) -> dict[int, list[ir.Call]]:
        found: dict[int, list[ir.Call]] = {}
        for op in self.code.ops:
            if isinstance(op, ir.Call):
                for register in set(operands(op)):
                    found.setdefault(register, []).append(op)
        return found

    @cached_property
    def device_arguments(self) -> set[str]:
        """The variables and paths that it passes as `device=`."""
        keywords = (each for op in self.code.ops if isinstance(op, ir.Call) for each in op.keywords)
        return {self.path(register) for name, register in keywords if name == "device"}

    @cached_property
    def split_batches(self) -> set[int]:
        """Each `batch` of which only a part is sent to a device, as in `batch["x"].to(device)`."""
        found: set[int] = set()
        bound: dict[int, tuple[Any, ...]] = {}  # The wholes that each register is a part of.
        sources: dict[int, Any] = {}
        is_sending = not operations.SENDING.isdisjoint(self.code.mentions)
        for at, op in enumerate(self.code.ops if is_sending else ()):
            if isinstance(op, ir.Bind):
                bound[op.slot] = bound.get(op.value, ())
                sources[op.slot] = sources.get(op.value, op.value)
            elif isinstance(op, (ir.Unpack, ir.Item, ir.Attribute)):
                whole = op.source if isinstance(op, ir.Unpack) else op.holder
                bound[at] = (sources.get(whole, whole), *bound.get(whole, ())[:2])
            elif isinstance(op, ir.Call) and op.method:
                bound[at] = bound.get(op.callee, ())
                found.update(bound[at] if op.method in operations.SENDING else ())
        return found

    @cached_property
    def users(self) -> dict[int, list[int]]:
        """The operations that have each register as an operand."""
        found: dict[int, list[int]] = {}
        for at, op in enumerate(self.code.ops):
            for register in operands(op):
                found.setdefault(register, []).append(at)
        return found

    @cached_property
    def validations(self) -> set[int]:
        """The tests, with their parts, that are asserted or that decide whether to raise."""
        ops = self.code.ops
        tests = [op.test for op in ops if isinstance(op, ir.Assume)]
        for _, op in self.ops(ir.If):
            if ir.Raise() in (ops[op.otherwise - 1], ops[op.end - 1]):
                tests.append(op.test)
        return {part for test in tests for part in self.subtree(test)}

    def user(self, register: int) -> int | None:
        """The first operation that has it as an operand."""
        return next(iter(self.users.get(register, ())), None)

    def first_operation(self, register: int) -> int:
        """Where the expression with this result starts."""
        return min(each for each in self.subtree(register) if each >= 0)

    def path(self, register: int | None) -> str:
        return path_of(self.code.ops, self.code.slots, register)

    def annotated_class(self, parameter: int) -> Class | None:
        """The project's class that is all of a parameter's annotation."""
        types = self.code.parameters[parameter].types
        named = (name for name in self.module.code.names if (name.lower(),) == types)
        return next((c for c in map(self.module.resolve, named) if isinstance(c, Class)), None)

    def mentions(self, words: frozenset[str]) -> bool:
        """Whether it has one of these as a variable, a global, an attribute or a method."""
        return not words.isdisjoint((*self.code.mentions, *self.code.slots))

    def hides(self, name: str) -> bool:
        """Whether it, or a function around it, has a variable in place of this global."""
        code = self.code
        slot = ~code.slots.index(name) if name in code.slots else None
        if slot and (~slot < len(code.parameters) or slot in self.sole_bindings):
            return True
        return bool(code.parent and self.module.function(code.parent).hides(name))

    def is_bound_before(self, slot: int, at: int) -> bool:
        """Whether the variable may have been assigned by the time that an operation runs."""
        end = max([at, *(block.end for block in self.order.blocks(at) if block.kind != "branch")])
        return self._first_bindings.get(slot, end) < end

    @cached_property
    def _first_bindings(self) -> dict[int, int]:
        ops = reversed([*enumerate(self.code.ops)])
        binds = ((at, op) for at, op in ops if isinstance(op, (ir.Bind, ir.Augment)))
        return {op.slot if isinstance(op, ir.Bind) else op.left: at for at, op in binds}

    def shares(self, name: str) -> bool:
        """Whether another function may read or bind one of its variables."""
        nested = self.code.closures if self.index else range(1, len(self.module.code.functions))
        others = map(self.module.function, nested)
        is_global = (name, "=") in self.code.changes
        return is_global or any(name in each.code.mentions or each.shares(name) for each in others)

    def callee(self, op: ir.Call) -> str:
        """The dotted name that a call is made through. For other receivers, the method's name."""
        path = self.path(op.callee)
        return f"{path}.{op.method}" if path and op.method else path or op.method

    def spelling(self, register: int | None) -> str:
        """Its dotted name, or that of what was called to get it."""
        op = self.op(register)
        return self.callee(op) if isinstance(op, ir.Call) else self.path(register)

    def callee_name(self, op: ir.Call) -> str:
        return op.method or self.path(op.callee).rpartition(".")[2]

    def calls(self, names: frozenset[str]) -> Iterator[ir.Call]:
        """The calls whose callee's last name is one of these."""
        for op in self.code.ops:
            if type(op) is ir.Call:
                if (op.method or self.module.original(self.path(op.callee))) in names:
                    yield op

    def subtree(self, register: int) -> list[int]:
        """The register, and those of all the operands that it is computed from."""
        found, pending = {register}, [register]
        for each in pending:
            for operand in operands(self.code.ops[each]) if each >= 0 else ():
                if operand not in found:
                    found.add(operand)
                    pending.append(operand)
        return pending

    def sources(self, register: int) -> list[int]:
        """The same, and through each variable all that it is assigned."""
        return [*breadth_first([register], lambda n: self.bound.get(n) or operands(self.op(n)))]

    @cached_property
    def bound(self) -> dict[int, list[int]]:
        """All that each variable is assigned."""
        return grouped((op.slot, op.value) for _, op in self.ops(ir.Bind))

    def own_attributes(self, paths: Iterable[str]) -> list[str]:
        """The `x` of each path that starts with `self.x`."""
        if not self.takes_receiver:
            return []
        prefix = f"{self.code.parameters[0].name}."
        return [path.split(".")[1] for path in paths if "." in path and path.startswith(prefix)]


class Class:
    def __init__(self, module: Module, index: int) -> None:
        self.module, self.code = module, module.code.classes[index]
        self.name = self.code.name
        self.memo: dict[Any, Any] = {}
        self.bases: list[Class] = []
        self.library_bases: list[str] = []  # Of all its ancestors. A `?` starts an unresolved one.
        order = [self]
        for reference in self.code.bases:
            base = module._resolve(reference, set())
            if isinstance(base, Class):
                self.bases.append(base)
                order += base.ancestors
                self.library_bases += base.library_bases
            else:
                self.library_bases.append(base if isinstance(base, str) else f"?.{reference}")
        self.library_bases = list(dict.fromkeys(self.library_bases))
        # In a diamond, the shared base comes last.
        self.ancestors: list[Class] = list(dict.fromkeys(reversed(order)))[::-1]
        self._homes: dict[str, Class] = {}  # The ancestor that defines each member.
        if len(self.bases) == 1:
            self._homes.update(self.bases[0]._homes)
        for each in [self] if len(self.bases) == 1 else reversed(self.ancestors):
            self._homes.update(dict.fromkeys([*each.code.variables, *each.code.methods], each))

    def __repr__(self) -> str:
        return self.name

    def method(self, name: str, after: Class | None = None) -> Function | None:
        home = self._homes.get(name)
        if after in self.ancestors:
            later = self.ancestors[self.ancestors.index(after) + 1 :]
            home = next((each for each in later if name in each.code.methods), None)
        index = home and home.code.methods.get(name)
        return home.module.function(index) if home and index else None

    @property
    def has_framework_base(self) -> bool:
        """Whether a library's class other than `nn.Module` may call any of its methods."""
        return any(base != "torch.nn.Module" for base in self.library_bases)

    @property
    def call_method(self) -> Function | None:
        """What calling an instance runs."""
        return self.method("__call__") or self.method("forward")

    @cached_property
    def methods(self) -> list[Function]:
        """Those that it defines itself, and doesn't inherit."""
        return [self.module.function(index) for index in self.code.methods.values()]


# A string is the qualified name of something outside the project.
Symbol = Module | Function | Class | Variable | str | None


def member(symbol: Symbol, name: str, seen: set[Variable] | None = None) -> Symbol:
    if isinstance(symbol, str):
        return f"{symbol}.{name}"
    if isinstance(symbol, Class):
        return symbol.method(name)
    return symbol.member(name, seen or set()) if isinstance(symbol, Module) else None
