"""Lowers a file: its definitions, and the statements of each function."""

from __future__ import annotations

import ast
import sys
from typing import Any

from devlint import ir
from devlint.ir import code
from devlint.ir.code import Assigned, ClassCode, Defined, ModuleCode, Name, Parameter
from devlint.ir.expressions import ExpressionLowering
from devlint.ir.layout import Layout
from devlint.knowledge import ecosystem, operations

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_TORCH = ir.Import("torch", "", 0)
_NEVER_OWN = sys.stdlib_module_names | ecosystem.EXTERNAL


def lower(tree: ast.Module) -> tuple[ModuleCode, Layout]:
    module = _Module()
    module.function(tree)
    lowered = ModuleCode(
        tuple(module.functions),
        tuple(module.classes),
        module.local_names | module.names,
        tuple(module.star_imports),
        tuple(module.unlowered),
        tuple(module.own_imports),
        tuple(module.sure_imports),
    )
    return lowered, Layout(tree, module.nodes)


class _Module:
    def __init__(self) -> None:
        self.functions: list[Any] = []
        self.nodes: list[list[Any]] = []
        self.classes: list[ClassCode] = []
        self.names: dict[str, Name] = {}
        self.local_names: dict[str, Name] = {}  # Imports and classes inside functions.
        self.star_imports: dict[ir.Import, None] = {}
        self.own_imports: list[tuple[int, ir.Import]] = []
        self.sure_imports: dict[ir.Import, None] = {}
        self.unlowered: dict[str, None] = {}

    def skip(self, node: Any) -> None:
        """Record the names in an annotation or a decorator, which aren't lowered."""
        kind = type(node)
        if kind is ast.Name:
            self.unlowered[node.id] = None
        elif kind is ast.Subscript or kind is ast.Attribute:  # The usual ones, without a walk.
            self.skip(node.value)
            self.skip(getattr(node, "slice", None))
        elif node is not None and kind is not ast.Constant:
            for child in ast.iter_child_nodes(node):
                self.skip(child)

    def function(self, node: Any, owner: int | None = None, parent: int | None = None) -> int:
        index, is_class = len(self.functions), type(node) is ast.ClassDef
        body = _Function(self, index, is_class)
        self.functions.append(None)
        self.nodes.append(body.nodes)
        parameters = body.parameters(node.args) if index and not is_class else ()
        start, defined_at = len(body.ops), len(self.nodes[0])
        if type(node) is ast.Lambda:
            body.emit(ir.Return(body.value(node.body)), node.body)
        else:
            body.block(node.body)
        for decorator in getattr(node, "decorator_list", ()):
            if type(decorator) is ast.Call:
                self.skip(decorator)
        returns = getattr(node, "returns", None)
        self.skip(returns)
        self.functions[index] = code.FunctionCode(
            code.CLASS_BODY if is_class else getattr(node, "name", "<lambda>" if index else ""),
            owner,
            parent,
            _decorators(node),
            parameters,
            "None" if getattr(returns, "value", 0) is None else _dotted(returns),
            len(body.ops) if is_class else start,
            tuple(body.ops),
            tuple(body.slots),
            tuple([(slot, value) for (_, value), slot in body.constants.items()]),
            tuple(body.changes),
            tuple(body.own_calls),
            tuple(body.mentions),
            tuple(body.closures),
            body.names_accelerator,
            defined_at,
        )
        body.nodes.append(node)
        return index

    def class_(self, node: ast.ClassDef) -> int:
        index, methods, variables = len(self.classes), dict[str, int](), list[str]()
        self.classes.append(ClassCode("", (), (), {}, ()))
        pending: list[Any] = node.body[::-1]
        while pending:
            member = pending.pop()
            if isinstance(member, _FUNCTIONS):
                made = self.function(member, owner=index)
                decorators = self.functions[made].decorators
                if not any(name.endswith((".setter", ".deleter")) for name in decorators):
                    methods[member.name] = made
            elif type(member) is ast.ClassDef:
                variables.append(self.classes[self.class_(member)].name)
            elif isinstance(member, ast.Assign | ast.AnnAssign):
                targets = member.targets if isinstance(member, ast.Assign) else [member.target]
                variables += filter(None, map(_dotted, targets))
            else:
                for block in ("finalbody", "orelse", "handlers", "body"):
                    pending += getattr(member, block, [])[::-1]
        if variables:
            self.function(node, owner=index)
        bases = tuple(_dotted(b.value if type(b) is ast.Subscript else b) for b in node.bases)
        decorators = _decorators(node)
        self.classes[index] = ClassCode(node.name, bases, decorators, methods, tuple(variables))
        return index


class _Function(ExpressionLowering):
    def __init__(self, module: _Module, index: int, is_class: bool) -> None:
        super().__init__(is_top=not index)
        self.module, self.index, self.is_class = module, index, is_class
        self.closures: list[int] = []
        self.depth = -1  # Of blocks.

    def parameters(self, spec: ast.arguments) -> tuple[Parameter, ...]:
        positional = spec.posonlyargs + spec.args
        defaults = [None] * (len(positional) - len(spec.defaults)) + spec.defaults
        listed: list[Any] = [(*pair, "") for pair in zip(positional, defaults, strict=True)]
        listed += [(*p, "keyword") for p in zip(spec.kwonlyargs, spec.kw_defaults, strict=True)]
        listed += [(arg, None, k) for arg, k in ((spec.vararg, "*"), (spec.kwarg, "**")) if arg]
        self.slots += [arg.arg for arg, _, _ in listed]
        slots = {name: ~number for number, name in enumerate(self.slots)}
        made = [
            Parameter(arg.arg, kind, _types(arg.annotation), default and self.value(default))
            for arg, default, kind in listed
        ]
        for arg, _, _ in listed:
            self.module.skip(arg.annotation)
        self.paths |= slots
        self.variables |= slots
        return tuple(made)

    def block(self, body: list[ast.stmt]) -> int:
        """Returns the index of the next operation."""
        self.depth += 1
        for node in body:
            if handler := self.handlers.get(type(node)):
                handler(self, node)
        self.depth -= 1
        return len(self.ops)

    def declare(self, name: str, value: int) -> None:
        """Name a variable at the top of the file. One that is bound once may be an alias."""
        known = self.module.names.get(name)
        if known is None or isinstance(known, Assigned) or not self.depth:
            alias = self.path(value) if not known and value >= 0 else ""
            self.module.names[name] = Assigned(alias)

    def is_torch(self, register: int) -> bool:
        return self.module.names.get(self.path(register)) == _TORCH

    def define(self, name: str, entry: Name) -> None:
        """Name an import or a definition. Of those under conditions, the first counts."""
        known = self.module.names.get(name, Assigned(""))
        is_new_import = isinstance(entry, ir.Import) and not isinstance(known, ir.Import)
        if self.index:
            self.module.local_names.setdefault(name, entry)
        elif not self.depth or isinstance(known, Assigned) or is_new_import:
            self.module.names[name] = entry
            self.variables.pop(name, None)

    def bind(self, name: str, op: ir.Op, node: ast.AST) -> None:
        self.assign(ast.Name(name), self.emit(op, node), node)

    def on_Lambda(self, node: ast.Lambda | ast.FunctionDef) -> int:
        self.closures.append(self.module.function(node, parent=self.index))
        return self.emit(ir.Closure(self.closures[-1]), node)

    def on_FunctionDef(self, node: ast.FunctionDef) -> None:
        if self.is_class:
            self.bind(node.name, ir.Unknown(), node)
        elif self.index:
            self.assign(ast.Name(node.name), self.on_Lambda(node), node)
        else:
            self.define(node.name, Defined(False, self.module.function(node)))

    on_AsyncFunctionDef = on_FunctionDef

    def on_ClassDef(self, node: ast.ClassDef) -> None:
        if not self.is_class:
            self.define(node.name, Defined(True, self.module.class_(node)))

    def on_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            name = alias.asname or alias.name.partition(".")[0]
            if isinstance(node, ast.Import):
                entry = ir.Import(alias.name if alias.asname else name, "", 0)
            else:
                entry = ir.Import(node.module or "", alias.name.strip("*"), node.level)
            if not self.index and (entry.level or entry.module.partition(".")[0] not in _NEVER_OWN):
                self.module.own_imports.append((len(self.ops), entry))
            if not (self.index or self.depth):
                self.module.sure_imports[entry] = None
            if name == "*":
                self.module.star_imports[entry] = None
                continue
            self.define(name, entry)
            if self.index:
                self.mentions[name] = None
                self.bind(name, entry, node)

    on_ImportFrom = on_Import

    def on_Global(self, node: ast.Global | ast.Nonlocal) -> None:
        self.shared.update(node.names)

    on_Nonlocal = on_Global

    def on_Expr(self, node: ast.Expr) -> None:
        if type(node.value) is ast.Constant:
            return
        made = self.value(node.value)
        if made >= 0 and isinstance(op := self.ops[made], ir.Call):
            if op.method in operations.SENDING:
                self.emit(ir.Discard(made), node)
            elif _dotted(getattr(node.value, "func", None)) in operations.EXITING:
                self.emit(ir.Raise(), node)

    def on_Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value, node)

    def on_AnnAssign(self, node: ast.AnnAssign) -> None:
        self.module.skip(node.annotation)
        if node.value is not None:
            self.assign(node.target, self.value(node.value), node)

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        target = self.value(node.target)
        self.emit(ir.Augment(type(node.op).__name__, target, self.value(node.value)), node)
        self.change(target, "[]")

    def on_Return(self, node: ast.Return) -> None:
        self.emit(ir.Return(self.value(node.value) if node.value else self.constant(None)), node)

    def on_Raise(self, node: ast.Raise) -> None:
        self.emit(ir.Raise(), node)

    def on_Break(self, node: ast.Break | ast.Continue) -> None:
        self.emit(ir.Leave(), node)

    on_Continue = on_Break

    def on_Assert(self, node: ast.Assert) -> None:
        self.emit(ir.Assume(self.value(node.test)), node)

    def on_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if type(target) is ast.Attribute or getattr(target, "id", None) in self.variables:
                self.assign(target, self.emit(ir.Unknown(), node), node)

    def on_If(self, node: ast.If) -> None:
        test = self.value(node.test)
        at = self.reserve(node)
        self.ops[at] = ir.If(test, self.block(node.body), self.block(node.orelse))

    def on_For(self, node: ast.For | ast.While) -> None:
        source = 0 if isinstance(node, ast.While) else self.value(node.iter)
        at = self.reserve(node)
        if isinstance(node, ast.While):
            self.value(node.test)
        else:
            self.assign(node.target, self.emit(ir.Iterate(source), node.target), node.target)
        self.ops[at] = ir.Loop(self.block(node.body))
        if node.orelse:
            at = self.reserve(node)
            end = self.block(node.orelse)
            self.ops[at] = ir.Either((at + 1, end), end)

    on_AsyncFor = on_While = on_For

    def on_With(self, node: ast.With) -> None:
        managers = []
        for item in node.items:
            managers.append(self.value(item.context_expr))
            if item.optional_vars:
                self.assign(item.optional_vars, managers[-1], item.optional_vars)
        at = self.reserve(node)
        self.ops[at] = ir.With(tuple(managers), self.block(node.body))

    on_AsyncWith = on_With

    def on_Try(self, node: ast.Try) -> None:
        outer = self.reserve(node) if node.finalbody else None
        at, attempt = self.reserve(node), self.reserve(node)
        caught = (_types(each.type) or ("baseexception",) for each in node.handlers)
        errors = tuple(name for each in caught for name in each)
        self.ops[attempt] = ir.Catch(errors, self.block(node.body))
        ends = [self.block(node.orelse), *(self.block(each.body) for each in node.handlers)]
        self.ops[at] = ir.Either((attempt, *ends[:-1]), ends[-1])
        if outer is not None:
            self.ops[outer] = ir.Finally(ends[-1], self.block(node.finalbody))

    on_TryStar = on_Try

    def on_Match(self, node: ast.Match) -> None:
        self.value(node.subject)
        at = self.reserve(node)
        starts = [at + 1]
        for case in node.cases:
            for part in ast.walk(case.pattern):
                if name := getattr(part, "name", None) or getattr(part, "rest", None):
                    self.bind(name, ir.Unknown(), part)
            starts.append(self.block(case.body))
        self.ops[at] = ir.Either(tuple(starts), starts[-1])


_Function.handlers = {
    getattr(ast, name[3:]): getattr(_Function, name)
    for name in dir(_Function)
    if name.startswith("on_") and hasattr(ast, name[3:])
}


def _types(node: Any) -> tuple[str, ...]:
    kind = type(node)
    if kind is ast.Name or kind is ast.Attribute:
        return ((node.id if kind is ast.Name else node.attr).lower(),)
    if kind is ast.Constant and type(node.value) is str:
        spaced = "".join(c if c.isalnum() or c in "._" else " " for c in node.value.lower())
        return tuple(name.rpartition(".")[2] for name in spaced.split())
    if kind is ast.BinOp:
        return _types(node.left) + _types(node.right)
    if kind is ast.Subscript:
        return _types(node.value) + _types(node.slice)
    if kind is ast.Constant and node.value is None:
        return ("none",)
    return sum(map(_types, getattr(node, "elts", ())), ())


def _decorators(node: Any) -> tuple[str, ...]:
    """The name of each, and any names in its first argument, as of `skipIf(not HAS_GPU)`."""
    found = []
    for each in getattr(node, "decorator_list", ()):
        found.append(_dotted(getattr(each, "func", each)))
        is_skip = found[-1].rpartition(".")[2].lower() in operations.SKIPPING
        if is_skip and getattr(each, "args", None):
            found += [f"skip {name}" for name in map(_dotted, ast.walk(each.args[0])) if name]
    return tuple(found)


def _dotted(node: Any) -> str:
    if type(node) is ast.Attribute and (base := _dotted(node.value)):
        return f"{base}.{node.attr}"
    return node.id if type(node) is ast.Name else ""
