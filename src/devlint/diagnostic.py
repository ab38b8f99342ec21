"""Findings and their fixes, as plain frozen data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

Severity = Literal["error", "warning", "excused"]  # The last is only for `--show-excused`.
Target = Literal["cpu", "cuda", "multi-gpu", "mps"]  # A kind of machine that a project runs on.
TARGETS: tuple[Target, ...] = get_args(Target)
Applicability = Literal["safe", "unsafe"]


@dataclass(frozen=True, order=True)
class Location:
    """A position that counts from 1, in characters. In a notebook, rows count within the cell."""

    row: int
    column: int


@dataclass(frozen=True)
class Edit:
    """Replaces the text from `location` up to, but not including, `end_location`."""

    content: str
    location: Location
    end_location: Location
    cell: int | None = None


@dataclass(frozen=True)
class Fix:
    """Edits that are applied together or not at all."""

    applicability: Applicability
    message: str
    edits: tuple[Edit, ...]


@dataclass(frozen=True)
class Related:
    """One step of a finding's trace."""

    filename: str
    location: Location
    end_location: Location
    message: str
    cell: int | None = None


@dataclass(frozen=True)
class Diagnostic:
    """One finding, located at its cause."""

    code: str
    name: str
    severity: Severity
    message: str
    filename: str
    location: Location
    end_location: Location
    related: tuple[Related, ...] = ()
    fix: Fix | None = None
    cell: int | None = None
    fails_on: tuple[Target, ...] = ()
    # The rest is internal: it serves the `full` format, baselines and fixing.
    label: str = ""
    advice: str = ""
    caveat: str = ""  # Why it is no error.
    fingerprint: str = ""
    excuse: str = ""  # The name of the one that it is listed for.
    adds_choice: bool = False  # Its fix gives the file a choice of device of its own.
