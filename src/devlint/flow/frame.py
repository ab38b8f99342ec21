"""The state of one interpreted call."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from devlint.flow.facts import Cause, Operand, Origin, Site
from devlint.flow.scope import Changes, Scope
from devlint.flow.values import UNKNOWN, Anchor, Value

if TYPE_CHECKING:
    from devlint.flow.analysis import Analysis
    from devlint.flow.functions import Function
    from devlint.flow.project import Module
    from devlint.source.outline import Definition


class Phase(Enum):
    """When a function runs, which says where its inputs are."""

    MODEL = auto()  # `forward`, a step or batch hook, or something that they call.
    BUILDING = auto()  # A module's `__init__` and its helpers: nothing has been moved yet.
    DATA = auto()  # Datasets and collate functions, which belong on the CPU.
    OTHER = auto()


class Guard(NamedTuple):
    """A condition that is known to hold, or not to."""

    test: cst.BaseExpression
    holds: bool
    gpu: bool | None = None  # Whether it shows that a GPU is in use, or that none is.
    subject: Value = UNKNOWN  # The tensor or device that it asks about.


@dataclass(eq=False)
class Call:
    """The evaluated arguments of a call."""

    node: cst.Call
    positional: list[Operand] = field(default_factory=list)
    keywords: dict[str, Operand] = field(default_factory=dict)
    starred: list[Operand] = field(default_factory=list)  # Of unknown length, and all after.
    double_starred: list[Operand] = field(default_factory=list)  # With unknown keys.

    def get(self, index: int | None, *names: str) -> Operand | None:
        if index is not None and -len(self.positional) <= index < len(self.positional):
            return self.positional[index]
        return next((self.keywords[name] for name in names if name in self.keywords), None)

    def value(self, index: int | None, *names: str) -> Value:
        found = self.get(index, *names)
        return found.value if found else UNKNOWN

    @property
    def operands(self) -> list[Operand]:
        return [*self.positional, *self.keywords.values(), *self.starred, *self.double_starred]

    def with_positional(self, positional: list[Operand]) -> Call:
        return Call(self.node, positional, self.keywords, self.starred, self.double_starred)


@dataclass(eq=False)
class Closure:
    node: cst.FunctionDef | cst.Lambda
    frame: Frame
    unit: Definition
    called: bool = False


@dataclass(eq=False)
class Loop:
    mark: int
    exits: list[Changes] = field(default_factory=list)


class Frame:
    """A function being interpreted: on its own as a root, or for one call from `caller`."""

    def __init__(
        self,
        analysis: Analysis,
        module: Module,
        unit: Definition,
        function: Function | None = None,
        caller: Site | None = None,
    ) -> None:
        self.analysis = analysis
        self.module = module
        self.unit = unit
        self.function = function
        self.caller = caller
        outer = caller.frame if caller else None
        self.root: Frame = outer.root if outer else self
        self.depth: int = outer.depth + 1 if outer else 0
        self.phase: Phase = outer.phase if outer else function.phase if function else Phase.OTHER
        self.guards: tuple[Guard, ...] = caller.guards if caller else ()
        self.default_device: bool = module.sets_default_device or bool(
            outer and outer.default_device
        )
        self.catches_errors: bool = bool(outer and outer.catches_errors)
        self.start = unit.first_row
        self.out_of_order = False  # It runs a global's statements without the ones between.
        self.call: Call | None = None
        self.enclosing: Frame | None = None
        self.closure: Closure | None = None
        self.receiver: Value | None = None
        self.scope = Scope()
        self.values: dict[cst.CSTNode, Value] = {}
        self.statement: cst.CSTNode | None = None
        self.live = True
        self.loops: list[Loop] = []
        self.returned: list[Value] = []
        self.yielded: list[Value] = []
        self.closures: list[Closure] = []
        self.result = UNKNOWN
        self.parameters: dict[str, Anchor] = {}
        self.assignments: dict[str, cst.CSTNode] = {}  # Where each attribute of `self` was bound.
        self.paths: dict[str, list[str]] = {}  # The dotted keys in `scope`, by their first name.
        self.stored: set[str] = set()
        self.writes: list[int] = []  # When tensors were changed in place.
        self.calls_followed = 0
        self.needs_cpu_input = False
        self.origins: dict[tuple[cst.CSTNode, Cause, str], Origin] = {}
        self.placed: dict[tuple[cst.CSTNode, Origin], Origin] = {}

    def evaluate(self, node: cst.BaseExpression) -> Value:
        value = self.values[node] = self.analysis.evaluate(self, node)
        return value

    def operand(self, node: cst.BaseExpression) -> Operand:
        return Operand(node, self.evaluate(node))

    def site(self, node: cst.CSTNode) -> Site:
        return Site(node, self, self.unit, self.scope.tick, self.guards)

    def origin(
        self, cause: Cause, node: cst.CSTNode, name: str = "", source: Origin | None = None
    ) -> Origin:
        """The origin at this node. A loop's second pass finds the one from its first."""
        key = (node, cause, name)
        if key not in self.origins:
            made = self.origins[key] = Origin(cause, self.site(node), name, source)
            if self.is_checked:
                self.analysis.facts.origins.setdefault(node, []).append(made)
        return self.origins[key]

    def placement(self, node: cst.CSTNode, device: Origin) -> Origin:
        """The origin of a tensor that `node` sends to a fixed device."""
        made = self.placed.get((node, device))
        if made is None:
            made = self.placed[node, device] = Origin(device.cause, self.site(node), source=device)
            device.placements.append(made)
        return made

    def remember(self, path: str, value: Value) -> None:
        """Bind a dotted path, until its first name is bound again."""
        if path not in self.scope.values:
            self.paths.setdefault(path.partition(".")[0], []).append(path)
        self.scope.set(path, value)

    def lookup(self, name: str) -> Value | None:
        frame: Frame | None = self
        while frame is not None:
            if (value := frame.scope.values.get(name)) is not None:
                return value
            frame = frame.enclosing
        return None

    @property
    def is_checked(self) -> bool:
        return self.module is self.analysis.facts.module

    @property
    def in_model(self) -> bool:
        return self.phase is Phase.MODEL

    @property
    def precedence(self) -> tuple[bool, int, int]:
        """Orders the evaluations of one node, whatever order their functions were run in."""
        return self.root.out_of_order, self.depth, self.root.start

    @property
    def without_gpu(self) -> bool:
        """Whether this point is reached only when nothing is on a GPU."""
        return any(guard.gpu is False for guard in self.guards)
