"""Lowers expressions, and the targets that values are assigned to."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any, ClassVar

from devlint import ir
from devlint.ir.code import NO_OPERATION, path_of
from devlint.knowledge import names, operations, porting

_NUMBER = 0.5  # Stands for every float, complex number and bytes literal.
_NUMBERS = (float, complex, bytes)
_DISPLAYS = {
    ast.List: "list",
    ast.Tuple: "tuple",
    ast.Set: "set",
    ast.GeneratorExp: "generator",
    ast.ListComp: "list",
    ast.SetComp: "set",
    ast.DictComp: "dict",
}


class ExpressionLowering:
    """Builds one function's operations. Each method returns the register of its result."""

    handlers: ClassVar[dict[type, Callable[[Any, Any], Any]]] = {}

    def __init__(self, is_top: bool) -> None:
        self.is_top = is_top
        self.mentions: dict[str, None] = {}
        self.own_calls: dict[str, None] = {}
        self.ops: list[ir.Op] = []
        self.nodes: list[ast.AST] = []
        self.slots: list[str] = []
        self.paths: dict[str, int] = {}
        self.variables: dict[str, int] = {}  # The names that have been bound so far.
        self.constants: dict[tuple[type, Any], int] = {}
        self.changes: dict[tuple[str, str], None] = {}
        self.names_accelerator = False
        self.shared: set[str] = set()  # Declared `global` or `nonlocal`.

    def emit(self, op: ir.Op, node: ast.AST) -> int:
        at = len(self.ops)
        self.nodes.append(node)
        self.ops.append(op)
        return at

    def declare(self, name: str, value: int) -> None:
        raise NotImplementedError

    def is_torch(self, register: int) -> bool:
        raise NotImplementedError

    def reserve(self, node: ast.AST) -> int:
        """A place for an operation that governs the ones after it."""
        return self.emit(NO_OPERATION, node)

    def slot(self, path: str) -> int:
        found = self.paths.get(path)
        if found is None:
            self.slots.append(path)
            found = self.paths[path] = -len(self.slots)
        return found

    def constant(self, value: Any) -> int:
        key = (type(value), value)
        found = self.constants.get(key)
        if found is None:
            self.slots.append("")
            found = self.constants[key] = -len(self.slots)
        return found

    def path(self, register: int) -> str:
        return path_of(self.ops, self.slots, register)

    def change(self, register: int, how: str) -> None:
        while register >= 0 and isinstance(op := self.ops[register], (ir.Item, ir.Call)):
            if isinstance(op, ir.Call) and op.method not in operations.CHAINING:
                return
            register = op.callee if isinstance(op, ir.Call) else op.holder
        if (path := self.path(register)) and (register >= 0 or how in operations.MOVES):
            self.changes[path, how] = None

    def value(self, node: Any) -> int:
        kind = type(node)
        if kind is ast.Name:
            name = node.id
            if name in self.variables:
                return self.variables[name]
            self.mentions[name] = None
            return self.emit(ir.Global(name, self.slot(name)), node)
        handler = self.handlers.get(kind)
        return handler(self, node) if handler else self.emit(ir.Unknown(), node)

    def assign(self, target: Any, value: int, statement: ast.AST) -> None:
        kind = type(target)
        if kind is ast.Name:
            slot = self.variables[target.id] = self.slot(target.id)
            self.emit(ir.Bind(slot, value), statement)
            if self.is_top:
                self.declare(target.id, value)
            elif target.id in self.shared:
                self.changes[target.id, "="] = None
        elif kind is ast.Attribute:
            holder = self.value(target.value)
            slot = self.slot(f"{path}.{target.attr}") if (path := self.path(holder)) else 0
            self.emit(ir.Store(holder, target.attr, slot, value), statement)
            self.changes[f"{path}.{target.attr}", "="] = None
        elif kind is ast.Subscript:
            if value < 0 and isinstance(statement, ast.Assign):
                value = self.emit(ir.Copy(value), statement.value)
            holder = self.value(target.value)
            self.emit(ir.StoreItem(holder, self._indices(target.slice), value), target)
            self.change(holder, "[]")
        elif kind is ast.Starred:
            self.assign(target.value, value, statement)
        else:
            parts, count = target.elts, len(target.elts)
            star = next((n for n, part in enumerate(parts) if type(part) is ast.Starred), None)
            taken = [self.emit(ir.Unpack(value, n, count, star), parts[n]) for n in range(count)]
            for part, register in zip(parts, taken, strict=True):
                self.assign(part, register, statement)

    def on_Constant(self, node: ast.Constant) -> int:
        value = node.value
        if type(value) is str:
            if value.startswith(porting.NAMING):
                self.names_accelerator = True
            if value[:3] in ("cpu", "cud", "mps", "xpu") and names.is_device_text(value):
                return self.emit(ir.Device(value), node)
        elif type(value) in _NUMBERS:
            value = _NUMBER
        return self.constant(value)

    def on_JoinedStr(self, node: ast.JoinedStr) -> int:
        parts = [p.value if isinstance(p, ast.FormattedValue) else p for p in node.values]
        is_device = parts and getattr(parts[0], "value", None) == "cuda:"
        registers = tuple(map(self.value, parts))
        return self.emit(ir.Gpu(registers[-1]) if is_device else ir.Format(registers), node)

    def on_Attribute(self, node: ast.Attribute) -> int:
        holder, self.mentions[node.attr] = self.value(node.value), None
        path = self.slots[~holder] if holder < 0 else self.path(holder)
        slot = self.slot(f"{path}.{node.attr}") if path else 0
        return self.emit(ir.Attribute(holder, node.attr, slot), node)

    def on_Call(self, node: ast.Call) -> int:
        func, value, name, slot = node.func, self.value, "", 0
        if type(func) is ast.Attribute:
            callee, name = value(func.value), func.attr
            self.mentions[name] = None
            if callee == -1:
                self.own_calls[name] = None
                slot = self.slot(f"{self.slots[0]}.{name}")
            elif callee < 0 and self.changes:
                slot = self.paths.get(f"{self.slots[~callee]}.{name}", 0)
            if name in operations.CHANGING:
                is_to_cpu = node.args and getattr(node.args[0], "value", None) == "cpu"
                self.change(callee, "cpu" if is_to_cpu and name == "to" else name)
        else:
            callee = value(func)
        arguments, starred = self._items(node.args) if node.args else ((), ())
        if node.args and (name == "to" or (name == "device" and self.is_torch(callee))):
            arguments = (self._as_device(node.args[0], arguments[0]), *arguments[1:])
        keywords: tuple[tuple[str, int], ...] = ()
        for each in node.keywords:
            given = value(each.value)
            if each.arg == "device" and (name == "to" or self.is_torch(callee)):
                given = self._as_device(each.value, given)
            keywords += ((each.arg or "", given),)
        if name == "format" and _starts_gpu(getattr(func, "value", None)) and node.args:
            return self.emit(ir.Gpu(arguments[0]), node)
        return self.emit(ir.Call(callee, name, arguments, keywords, starred, slot), node)

    def _as_device(self, node: ast.expr, register: int) -> int:
        """Where a device belongs, a number is that of a GPU."""
        if type(node) is not ast.Constant or type(node.value) is not int:
            return register
        self.names_accelerator = True
        return self.emit(ir.Device(f"cuda:{node.value}"), node)

    def _items(self, nodes: list[Any]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        registers: list[int] = []
        starred: tuple[int, ...] = ()
        for node in nodes:
            kind = type(node)
            if kind is ast.Name and node.id in self.variables:
                registers.append(self.variables[node.id])
            elif kind is ast.Starred:
                starred += (len(registers),)
                registers.append(self.value(node.value))
            else:
                registers.append(self.value(node))
        return tuple(registers), starred

    def on_Subscript(self, node: ast.Subscript) -> int:
        return self.emit(ir.Item(self.value(node.value), self._indices(node.slice)), node)

    def _indices(self, node: ast.expr) -> tuple[int, ...]:
        parts = node.elts if type(node) is ast.Tuple and node.elts else [node]
        return tuple(map(self.value, parts))

    def on_Slice(self, node: ast.Slice) -> int:
        bounds: list[Any] = [node.lower, node.upper, node.step]
        if all(b is None or type(getattr(b, "value", None)) is int for b in bounds):
            return self.constant(tuple([bound and bound.value for bound in bounds]))
        for bound in filter(None, bounds):
            self.value(bound)
        return self.constant(())

    def on_BinOp(self, node: ast.BinOp) -> int:
        operator = type(node.op).__name__
        if _starts_gpu(node.left):
            self.names_accelerator = True
            return self.emit(ir.Gpu(self.value(node.right)), node)
        return self.emit(ir.Operate(operator, self.value(node.left), self.value(node.right)), node)

    def on_UnaryOp(self, node: Any) -> int:
        if type(node.op) is ast.USub and type(getattr(node.operand, "value", None)) is int:
            return self.constant(-node.operand.value)
        return self.emit(ir.Unary(type(node.op).__name__, self.value(node.operand)), node)

    def on_Compare(self, node: ast.Compare) -> int:
        operands = tuple(map(self.value, [node.left, *node.comparators]))
        return self.emit(ir.Compare(type(node.ops[0]).__name__, operands), node)

    def on_BoolOp(self, node: ast.BoolOp) -> int:
        left = self.value(node.values[0])
        for operand in node.values[1:]:
            at = self.reserve(node)
            right = self.value(operand)
            kind = ir.And if type(node.op) is ast.And else ir.Or
            self.ops[at] = kind(left, right, len(self.ops))
            left = at
        return left

    def on_IfExp(self, node: ast.IfExp) -> int:
        test = self.value(node.test)
        at = self.reserve(node)
        then, otherwise = self.value(node.body), len(self.ops)
        other = self.value(node.orelse)
        self.ops[at] = ir.Choose(test, otherwise, len(self.ops), (then, other))
        return at

    def on_Tuple(self, node: ast.Tuple | ast.List | ast.Set) -> int:
        return self.emit(ir.Sequence(*self._items(node.elts), _DISPLAYS[type(node)]), node)

    on_List = on_Set = on_Tuple

    def on_Dict(self, node: ast.Dict) -> int:
        keys = tuple([self.value(key) if key else None for key in node.keys])
        return self.emit(ir.Mapping(keys, tuple(map(self.value, node.values))), node)

    def on_ListComp(self, node: Any) -> int:
        at, outer = self.reserve(node), dict(self.variables)
        for clause in node.generators:
            source = self.value(clause.iter)
            self.assign(clause.target, self.emit(ir.Iterate(source), clause.target), clause.target)
            for test in clause.ifs:
                self.emit(ir.Assume(self.value(test)), test)
        is_mapping = type(node) is ast.DictComp
        element = [*map(self.value, (node.key, node.value) if is_mapping else (node.elt,))][-1]
        self.ops[at] = ir.Collect(_DISPLAYS[type(node)], element, len(self.ops))
        self.variables = outer
        return at

    on_SetComp = on_GeneratorExp = on_DictComp = on_ListComp

    def on_NamedExpr(self, node: ast.NamedExpr) -> int:
        value = self.value(node.value)
        self.assign(node.target, value, node)
        return self.emit(ir.Copy(value), node)

    def on_Await(self, node: ast.Await) -> int:
        return self.emit(ir.Copy(self.value(node.value)), node)

    def on_Yield(self, node: ast.Yield | ast.YieldFrom) -> int:
        value = self.value(node.value) if node.value else self.constant(None)
        if type(node) is ast.YieldFrom:
            value = self.emit(ir.Iterate(value), node)
        return self.emit(ir.Yield(value), node)


def _starts_gpu(node: ast.AST | None) -> bool:
    """Whether it is a template for a device, such as `"cuda:%d"`."""
    text = node.value if type(node) is ast.Constant else None
    return type(text) is str and text.startswith("cuda:") and " " not in text
