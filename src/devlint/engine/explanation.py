"""What devlint knows about one line: its values, its findings and its excused candidates."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from devlint.diagnostic import Diagnostic, Related
from devlint.engine import suppression
from devlint.engine.pipeline import Checker, listed, located, placed, verdicts_of
from devlint.explaining import values
from devlint.facts import Excused, Span
from devlint.settings import Options
from devlint.source.document import Document
from devlint.source.limits import with_deep_stack
from devlint.source.opening import open_document
from devlint.source.text import SourceError
from devlint.verdicts import grading

_MAX_QUOTED = 60


class Value(NamedTuple):
    expression: str
    where: str
    steps: tuple[Related, ...]


class Explanation(NamedTuple):
    line: str
    values: list[Value]
    # Those with their cause or a step of their trace on the line, and the excused candidates.
    findings: list[Diagnostic]


def explain(path: str, text: str, options: Options, cell: int | None, row: int) -> Explanation:
    """Raises `SourceError` if the text can't be parsed, or has no such line."""
    document = open_document(path, text)
    line = _line(document, cell, row)
    return Explanation(
        line, *with_deep_stack(lambda: _at(path, document, options, document.row_of(cell, row)))
    )


def _line(document: Document, cell: int | None, row: int) -> str:
    if cell not in document.cells:
        if None in document.cells:
            raise SourceError("only a notebook has cells")
        if cell is None:
            raise SourceError("a notebook's lines count within a cell, as in `FILE:cell 2:5`")
        raise SourceError(f"it has no Python cell {cell}")
    for error in (error for number, error in document.problems if number == cell):
        raise error
    lines = document.cells[cell]
    last = len(lines) - (not lines[-1])
    if not 0 < row <= last:
        raise SourceError(f"there is no line {row}, as the {'cell' if cell else 'file'} has {last}")
    return lines[row - 1]


def _at(
    path: str, document: Document, options: Options, row: int
) -> tuple[list[Value], list[Diagnostic]]:
    checker = Checker()
    with checker.traced(path, document, options) as trace:
        verdicts = verdicts_of(trace, options)
        excused = [*grading.excused(trace)]
        placements = values.on_row(trace, row)
    described = [
        Value(
            _quoted(document, at), where, placed([Related(*s, m) for s, m in steps], document, path)
        )
        for at, where, steps in placements
    ]
    is_skipped = suppression.skips_file(document)
    found = [] if is_skipped else checker.findings(path, document, options, verdicts)
    found = [_with_reasons(each, excused) for each in found]
    found += [listed(each) for each in excused if each.silences]
    here = (each for each in found if each.code in options.codes and _touches(each, row))
    distinct = {(each.expression, each.where): each for each in reversed(described)}
    return [*reversed(distinct.values())], [located(each, document) for each in here]


def _with_reasons(found: Diagnostic, excused: list[Excused]) -> Diagnostic:
    """Adds why it is only a warning."""
    lowering = (e for e in excused if not e.silences and e.code == found.code)
    reasons = [
        Related(*each.shown_at, f"it is no error because of {each.name}: {each.sentence}")
        for each in lowering
        if each.at.start.row <= found.location.row <= each.at.end.row
    ]
    if found.caveat and not reasons:
        at = found.filename, found.location, found.end_location
        reasons = [Related(*at, f"it is no error, as {found.caveat}")]
    return replace(found, related=(*found.related, *reasons))


def _touches(found: Diagnostic, row: int) -> bool:
    places: list[Diagnostic | Related] = [found, *found.related]
    own = (each for each in places if each.filename == found.filename)
    return any(each.location.row <= row <= each.end_location.row for each in own)


def _quoted(document: Document, at: Span) -> str:
    end = at.end.column - 1 if at.end.row == at.start.row else None
    text = document.lines[at.start.row - 1][at.start.column - 1 : end]
    return text if end and len(text) <= _MAX_QUOTED else f"{text[:_MAX_QUOTED]}..."
