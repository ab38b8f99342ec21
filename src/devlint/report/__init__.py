"""Internal. One file per output format. Each has `render(report)`, and none of them prints."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module

from devlint import paths
from devlint.diagnostic import Diagnostic, Location

Styled = list[tuple[str, str]]  # Pieces of text, each with a rich style or none.
FOR_PEOPLE = ("full", "concise")
FORMATS = (*FOR_PEOPLE, "json", "github", "gitlab", "sarif")
SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow", "excused": "bold green"}
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Report:
    diagnostics: Sequence[Diagnostic]
    root: str  # The project's folder, for formats whose paths are relative to it.
    contents: Mapping[str, bytes] = field(default_factory=dict)  # Files that aren't on disk.
    columns: int | None = None  # Those of the terminal, if it goes to one.

    def in_project(self, path: str) -> str:
        return paths.relative(path, self.root)


def render(output_format: str, report: Report) -> Styled:
    styled: Styled = import_module(f"{__name__}.{output_format}").render(report)
    return styled


def printable(text: str) -> str:
    """A user's text with its control characters spelled out, so that no terminal obeys them."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def short_path(path: str) -> str:
    return printable(path.removeprefix(os.path.join(os.getcwd(), "")))


def position(path: str, cell: int | None, location: Location) -> str:
    return f"{short_path(path)}{f':cell {cell}' if cell else ''}:{location.row}:{location.column}"


def with_cell(message: str, cell: int | None, location: Location) -> str:
    """For formats that know only the lines of a file, and so can't point into a notebook."""
    return f"Cell {cell}, line {location.row}: {message}" if cell else message


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
