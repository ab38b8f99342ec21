"""Turns resolved names into values, and takes over the origins that come from other files."""

from __future__ import annotations

import libcst as cst

from devlint.flow.classes import Class
from devlint.flow.facts import Cause, Origin
from devlint.flow.frame import Frame
from devlint.flow.functions import Function
from devlint.flow.project import Module, Symbol, Variable
from devlint.flow.values import UNKNOWN, Kind, Value, map_leaves, union
from devlint.knowledge import factories

# The other causes are reported in their own file, whoever uses them.
_CROSS_FILES = (Cause.FACTORY, Cause.ATTRIBUTE, Cause.BATCH, Cause.VIEW)


def value_of(frame: Frame, node: cst.CSTNode, symbol: Symbol) -> Value:
    if isinstance(symbol, str):
        if symbol.startswith("torch.") and symbol[6:] in factories.DTYPES:
            return Value(Kind.DTYPE, dtype=factories.DTYPES[symbol[6:]])
        return Value(Kind.LIBRARY, data=symbol)
    if isinstance(symbol, Variable):
        return imported(frame, node, frame.analysis.global_value(*symbol))
    for kind, holder in ((Function, Kind.FUNCTION), (Class, Kind.CLASS), (Module, Kind.NAMESPACE)):
        if isinstance(symbol, kind):
            return Value(holder, data=symbol)
    return UNKNOWN


def imported(frame: Frame, node: cst.CSTNode, value: Value) -> Value:
    """The value as it enters the checked file at `node`, which is where it will be reported."""
    if not frame.is_checked:
        return value

    def adopt(origins: tuple[Origin, ...]) -> tuple[Origin, ...]:
        kept = []
        for origin in origins:
            if origin.site.frame.is_checked:
                kept.append(origin)
            elif origin.cause in _CROSS_FILES and not origin.settled:
                made = frame.origin(origin.cause, node, "", source=origin)
                made.detail = origin.detail if origin.cause is Cause.VIEW else None
                if origin not in made.parts:
                    made.parts.append(origin)
                kept.append(made)
        return union((), kept)

    def change(leaf: Value) -> Value:
        if not leaf.origins and not leaf.marks:
            return leaf
        return leaf._replace(origins=adopt(leaf.origins), marks=adopt(leaf.marks))

    return map_leaves(value, change)
