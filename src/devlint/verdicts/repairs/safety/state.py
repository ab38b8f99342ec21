"""What one function's code has shown so far about its values, and which must share a device."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from devlint.flow.summary import Summary
from devlint.flow.transfer.symbols import changes_of
from devlint.flow.values import CERTAIN, LIKELY, Kind, Value
from devlint.project import usage
from devlint.project.iteration import breadth_first
from devlint.verdicts.repairs.safety import refutations
from devlint.verdicts.tracing import Trace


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


class State:
    def __init__(self, trace: Trace, summary: Summary, edit: int) -> None:
        self.trace, self.summary, self.function, self.edit = trace, summary, summary.function, edit
        self.at = -1
        self.is_sure = True  # The current operation runs whenever the edit does.
        self.symbols: dict[int, Symbol] = defaultdict(Symbol)  # By register.
        self.weights: dict[str, Symbol] = {}  # By their spelling, such as `self.head.weight`.
        self._constraints_on: dict[Symbol, list[Constraint]] = {}
        self.constraint_at: dict[int, Constraint] = {}
        self._at_edit: dict[int, Symbol] = {}  # The variables that have been bound again since.
        changed, slots = changes_of(self.function.module), self.function.code.slots
        self._shared = [~slots.index(name) for name in changed if name in slots]

    def at_edit(self, register: int) -> Symbol:
        return self._at_edit.get(register) or self.symbols[register]

    def variable(self, name: str) -> Symbol:
        slots = self.function.code.slots
        return self.at_edit(~slots.index(name)) if name in slots and "." not in name else Symbol()

    def named(self) -> set[Symbol]:
        """The variables and weights that the edit can refer to."""
        return {*self.weights.values(), *(self.at_edit(n) for n in [*self.symbols] if n < 0)}

    def bind(self, slot: int, symbol: Symbol) -> None:
        if self.at > self.edit:
            self._at_edit.setdefault(slot, self.symbols[slot])
        self.symbols[slot] = symbol if self.is_sure else Symbol()

    def forget(self) -> None:
        """Unknown code may move any tensor, and bind any variable that it shares."""
        self._constraints_on, self.constraint_at = {}, {}
        for slot in self._shared:
            self.bind(slot, Symbol())

    def weight(self, spelling: str) -> Symbol:
        return self.weights.setdefault(spelling, Symbol(is_tensor=True))

    def require(
        self, result: Symbol, strict: Sequence[Symbol], lenient: Sequence[Symbol] = ()
    ) -> Symbol:
        """Note that the current operation needs these on one device, and gives its result there."""
        if self.is_sure:
            constraint = self.constraint_at[self.at] = Constraint(strict, lenient, result)
            for each in (*strict, *lenient, result):
                self._constraints_on.setdefault(each, []).append(constraint)
        return result

    def same_device(self, symbols: Iterable[Symbol]) -> set[Symbol]:
        """These, and all that are on their device in a run that raises nothing."""
        found = {*breadth_first(symbols, self._neighbours)}
        if any(each.on_cpu for each in found):
            return {*breadth_first(found, lambda each: self._neighbours(each, on_cpu=True))}
        return found

    def _neighbours(self, symbol: Symbol, on_cpu: bool = False) -> Iterator[Symbol]:
        for constraint in self._constraints_on.get(symbol, ()):
            if symbol in (shared := constraint.on_its_device()):
                yield from shared
                # An operation that runs on the CPU refuses even a scalar from a GPU.
                yield from (each for each in constraint.lenient if on_cpu and each.is_tensor)

    def needs_tensor(self, symbol: Symbol) -> None:
        symbol.is_tensor |= self.is_sure

    def needs_dimensions(self, symbol: Symbol | None) -> None:
        if symbol and self.is_sure:
            symbol.has_dimensions = True

    def needs_array(self, symbol: Symbol) -> None:
        """`x * 2` alone doesn't show a tensor, but it confirms a parameter `x: Tensor`.

        A model's first input counts as declared to be a batch. Any caller that may give it
        something else refutes that.
        """
        number = symbol.parameter
        if number is None or not self.is_sure or (symbol.is_tensor and symbol.has_dimensions):
            return
        symbol.parameter = None  # Its callers are asked once.
        anchor = self.summary.parameters[number]
        is_batch = anchor.model_input and number == self.function.takes_receiver
        is_declared = anchor.declared == CERTAIN or (is_batch and anchor.declared >= LIKELY)
        given = self._arguments(number, "tensor") if is_declared else None
        if given is not None:
            symbol.is_tensor = True
            symbol.has_dimensions |= is_batch and all((each.rank or 0) > 0 for each in given)

    def needs_device(self, symbol: Symbol) -> None:
        """Likewise, `x.to(device)` confirms a parameter that is named as a device."""
        number = symbol.parameter
        if number is not None and self.summary.value(~number, 0).kind == "device":
            symbol.parameter = None
            symbol.has_device = self._arguments(number, "device") is not None

    def _arguments(self, number: int, kind: Kind) -> list[Value] | None:
        """What the project passes for a parameter, or None if it may pass another kind."""
        default = self.summary.defaults[number]
        given = [value for _, value in self.trace.callers.arguments((self.function, number))]
        given += [default] if default else []
        is_kind = all(each.kind == kind and not (each.doubtful or each.path) for each in given)
        if not is_kind or self.summary.value(~number, 0).doubtful:
            return None
        return None if refutations.may_have_unseen_callers(self.trace, self.function) else given

    def is_only_torch_method(self, method: str) -> bool:
        """False if one of the project's classes has a method of this name too."""
        return not usage.defines_method(self.trace.project, self.function.module, method)
