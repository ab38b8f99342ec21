"""Identifies findings in a way that survives moving and reformatting the code.

Users' baselines hold these, so what goes into one can change only with the baseline's version.
"""

from __future__ import annotations

import hashlib
from dataclasses import replace
from functools import cache

from devlint.diagnostic import Diagnostic
from devlint.source.logical_lines import LogicalLines
from devlint.source.units import Units

# In version 1, each of these pairs of rules hashes one code.
SHARED_CODES = {"DEV015": "DEV009", "DEV101": "DEV002"}


def add(found: list[Diagnostic], units: Units, statements: LogicalLines) -> list[Diagnostic]:
    normalised = cache(statements.normalised)  # One long statement may have many findings.

    def fingerprint(code: str, row: int) -> str:
        code, statement = SHARED_CODES.get(code, code), normalised(statements.rows(row).start)
        identity = "\n".join([code, *units.enclosing(row), statement])
        return hashlib.sha256(identity.encode("utf-8", "replace")).hexdigest()[:16]

    return [replace(each, fingerprint=fingerprint(each.code, each.location.row)) for each in found]
