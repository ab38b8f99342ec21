"""Each finding with its source lines, its trace and its help."""

from __future__ import annotations

import textwrap
import unicodedata
from functools import lru_cache

from devlint.diagnostic import Diagnostic, Related
from devlint.report import SEVERITY_STYLES, Report, Styled, position, printable
from devlint.source import disk
from devlint.source.opening import encoding_for, open_document
from devlint.source.text import SourceError, decode

_FRAME = "bold blue"
_MAX_WIDTH = 200
_COLUMNS = 80  # For labels in output that goes to no terminal.


def render(report: Report) -> Styled:
    @lru_cache(maxsize=16)
    def cells(path: str) -> dict[int | None, list[str]]:
        try:
            data = report.contents[path] if path in report.contents else disk.read(path)
            return open_document(path, decode(data, encoding_for(path, data))).cells
        except SourceError:
            return {}

    out: Styled = []
    for each in report.diagnostics:
        style = SEVERITY_STYLES[each.severity]
        cause = Related(each.filename, each.location, each.end_location, each.label, each.cell)
        places: dict[tuple[str, int | None], list[Related]] = {}
        for step in (cause, *each.related):
            places.setdefault((step.filename, step.cell), []).append(step)
        margin = " " * len(str(max(step.location.row for step in (cause, *each.related))))
        heading = f"{each.severity}[{each.code}]"
        message = _prose(each.message, len(heading) + 1, report.columns)
        out += [(heading, style), (f" {message}\n", "bold")]
        for (path, cell), steps in places.items():
            arrow = "-->" if steps[0] is cause else ":::"
            out += [
                (f"{margin}{arrow} ", _FRAME),
                (position(path, cell, steps[0].location) + "\n", ""),
            ]
            room = (report.columns or _COLUMNS) - len(f"{margin} | ")
            out += _snippet(cells(path).get(cell, []), steps, cause, style, margin, room)
        for word, text in (("no error", each.caveat), ("help", _help(each))):
            if text:
                prose = _prose(text, len(f"{margin} = {word}: "), report.columns)
                out += [(f"{margin} = ", _FRAME), (word, "bold cyan"), (f": {prose}\n", "")]
        out.append(("\n", ""))
    return out


def _help(found: Diagnostic) -> str:
    return f"{found.fix.message} ({found.fix.applicability} fix)" if found.fix else found.advice


def _snippet(
    lines: list[str], steps: list[Related], cause: Related, style: str, margin: str, room: int
) -> Styled:
    out: Styled = []
    previous = None
    for step in sorted(steps, key=lambda each: each.location.row):
        row = step.location.row
        if row > len(lines):
            continue
        line, start = lines[row - 1], step.location.column - 1
        end = step.end_location.column - 1 if step.end_location.row == row else len(line.rstrip())
        left = max(0, start - _MAX_WIDTH // 2) if len(line) > _MAX_WIDTH else 0
        right = left + _MAX_WIDTH
        if previous is None or row > previous + 1:
            out.append((f"{margin} |\n" if previous is None else "...\n", _FRAME))
        if row != previous or len(line) > _MAX_WIDTH:
            shown = _shown(line[left:right]) + "..." * (len(line) > right)
            out += [(f"{row:>{len(margin)}} | ", _FRAME), (shown + "\n", "")]
        marks = ("^" if step is cause else "-") * max(_width(line[start : min(end, right)]), 1)
        for indent, text in _label(_width(line[left:start]), marks, printable(step.message), room):
            out += [(f"{margin} | ", _FRAME), (" " * indent, "")]
            out += [(text, style if step is cause else _FRAME), ("\n", "")]
        previous = row
    return out


def _label(indent: int, marks: str, label: str, room: int) -> list[tuple[int, str]]:
    """Its lines, each with its indent. It goes below the marks if it doesn't fit beside them."""
    if not label or indent + len(marks) + 1 + _width(label) <= room:
        return [(indent, f"{marks} {label}".rstrip())]
    below = max(min(indent, room - _width(label)), 0)
    return [(indent, marks), *((below, each) for each in _wrapped(label, room))]


def _prose(text: str, indent: int, columns: int | None) -> str:
    """A terminal would break it anywhere. Elsewhere it stays on one line, to be searched."""
    lines = _wrapped(printable(text), columns - indent) if columns else [printable(text)]
    return f"\n{' ' * indent}".join(lines)


def _wrapped(text: str, room: int) -> list[str]:
    return textwrap.wrap(text, max(room, 1), break_long_words=False, break_on_hyphens=False)


def _shown(text: str) -> str:
    return printable(text).replace("\t", "    ")


def _width(text: str) -> int:
    visible = (c for c in _shown(text) if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)
