"""One line for each finding."""

from __future__ import annotations

from devlint.report import SEVERITY_STYLES, Report, Styled, position, printable


def render(report: Report) -> Styled:
    out: Styled = []
    for each in report.diagnostics:
        out += [
            (position(each.filename, each.cell, each.location) + ": ", "bold"),
            (f"{each.severity}[{each.code}]", SEVERITY_STYLES[each.severity]),
            (f" {printable(each.message)}", ""),
        ]
        for step in each.related[:1] if each.excuse else ():
            out.append((f" ({position(step.filename, step.cell, step.location)})", ""))
        out.append(("\n", ""))
    return out
