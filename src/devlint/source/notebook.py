"""Jupyter notebooks. Edits are spliced into the JSON text, which is never written out anew."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

from devlint.diagnostic import Edit, Location
from devlint.source import magics
from devlint.source.document import Document
from devlint.source.magics import Row
from devlint.source.text import SourceError, replacements, splice, split_lines

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[\s,:\ufeff]*")
# One character of a JSON string, however it is escaped.
_CHARACTER = re.compile(r"(?i)\\ud[89ab]..\\ud[c-f]..|(?-i:\\u....)|\\.|.", re.DOTALL)


class Notebook(Document):
    """Cells are numbered from 1, counting those that hold no code."""

    def __init__(self, text: str) -> None:
        super().__init__("")
        self.text, self.lines, self.cells = text, [], {}
        self._sources = _python_sources(_parse(text))
        self._first_rows: list[int] = []
        self._rows: list[Row] = []
        self._written: list[str] = []  # Each row as the user wrote it.
        for number, source in self._sources.items():
            lines = self.cells[number] = split_lines(source)
            self._first_rows.append(len(self._rows) + 1)
            self._written += lines
            try:
                self._rows += magics.as_python(lines)
            except SourceError as error:
                self.problems.append((number, error))
                self._rows += [Row("", is_free=False)] * len(lines)
        self._rows.append(Row("", is_free=False))
        self._written.append("")
        self.lines = [row.code for row in self._rows]

    def locate(self, location: Location) -> tuple[int | None, Location]:
        index = bisect_right(self._first_rows, location.row) - 1
        if index < 0:
            return None, location
        row = location.row - self._first_rows[index] + 1
        column = location.column + self._rows[location.row - 1].shift
        return list(self._sources)[index], Location(row, column)

    def row_of(self, cell: int | None, row: int) -> int:
        return self._first_rows[list(self._sources).index(cell)] + row - 1 if cell else row

    def is_as_written(self, start: Location, end: Location) -> bool:
        for at in range(start.row, end.row + 1):
            row, written = self._rows[at - 1], self._written[at - 1]
            span = slice(
                start.column - 1 if at == start.row else 0,
                end.column - 1 if at == end.row else None,
            )
            if row.code[span] != written[row.shift :][span]:
                return False
        return True

    def allows(self, edit: Edit) -> bool:
        """Magics, commands, prompts and a cell's own indentation have to stay as they are."""
        start, end = edit.location, edit.end_location
        rows = self._rows[start.row - 1 : end.row]
        if not (self.is_as_written(start, end) and all(row.is_fixable for row in rows)):
            return False
        if start.row == end.row and "\n" not in edit.content:
            return True
        return all(row.is_free for row in rows) and all(map(self._can_break_at, (start, end)))

    def _can_break_at(self, at: Location) -> bool:
        line = self._written[at.row - 1]
        return line == self.lines[at.row - 1] or at.column in (1, len(line) + 1)

    def edited(self, edits: Sequence[Edit]) -> str:
        cells = dict(self._members(self._find(_skip(self.text, 0), "cells")))
        spans = []
        for number in {edit.cell for edit in edits if edit.cell}:
            own = [edit for edit in edits if edit.cell == number]
            source = self._find(cells[number - 1], "source")
            spans += self._in_json(source, replacements(self._sources[number], own))
        return splice(self.text, sorted(spans, key=lambda span: span[:2]))

    def _in_json(
        self, source: int, spans: list[tuple[int, int, str]]
    ) -> list[tuple[int, int, str]]:
        """Translate spans of a cell's code to spans of the file."""
        text, is_list = self.text, self.text[source] == "["
        strings = [start for _, start in self._members(source)] if is_list else [source]
        places = [
            character.span()
            for start in strings
            for character in _CHARACTER.finditer(text, start + 1, _end(text, start) - 1)
        ]
        # A new line becomes a new string of the list, laid out like the others.
        gap = "," + text[source + 1 : strings[0]]
        gap = text[_end(text, strings[0]) : strings[1]] if len(strings) > 1 else gap
        line_break = f'\\n"{gap}"' if is_list else "\\n"
        translated = []
        for start, end, content in spans:
            first = places[start][0] if start < len(places) else places[-1][1]
            parts = (json.dumps(p, ensure_ascii=text.isascii())[1:-1] for p in content.split("\n"))
            translated.append(
                (first, places[end - 1][1] if end > start else first, line_break.join(parts))
            )
        return translated

    def _find(self, start: int, key: str) -> int:
        return dict(self._members(start))[key]

    def _members(self, start: int) -> Iterator[tuple[Any, int]]:
        """The key or index of each member of the object or array at `start`, and its offset."""
        text, index = self.text, 0
        at = _skip(text, start + 1)
        while text[at] not in "]}":
            key: Any = index
            if text[start] == "{":
                key, at = _DECODER.raw_decode(text, at)
                at = _skip(text, at)
            yield key, at
            at, index = _skip(text, _end(text, at)), index + 1


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _end(text: str, start: int) -> int:
    return _DECODER.raw_decode(text, start)[1]


def _parse(text: str) -> Any:
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        message = f"Invalid notebook: not JSON ({error.msg})"
        raise SourceError(message, error.lineno, error.colno) from None
    except (RecursionError, ValueError):
        raise SourceError("Invalid notebook: its JSON is past Python's limits") from None


def _python_sources(notebook: Any) -> dict[int, str]:
    cells = notebook.get("cells") if isinstance(notebook, dict) else None
    if not isinstance(cells, list) or not all(isinstance(cell, dict) for cell in cells):
        raise SourceError("Invalid notebook: expected a list of `cells`, as in nbformat 4")
    metadata = notebook.get("metadata")
    language = _get(metadata, "language_info", "name") or _get(metadata, "kernelspec", "language")
    if language and not re.match(r"i?python", str(language), re.IGNORECASE):
        return {}
    sources = {}
    for number, cell in enumerate(cells, 1):
        own_language = _get(cell.get("metadata"), "vscode", "languageId") or "python"
        if cell.get("cell_type") == "code" and own_language == "python":
            source = cell.get("source")
            parts = source if isinstance(source, list) else [source]
            if not all(isinstance(part, str) for part in parts):
                raise SourceError(f"Invalid notebook: the `source` of cell {number} isn't text")
            sources[number] = "".join(map(str, parts))
    return sources


def _get(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
