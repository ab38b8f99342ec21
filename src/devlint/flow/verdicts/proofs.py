"""Shows that a value is a tensor each time that an operation runs, whoever the caller is.

The proof is made in the function's own terms. Callers can refute it, but never supply it.
"""

from __future__ import annotations

from devlint.flow.summary import Calls, Same, Summary
from devlint.flow.values import ARRAY_LIKE, CERTAIN, LIKELY, MIXED, UNSHOWN, Value
from devlint.flow.verdicts.evidence import Evidence
from devlint.knowledge import words

Use = tuple[int, int | tuple[Calls, int]]  # Where, and its evidence or the argument that it is.
# What a caller may give, and still get past a use of this strength.
_IMPOSTORS = {
    CERTAIN: words("object packed"),
    ARRAY_LIKE: words("object packed array"),
    LIKELY: words("object packed array plain sequence mapping"),
    UNSHOWN: words("object packed array plain sequence mapping none"),
}


class Proofs:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._uses: dict[Summary, dict[object, list[Use]]] = {}
        self._at_entry: dict[tuple[Summary, int], int] = {}

    def is_tensor(
        self, summary: Summary, at: int, value: Value, needed: int = CERTAIN, is_met: bool = False
    ) -> bool:
        """An `ARRAY_LIKE` value will do for reading a `device`, which NumPy's arrays have too.

        `is_met` says that a tensor on its device is sure to be used further on.
        """
        if value.doubtful or value.kind not in ("tensor", "unknown"):
            return False
        if value.data is MIXED:
            return self.shown(summary, at, value) >= needed
        if value.kind == "tensor" and not value.path:
            return True
        shown = self.shown(summary, at, value)
        if not _is_declared(value):
            is_shown = shown >= needed
        else:
            is_shown = shown > UNSHOWN or (is_met and not _is_tested(summary, value))
        given = self.evidence.given(value.ref) if value.ref else ()
        return is_shown and not any(each.kind in _IMPOSTORS[shown] for each in given)

    def shown(self, summary: Summary, at: int, value: Value) -> int:
        """The most that is shown by a use which has succeeded, or is sure to come."""
        order, best = summary.function.order, UNSHOWN
        # A handler may expect the error that the use raises, and not an earlier one.
        is_watched = bool(order.caught(at))
        uses, around = self._uses_in(summary), (*order.blocks(at), None)
        for place, use in (each for block in around for each in uses.get((_key(value), block), ())):
            if isinstance(use, int) and use <= best:
                continue
            is_ahead = place == at or (not is_watched and order.follows(at, place))
            if is_ahead or order.precedes(place, at):
                best = max(best, use if isinstance(use, int) else self._shown_by_callee(*use))
            if best == CERTAIN:
                break
        return best

    def _shown_by_callee(self, event: Calls, number: int) -> int:
        callee = self.evidence.solver.finished(event.callee.data)
        if callee is None or number >= len(callee.parameters):
            return UNSHOWN
        if (callee, number) not in self._at_entry:
            self._at_entry[callee, number] = UNSHOWN  # It may be recursive.
            self._at_entry[callee, number] = self.shown(callee, -1, callee.value(~number, 0))
        return self._at_entry[callee, number]

    def _uses_in(self, summary: Summary) -> dict[object, list[Use]]:
        """By value and innermost block. A use in another block is never sure to run."""
        if summary in self._uses:
            return self._uses[summary]
        found: list[tuple[Value, Use]] = [(v, (at, shown)) for at, v, shown in summary.uses]
        for event in summary.events:
            if isinstance(event, Same) and event.form not in ("opaque", "index", "drawn"):
                operands = (*event.strict, *event.lenient)  # None would be refused.
                found += [(each.value, (event.at, LIKELY)) for each in operands]
            elif isinstance(event, Calls):
                given = enumerate(event.given or ())
                found += [(value, (event.at, (event, n))) for n, value in given if value]
        index = self._uses[summary] = {}
        for value, use in found:
            if value.anchors or value.origins or value.marks:
                block = next(summary.function.order.blocks(use[0]), None)
                index.setdefault((_key(value), block), []).append(use)
        return index


def _key(value: Value) -> object:
    return value.ref or id(value)


def _is_tested(summary: Summary, value: Value) -> bool:
    """Whether the function asks if it is None, or what its type is."""
    return any(test.subject is value.ref for _, each in summary.contexts for test in each.tests)


def _is_declared(value: Value) -> bool:
    """Whether an annotation, a framework or the code that made it has it for a tensor."""
    if any(origin.cause != "cuda" for origin in value.origins):
        return True
    anchors = [value.ref] if value.ref else value.anchors
    each = (whole for anchor in anchors for whole in (anchor, *anchor.wholes))
    return any(anchor.declared >= LIKELY for anchor in each)
