"""The text of `devlint explain`, which the language server shows on hover too."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from devlint.diagnostic import Related
from devlint.report import SEVERITY_STYLES, Styled, position, printable

if TYPE_CHECKING:  # Importing it loads the analysis.
    from devlint.engine.explanation import Explanation


def render(explanation: Explanation) -> Styled:
    out: Styled = []
    shown: set[Related] = set()  # Values often share all but their first step.
    for expression, where, steps in explanation.values:
        out += [(f"`{printable(expression)}`", "bold"), (f" {printable(where)}\n", "")]
        out += _steps([*steps[:1], *(each for each in steps[1:] if each not in shown)])
        shown.update(steps)
    for each in explanation.findings:
        out += [
            ("\n" * bool(out), ""),
            (f"{each.severity}[{each.code}]", SEVERITY_STYLES[each.severity]),
        ]
        out.append((f" {printable(each.message)}\n", "bold"))
        label = each.label or ("the candidate" if each.excuse else "the finding")
        cause = Related(each.filename, each.location, each.end_location, label, each.cell)
        out += _steps([cause, *each.related])
    return out


def _steps(steps: Iterable[Related]) -> Styled:
    out: Styled = []
    for each in steps:
        place = position(each.filename, each.cell, each.location)
        out += [(f"    {place}:", "cyan"), (f" {printable(each.message)}\n", "")]
    return out
