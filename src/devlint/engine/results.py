"""What goes to a worker and what comes back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from devlint import rules
from devlint.diagnostic import Diagnostic
from devlint.engine.search_index import Entries
from devlint.settings import Options
from devlint.source.text import SourceError

_INTERNAL = "Not checked, because of a fault in devlint"
Accepted = tuple[str, str]  # A code and a fingerprint.


@dataclass(frozen=True)
class Task:
    path: str
    options: Options
    data: bytes | None = None  # Standard input, in place of the file.
    edit: Literal["fix", "suppress"] | None = None  # What to do about its findings.
    unsafe: bool = False
    accepted: tuple[Accepted, ...] = ()  # The entries that a baseline has for this file.
    reason: str = ""  # Goes after the codes of a comment that suppresses.


@dataclass
class Result:
    path: str
    diagnostics: list[Diagnostic]
    # The answers that it depends on, by `questions`. Empty if it can't be reused.
    seen: dict[str, str] = field(default_factory=dict)
    unfiltered: Sequence[Diagnostic] = ()  # With the findings that are accepted or ignored.
    before: bytes = b""
    after: bytes = b""
    fixed: int = 0
    is_new: bool = False  # A port creates the file.
    learnt: Entries = field(default_factory=dict)  # For the index of searches.


def unreadable(path: str, error: SourceError) -> Diagnostic:
    code, at = rules.UNREADABLE, error.location
    return Diagnostic(code, rules.catalogue()[code], "error", str(error), path, at, at)


def internal_error(path: str, cause: str) -> Diagnostic:
    return unreadable(path, SourceError(f"{_INTERNAL}: {cause}"))


def is_internal_error(found: Diagnostic) -> bool:
    return found.message.startswith(_INTERNAL)
