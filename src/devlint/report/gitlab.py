"""A GitLab Code Quality report."""

from __future__ import annotations

import json
from collections import Counter

from devlint.report import Report, Styled, with_cell
from devlint.source.disk import digest

_SEVERITIES = {"error": "major", "warning": "minor"}


def render(report: Report) -> Styled:
    issues = []
    seen: Counter[tuple[str, str]] = Counter()
    for each in report.diagnostics:
        path = report.in_project(each.filename)
        seen[path, each.fingerprint] += 1  # GitLab drops issues that share a fingerprint.
        identity = ascii((path, each.fingerprint, seen[path, each.fingerprint]))
        rows = (1, 1) if each.cell else (each.location.row, each.end_location.row)
        issues.append(
            {
                "description": with_cell(f"{each.code}: {each.message}", each.cell, each.location),
                "check_name": each.code,
                "fingerprint": digest(identity.encode()),
                "severity": _SEVERITIES[each.severity],
                "location": {"path": path, "lines": {"begin": rows[0], "end": rows[1]}},
            }
        )
    return [(json.dumps(issues, indent=2) + "\n", "")]
