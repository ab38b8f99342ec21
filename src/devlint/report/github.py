"""Workflow commands, which GitHub Actions shows as annotations."""

from __future__ import annotations

from devlint.report import Report, Styled, printable, with_cell


def render(report: Report) -> Styled:
    out = []
    for each in report.diagnostics:
        start, end = each.location, each.end_location
        properties: dict[str, object] = {
            "title": f"devlint ({each.code})",
            "file": report.in_project(each.filename),
            "line": 1 if each.cell else start.row,
            "endLine": 1 if each.cell else end.row,
        }
        if not each.cell and start.row == end.row:  # GitHub takes columns only within one line.
            properties |= {"col": start.column, "endColumn": end.column}
        # Only ten annotations of a kind are shown, and the log has nothing but their messages.
        place = f"{properties['file']}" + ("" if each.cell else f":{start.row}:{start.column}")
        lines = [f"{place}: " + with_cell(f"{each.code} {each.message}", each.cell, start)]
        for step in each.related:
            cell = f":cell {step.cell}" if step.cell else ""
            lines.append(
                f"{report.in_project(step.filename)}{cell}:{step.location.row}: {step.message}"
            )
        listed = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items())
        message = _data("\n".join(lines))
        out.append((f"::{each.severity} {listed}::{message}\n", ""))
    return out


def _data(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
