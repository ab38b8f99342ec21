"""What has been shown so far, as one function's operations are run on symbols."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from devlint.flow.summary import Summary
from devlint.flow.values import CERTAIN, LIKELY
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.safety.symbols import Constraint, Constraints, Symbol
from devlint.project import usage


class State:
    def __init__(self, case: Case, summary: Summary, edit: int) -> None:
        self.case, self.summary, self.function, self.edit = case, summary, summary.function, edit
        self.at = -1
        self.is_sure = True  # The current operation runs whenever the edit does.
        self.symbols: dict[int, Symbol] = defaultdict(Symbol)  # By register.
        self.weights: dict[str, Symbol] = {}  # By their spelling, such as `self.head.weight`.
        self.constraints = Constraints()
        self.constraint_at: dict[int, Constraint] = {}
        self._at_edit: dict[int, Symbol] = {}  # The variables that have been bound again since.

    def at_edit(self, register: int) -> Symbol:
        return self._at_edit.get(register) or self.symbols[register]

    def bind(self, slot: int, symbol: Symbol) -> None:
        if self.at > self.edit:
            self._at_edit.setdefault(slot, self.symbols[slot])
        self.symbols[slot] = symbol if self.is_sure else Symbol()

    def forget_devices(self) -> None:
        self.constraints, self.constraint_at = Constraints(), {}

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

        A model's first input counts as declared to be a batch. A caller can refute either.
        """
        number, symbol.parameter = symbol.parameter, None if self.is_sure else symbol.parameter
        if number is None or not self.is_sure or (symbol.is_tensor and symbol.has_dimensions):
            return
        anchor = self.summary.parameters[number]
        is_batch = anchor.model_input and number == self.function.takes_receiver
        is_declared = anchor.declared == CERTAIN or (is_batch and anchor.declared >= LIKELY)
        if is_declared and not self.summary.value(~number, 0).doubtful:
            given = [*self.case.evidence.given(anchor)]
            if all(each.kind in ("tensor", "unknown") and not each.doubtful for each in given):
                symbol.is_tensor = True
                symbol.has_dimensions |= is_batch and all(each.rank != 0 for each in given)

    def is_torchs(self, method: str) -> bool:
        """False if one of the project's classes has a method of this name too."""
        return not usage.defines_method(self.case.evidence.project, self.function.module, method)
