"""Values as one function shows them, and which of them have to share a device."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(eq=False)
class Symbol:
    """One value. Each flag is set only once the code has shown it."""

    is_tensor: bool = False
    has_dimensions: bool = False
    on_cpu: bool = False
    is_view: bool = False  # As `state[:, :n]` is. It may be an array, but it isn't None.
    has_device: bool = False  # It is a device, or a tuple of results that are on one device.
    holds_tensors: bool = False  # It is such a tuple, of nothing but tensors.
    parameter: int | None = None  # The function's parameter that it is.
    items: Sequence[Symbol] = ()  # Of a list or tuple that is written out.
    shape_of: Symbol | None = None
    moved_to: Symbol | None = None  # The device of a layer that is built as `Layer().to(device)`.


class Constraint(NamedTuple):
    """An operation's tensors are where its result is. A `lenient` one may be a CPU scalar."""

    strict: Sequence[Symbol]
    lenient: Sequence[Symbol]
    result: Symbol

    def on_its_device(self) -> list[Symbol]:
        found = [each for each in self.strict if each.is_tensor or each.has_device]
        found += [each for each in self.lenient if each.is_tensor and each.has_dimensions]
        return [*found, self.result] if found else []


class Constraints:
    def __init__(self) -> None:
        self._of: dict[Symbol, list[Constraint]] = {}

    def add(self, constraint: Constraint) -> None:
        for each in (*constraint.strict, *constraint.lenient, constraint.result):
            self._of.setdefault(each, []).append(constraint)

    def same_device(self, symbols: Iterable[Symbol]) -> set[Symbol]:
        """These, and all that are on their device in a run that raises nothing."""
        found = self._closure(symbols, on_cpu=False)
        return self._closure(found, on_cpu=True) if any(each.on_cpu for each in found) else found

    def _closure(self, symbols: Iterable[Symbol], on_cpu: bool) -> set[Symbol]:
        found = {*symbols}
        pending = [*found]
        for symbol in pending:
            for constraint in self._of.get(symbol, ()):
                if symbol in (shared := constraint.on_its_device()):
                    # An operation that runs on the CPU refuses even a scalar from a GPU.
                    shared += [each for each in constraint.lenient if on_cpu and each.is_tensor]
                    pending += {*shared} - found
                    found.update(shared)
        return found
