"""What the analysis found out. Rules read these and do no flow analysis of their own."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple

import libcst as cst

from devlint.flow.values import Anchor, Basis, Evidence, Kind, Value, leaves

if TYPE_CHECKING:
    from devlint.flow.frame import Frame, Guard
    from devlint.flow.project import Module
    from devlint.source.outline import Definition


class Cause(Enum):
    """What an origin stands for."""

    # Values that are on the CPU.
    FACTORY = auto()
    BATCH = auto()
    PLATE = auto()
    ATTRIBUTE = auto()
    LAYER = auto()
    LAYER_CONTAINER = auto()
    DISCARDED_MOVE = auto()
    # Values that are on one device, wherever the model and its inputs are.
    CUDA = auto()
    DEVICE_TYPE = auto()
    CAPTURED_DEVICE = auto()
    EARLY_DEVICE = auto()
    MISSING_DEVICE = auto()
    PLACED_ATTRIBUTE = auto()
    # Marks.
    VIEW = auto()
    TYPE_AS = auto()
    LOAD = auto()
    PLACED_PLATE = auto()
    AUTOGUIDE = auto()
    MOVED_PARAMETER = auto()

    @property
    def is_cpu(self) -> bool:
        return self._value_ <= Cause.DISCARDED_MOVE._value_


_HARMLESS_UNTIL_USED = (Cause.FACTORY, Cause.BATCH, Cause.ATTRIBUTE, Cause.LAYER, Cause.VIEW)


class Escape(Enum):
    """How a value left the analysis's sight."""

    RETURNED = "returned here"
    STORED = "stored here"
    PUT_AWAY = "put into a container here"
    PASSED = "passed on here"
    COMBINED = "combined here with a value that may be on a GPU"


class Site(NamedTuple):
    """A node, with the state of the function when it ran."""

    node: cst.CSTNode
    frame: Frame
    unit: Definition
    tick: int
    guards: tuple[Guard, ...]

    def at(self, node: cst.CSTNode) -> Site:
        return self._replace(node=node)


class Operand(NamedTuple):
    node: cst.BaseExpression | None
    value: Value


@dataclass(eq=False)
class Conflict:
    """An operation that raises, because `operand` isn't where `others` are."""

    site: Site
    operand: Operand
    others: list[Operand]
    in_place: bool = False
    opaque: bool = False  # The other side is a model whose code wasn't read.


@dataclass(eq=False)
class Origin:
    """One evaluation of an expression that decides where a value lives, and what came of it."""

    cause: Cause
    site: Site
    name: str = ""  # The factory, attribute or variable.
    source: Origin | None = None  # What it was made from, perhaps in another file.
    omitted: bool = False  # The call leaves out the device parameter `name`.
    names_device: bool = False  # It is a device, which matters only through its `placements`.
    detail: Any = None  # Depends on the cause; see where it is created.
    conflicts: list[Conflict] = field(default_factory=list)
    escapes: list[tuple[Escape, Site]] = field(default_factory=list)
    companions: list[Value] = field(default_factory=list)  # What it legally works with.
    uses: list[tuple[Site, Any]] = field(default_factory=list)
    returns: list[Site] = field(default_factory=list)  # The calls that it came out of.
    placements: list[Origin] = field(default_factory=list)  # Tensors sent to this device.
    parts: list[Origin] = field(default_factory=list)  # What an attribute was filled with.
    is_part: bool = False  # It was unpacked from a batch.
    needs_cpu: bool = False
    was_moved: bool = False
    written: bool = False  # It is changed in place, so a copy would behave differently.
    settled: bool = False  # Something moved or registered it in place, or may have.

    @property
    def is_eventful(self) -> bool:
        if self.cause not in _HARMLESS_UNTIL_USED or self.conflicts or self.uses:
            return True
        return self.cause is Cause.FACTORY and bool(self.escapes) and self.site.frame.in_model


@dataclass(eq=False)
class CpuOnlyUse:
    """A value that follows a device is given to something that needs the CPU."""

    site: Site
    operand: Operand
    consumer: str
    explicit: bool = False  # A call of `.numpy()`.
    indirect: bool = False  # `site` is a call, and the use is inside the imported callee.


class Facts:
    """The results for one file, by node."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.origins: dict[cst.CSTNode, list[Origin]] = {}
        self.cpu_only_uses: dict[cst.CSTNode, list[CpuOnlyUse]] = {}
        self.arguments: dict[tuple[object, str], list[Value]] = {}
        self.model_moves: list[tuple[Site, Value]] = []  # Each model that this file moves.
        self._cpu_parameters: dict[tuple[object, str], bool] = {}

    def units_of_note(self) -> list[Definition]:
        """The definitions in which something happened that a rule could report."""
        sites = [use.site for uses in self.cpu_only_uses.values() for use in uses]
        everything = (origin for origins in self.origins.values() for origin in origins)
        sites += [origin.site for origin in everything if origin.is_eventful]
        return list(dict.fromkeys(site.unit for site in sites))

    def at(self, node: cst.CSTNode, *causes: Cause) -> list[Origin]:
        """Each evaluation of the node as one of these causes."""
        if node not in self.origins:
            return []
        found = [origin for origin in self.origins[node] if origin.cause in causes]
        settled = any(part.settled for origin in found for part in (origin, *origin.parts))
        return [] if settled else sorted(found, key=lambda origin: origin.site.frame.precedence)

    def conflicts(self, origin: Origin) -> list[Conflict]:
        """Where the value fails, now that all the evidence about the other operands is in."""
        return [
            conflict
            for conflict in origin.conflicts
            if any(self.may_be_on_gpu(other.value) for other in conflict.others)
        ]

    def may_be_on_gpu(self, value: Value) -> bool:
        anchors = [anchor for anchor in value.anchors if not self._only_given_cpu(anchor)]
        if value.kind is Kind.UNKNOWN:
            return any(anchor.shown > Evidence.NONE for anchor in anchors)
        return bool(anchors)

    def is_sent_to_gpu(self, value: Value) -> bool:
        """Whether the code shows that the value runs on the device, beyond allowing it."""
        return any(a.basis is not Basis.INPUT or a.model_input for a in value.anchors)

    def was_moved(self, value: Value) -> bool:
        """Whether the code, or Lightning, has put the value on the device."""
        return any(anchor.basis is not Basis.INPUT or anchor.is_batch for anchor in value.anchors)

    def _only_given_cpu(self, anchor: Anchor) -> bool:
        if anchor.basis is Basis.OWNER or anchor.model_input or not anchor.parameters:
            return False
        if anchor.basis is Basis.CHOSEN:
            return False
        return all(map(self._is_cpu_parameter, anchor.parameters))

    def _is_cpu_parameter(self, parameter: tuple[object, str]) -> bool:
        """Whether this file calls the function, and never with a value that may be elsewhere."""
        if parameter not in self._cpu_parameters:
            self._cpu_parameters[parameter] = False  # Recursion ends here.
            given = [leaf for value in self.arguments.get(parameter, ()) for leaf in leaves(value)]
            self._cpu_parameters[parameter] = bool(given) and all(map(self._is_cpu, given))
        return self._cpu_parameters[parameter]

    def _is_cpu(self, value: Value) -> bool:
        if value.anchors:
            return all(map(self._only_given_cpu, value.anchors))
        known = value.kind in (Kind.PLAIN, Kind.NONE, Kind.ARRAY)
        return known or value.on_cpu or bool(value.cpu_origins)
