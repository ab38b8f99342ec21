"""Each finding with its source lines, its trace and its help."""

from __future__ import annotations

import unicodedata
from functools import lru_cache

from devlint.diagnostic import Diagnostic, Related
from devlint.report import SEVERITY_STYLES, Report, Styled, position, printable
from devlint.source import disk
from devlint.source.opening import encoding_for, open_document
from devlint.source.text import SourceError, decode

_FRAME = "bold blue"
_MAX_WIDTH = 200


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
        out += [(f"{each.severity}[{each.code}]", style), (f" {printable(each.message)}\n", "bold")]
        for (path, cell), steps in places.items():
            arrow = "-->" if steps[0] is cause else ":::"
            out += [
                (f"{margin}{arrow} ", _FRAME),
                (position(path, cell, steps[0].location) + "\n", ""),
            ]
            out += _snippet(cells(path).get(cell, []), steps, cause, style, margin)
        if help_text := _help(each):
            out += [
                (f"{margin} = ", _FRAME),
                ("help", "bold cyan"),
                (f": {printable(help_text)}\n", ""),
            ]
        out.append(("\n", ""))
    return out


def _help(found: Diagnostic) -> str:
    return f"{found.fix.message} ({found.fix.applicability} fix)" if found.fix else found.advice


def _snippet(
    lines: list[str], steps: list[Related], cause: Related, style: str, margin: str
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
        label = f"{marks} {printable(step.message)}".rstrip()
        out += [(f"{margin} | ", _FRAME), (" " * _width(line[left:start]), "")]
        out += [(label, style if step is cause else _FRAME), ("\n", "")]
        previous = row
    return out


def _shown(text: str) -> str:
    return printable(text).replace("\t", "    ")


def _width(text: str) -> int:
    visible = (c for c in _shown(text) if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)
