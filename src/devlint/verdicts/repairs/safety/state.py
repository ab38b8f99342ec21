"""What has been shown so far, as one function's operations are run on symbols."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from devlint.flow.summary import Summary
from devlint.flow.transfer.symbols import changes_of
from devlint.flow.values import CERTAIN, LIKELY, Kind, Value
from devlint.project import usage
from devlint.verdicts.repairs.safety import refutations
from devlint.verdicts.repairs.safety.symbols import Constraint, Constraints, Symbol
from devlint.verdicts.tracing import Trace


class State:
    def __init__(self, trace: Trace, summary: Summary, edit: int) -> None:
        self.trace, self.summary, self.function, self.edit = trace, summary, summary.function, edit
        self.at = -1
        self.is_sure = True  # The current operation runs whenever the edit does.
        self.symbols: dict[int, Symbol] = defaultdict(Symbol)  # By register.
        self.weights: dict[str, Symbol] = {}  # By their spelling, such as `self.head.weight`.
        self.constraints = Constraints()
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
        """Those that the edit can refer to."""
        return {*self.weights.values(), *(self.at_edit(n) for n in [*self.symbols] if n < 0)}

    def bind(self, slot: int, symbol: Symbol) -> None:
        if self.at > self.edit:
            self._at_edit.setdefault(slot, self.symbols[slot])
        self.symbols[slot] = symbol if self.is_sure else Symbol()

    def forget(self) -> None:
        """Unknown code may move any tensor, and bind any variable that it shares."""
        self.constraints, self.constraint_at = Constraints(), {}
        for slot in self._shared:
            self.bind(slot, Symbol())

    def weight(self, spelling: str) -> Symbol:
        return self.weights.setdefault(spelling, Symbol(is_tensor=True))

    def require(
        self, result: Symbol, strict: Sequence[Symbol], lenient: Sequence[Symbol] = ()
    ) -> Symbol:
        """Note that the current operation needs these on one device, and gives its result there."""
        if self.is_sure:
            self.constraint_at[self.at] = Constraint(strict, lenient, result)
            self.constraints.add(self.constraint_at[self.at])
        return result

    def needs_tensor(self, symbol: Symbol) -> None:
        symbol.is_tensor |= self.is_sure

    def needs_dimensions(self, symbol: Symbol | None) -> None:
        if symbol and self.is_sure:
            symbol.has_dimensions = True

    def needs_array(self, symbol: Symbol) -> None:
        """Arithmetic alone shows nothing, but it bears out what a parameter is declared as.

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
        """A parameter that is named as a device is believed in the same way."""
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
