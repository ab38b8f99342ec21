"""The ways in which a value may fail. Excuses are mostly about one of these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

from devlint.flow.summary import Effect
from devlint.flow.values import Operand, Origin, Value
from devlint.project.symbols import Function
from devlint.verdicts.tracing.frames import Point

ESCAPES: tuple[Effect, ...] = ("returned", "stored", "put away", "passed", "combined")


class Use(NamedTuple):
    """Something that is done with a value."""

    effect: Effect
    point: Point
    operand: Operand
    other: Any  # A second value, a name or a family of dtypes.


@dataclass(eq=False)
class Failure:
    """An operation that raises. Subclasses say why, where excuses need to know."""

    point: Point
    raises: ClassVar[bool] = True  # If not, the harm is done out of sight.

    @property
    def entry(self) -> Function:
        """The function from which it was traced."""
        return self.point.frame.root.function.outermost


@dataclass(eq=False)
class Mismatch(Failure):
    """`x + torch.ones(4)`: the operand, which has this origin, isn't where the others are."""

    origin: Origin
    operand: Operand
    others: list[Operand]
    in_place: bool = False
    opaque: bool = False  # One side is a model whose code isn't known.

    @property
    def other_values(self) -> list[Value]:
        return [each.value for each in self.others]


@dataclass(eq=False)
class CpuOnly(Failure):
    """An operation needs the operand on the CPU."""

    operand: Operand
    consumer: str
    own: Value  # The operand in the terms of its own function.

    def __post_init__(self) -> None:
        self.reported = self  # For one in an imported file, the argument that leads there.

    @property
    def other_values(self) -> list[Value]:
        """As for a mismatch, what has to be on a GPU for it to fail."""
        return [self.operand.value]

    @property
    def is_explicit(self) -> bool:
        return self.consumer == "`.numpy()`"


class Conversion(CpuOnly):
    """`x.numpy()`, `np.mean(x)` and the like."""


class Packing(CpuOnly):
    """The lengths of `pack_padded_sequence`."""


@dataclass(eq=False)
class Escape(Failure):
    """`return torch.zeros(4)`: a CPU tensor meets nothing, but leaves for code that may want a GPU.

    It leaves `model` code, is a buffer `filled` from a device, or is a `helper`'s result.
    """

    origin: Origin
    effect: Effect
    kind: Literal["model", "filled", "helper"]
    beside: Sequence[Value] = ()  # It matters only if one of these is on a GPU.
    raises = False


@dataclass(eq=False)
class StaleUse(Failure):
    """`x.to(self.device)` in model code, with a device that `__init__` stored."""

    origin: Origin  # That of the stored device.
    raises = False
