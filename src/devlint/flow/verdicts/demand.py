"""Finds the functions of a file that an origin can start in or reach. Only those need tracing.

It spreads from the operations that make origins, through summaries, to whatever mentions a name
by which one can arrive. It may only err towards too many, and the tests compare it with taking all.
"""

from __future__ import annotations

from devlint.flow.solver import Solver
from devlint.flow.summary import ASKING, Summary
from devlint.flow.transfer import calls, symbols
from devlint.flow.transfer.objects import Objects
from devlint.flow.values import Layer, Value
from devlint.ir.code import Op
from devlint.knowledge import layers, names, words
from devlint.project import roles
from devlint.project.symbols import Class, Function, Module, Symbol, Variable

_METHODS = words("cuda type numpy sample rsample")


def roots(solver: Solver, module: Module) -> list[Summary]:
    found = _Demand(solver, module).solved
    return [found[function] for function in sorted(found, key=lambda each: each.index)]


class _Demand:
    def __init__(self, solver: Solver, module: Module) -> None:
        self.solver, self.module, self.mentions = solver, module, module.mentions
        self.solved: dict[Function, Summary] = {}
        self.pending: list[int] = []
        self.carriers: set[str] = set()  # The names by which an origin can arrive.
        self.reached: set[tuple[object, str]] = set()
        self.aliases: dict[Function, list[str]] = {}  # Other names that call a function.
        self.globals: set[str] = set()
        self.giving: set[Function] = set()
        for known in module.classes():
            self._reach(known, "")
        for function in module.functions():
            self.pending += [function.index] * self._is_source(function)
        while self.pending:
            function = module.function(self.pending.pop()).outermost
            if function not in self.solved:
                self.solved[function] = solver.summary(function)
                self._spread(self.solved[function])

    def _is_source(self, function: Function) -> bool:
        code, extensions = function.code, self.solver.extensions
        is_source = not function.index or roles.builds(function, extensions)
        for name, _, types, default in code.parameters:
            is_source = is_source or names.is_loader(name) or "ndarray" in types
            if default is not None and names.is_device(name):
                self._give(function)  # A caller that leaves it out makes an origin.
        for op in code.ops:
            kind = op[0]
            if kind == "call":
                is_source = self._is_source_call(function, op) or is_source
            elif kind == "global" and op[1] not in self.globals:
                self.globals.add(op[1])
                self._reach(self.module.resolve(op[1]), op[1])
            elif kind == "bind" and op[2] >= 0:  # It may be an alias of a factory.
                is_source = self._makes_origin(function.path(op[2])) or is_source
            elif kind == "attribute":
                owner = op[2] == "device" and function.outermost.owner
                is_missing = owner and op[1] >= -1 and roles.profile(owner, extensions).lacks_device
                is_source = bool(is_source or is_missing) or op[2] == "type"
            elif kind == "discard" or kind == "import" or (kind == "device" and op[1] != "cpu"):
                is_source = True
        return is_source

    def _is_source_call(self, function: Function, op: Op) -> bool:
        if op[2] in _METHODS or (op[2] == "type_as" and op[4]):
            return True
        keywords = dict(op[4])
        if "return_tensors" in keywords or op[1] < 0:
            return "return_tensors" in keywords
        # A factory makes none if it is given a device.
        device, constants = keywords.get("device"), function.code.constants
        nothing = next((slot for slot, data in constants if data is None), 0) if device else 0
        is_placed = (
            device not in (None, nothing) and ("bind", device, nothing) not in function.code.ops
        )
        return self._makes_origin(function.callee(op), is_placed)

    def _makes_origin(self, path: str, is_placed: bool = False) -> bool:
        root = path.partition(".")[0]
        symbol = self.module.resolve(path) if root in self.globals else None
        if root != path and type(symbol) is not str:
            self._reach(symbol, path.rpartition(".")[2])
        return type(symbol) is str and calls.makes_origins(symbol, is_placed)

    def _carry(self, name: str) -> None:
        if name not in self.carriers:
            self.carriers.add(name)
            self.pending += self.mentions.get(name, ())

    def _give(self, function: Function) -> None:
        self.giving.add(function)
        for name in (function.name, *self.aliases.get(function, ())):
            self._carry(name)

    def _spread(self, summary: Summary) -> None:
        function = summary.function
        is_here = function.module is self.module
        asks = summary.traits & ASKING if is_here else summary.traits & ASKING - {"origin"}
        if self._holds([value for _, value in summary.results], function.name) or asks:
            self._give(function)
        for name, value in summary.stores.items() if is_here else ():
            if self._holds([value], name):
                self._carry(name)

    def _holds(self, values: list[Value], name: str) -> bool:
        """Whether one has an origin. What can be reached through them is looked at too."""
        for value in values:
            values += value.items
            if type(value.data) in (Class, Function):
                self._reach(value.data, name)
        return any(map(_is_carrier, values))

    def _reach(self, symbol: Symbol, name: str) -> None:
        """Look at something that this file can get hold of under a name."""
        if symbol is None or type(symbol) is str or (symbol, name) in self.reached:
            return
        self.reached.add((symbol, name))
        if isinstance(symbol, Function):
            self.aliases.setdefault(symbol, []).append(name)
            parameters = symbol.code.parameters
            if any(p.default is not None and names.is_device(p.name) for p in parameters):
                self.giving.add(symbol)
            if symbol.module is not self.module and symbol.outermost is symbol:
                self._spread(self.solver.summary(symbol))
            if symbol in self.giving:
                self._carry(name)
        elif isinstance(symbol, Variable):
            if self._holds([symbols.global_value(self.solver, *symbol)], name):
                self._carry(name)
        elif isinstance(symbol, Class):
            self._reach_class(symbol, name)

    def _reach_class(self, known: Class, name: str) -> None:
        profile = roles.profile(known, self.solver.extensions)
        if name:
            self._reach(known.method("__call__") or known.method("forward"), name)
        if profile.is_module and self.module.resolve(name) is known:
            self._carry(name)  # A new instance is on the CPU.
        if (known, "members") in self.reached or all(
            a.module is self.module for a in known.ancestors
        ):
            return
        self.reached.add((known, "members"))
        reader = Objects(self.solver, {}, Summary(self.module.function(0)))
        for each in sorted(profile.members.intersection(self.mentions)):
            if method := known.method(each):
                self._reach(method, each)
            elif self._holds([reader.attribute(Value("object", data=known), each)], each):
                self._carry(each)


def _is_carrier(value: Value) -> bool:
    data = value.data
    if value.origins or value.kind in ("loader", "array", "packed"):
        return True
    if type(data) is Function:
        return data.outermost is not data  # A closure brings the variables around it.
    if value.kind == "library":
        return calls.makes_origins(data, is_placed=False)
    is_rnn = type(data) is Layer and data.name in layers.RECURRENT
    return is_rnn or any(mark.cause != "view" for mark in value.marks)
