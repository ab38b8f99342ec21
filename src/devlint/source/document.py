"""A Python file or a notebook, seen as one program."""

from __future__ import annotations

from collections.abc import Sequence

from devlint.diagnostic import Edit, Location
from devlint.source.text import SourceError, encoding_of, replacements, splice, split_lines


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

    def edited(self, edits: Sequence[Edit]) -> str:
        body = self.text.removeprefix("\ufeff")
        return self.text[: len(self.text) - len(body)] + splice(body, replacements(body, edits))


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def encoding_for(path: str, data: bytes) -> str:
    """A byte order mark is left in the text, so that it is written back."""
    declared = "utf-8" if is_notebook(path) else encoding_of(data)
    return "utf-8" if declared == "utf-8-sig" else declared


def open_document(path: str, text: str) -> Document:
    if not is_notebook(path):
        return Document(text)
    from devlint.source.notebook import Notebook

    return Notebook(text)
