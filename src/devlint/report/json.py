"""An array in the shape of ruff's, plus `severity`, `fails_on` and `related`."""

from __future__ import annotations

import json
from dataclasses import asdict

from devlint.report import Report, Styled

_FIELDS = """code name severity fails_on message filename cell location end_location related
    fix""".split()


def render(report: Report) -> Styled:
    public = [
        {name: each[name] for name in _FIELDS + ["excuse"] * bool(each["excuse"])}
        for each in map(asdict, report.diagnostics)
    ]
    return [(json.dumps(public, indent=2) + "\n", "")]
