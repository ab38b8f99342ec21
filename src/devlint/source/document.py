"""A Python file or a notebook, seen as one program."""

from __future__ import annotations

from collections.abc import Sequence

from devlint.diagnostic import Edit, Location
from devlint.source.text import SourceError, replacements, splice, split_lines


class Document:
    """A Python file. `lines` is what is analysed, and `cells` is what the user sees."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = split_lines(text.removeprefix("\ufeff"))
        self.cells: dict[int | None, list[str]] = {None: self.lines}
        self.problems: list[tuple[int | None, SourceError]] = []

    def locate(self, location: Location) -> tuple[int | None, Location]:
        """The cell of a position in `lines`, and the position within it."""
        return None, location

    def row_of(self, cell: int | None, row: int) -> int:
        """The row in `lines` of one that counts within its cell."""
        return row

    def is_as_written(self, start: Location, end: Location) -> bool:
        """Whether this part of `lines` is the user's own text, and no stand-in."""
        return True

    def allows(self, edit: Edit) -> bool:
        """Whether an edit of `lines` means the same in what the user wrote."""
        return True

    def in_cell(self, edit: Edit) -> Edit:
        cell, start = self.locate(edit.location)
        return Edit(edit.content, start, self.locate(edit.end_location)[1], cell)

    def edited(self, edits: Sequence[Edit]) -> str:
        body = self.text.removeprefix("\ufeff")
        return self.text[: len(self.text) - len(body)] + splice(body, replacements(body, edits))
