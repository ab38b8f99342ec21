"""Identifies findings in a way that survives moving and reformatting the code.

Users' baselines hold these, so what goes into one can change only with the baseline's version.
"""

from __future__ import annotations

import hashlib
from dataclasses import replace

from devlint.diagnostic import Diagnostic
from devlint.source.logical_lines import LogicalLines
from devlint.source.outline import Outline


def add(found: list[Diagnostic], outline: Outline, statements: LogicalLines) -> list[Diagnostic]:
    scopes: dict[int, list[str]] = {each.location.row: [] for each in found}
    for function in outline.functions:
        for row in scopes.keys() & range(function.first_row, function.last_row + 1):
            scopes[row].append(f"{function.owner.name if function.owner else ''}.{function.name}")

    def fingerprint(code: str, row: int) -> str:
        identity = "\n".join([code, *scopes[row], statements.normalised(row)])
        return hashlib.sha256(identity.encode("utf-8", "replace")).hexdigest()[:16]

    return [replace(each, fingerprint=fingerprint(each.code, each.location.row)) for each in found]
