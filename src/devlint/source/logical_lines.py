"""Comments, and the rows that each statement spans. It works on any Python version's syntax."""

from __future__ import annotations

import re
from bisect import bisect_right

from devlint.source.limits import STRING

_TOKEN = re.compile(rf"{STRING}|#[^\n]*|\\\n|[()\[\]{{}}\n]", re.DOTALL)
_WORD = re.compile(rf"#[^\n]*|[uU]?(?:{STRING})|\d*\.\d+\w*|\d[\w.]*|\w+|[^\s(),\\;]", re.DOTALL)


class LogicalLines:
    """A block counts as its header alone."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._starts = [1]
        self.comments: dict[int, tuple[int, str]] = {}  # Column and text, by row.
        self._continued: set[int] = set()  # The rows that end in a string or a backslash.
        row, depth = 1, 0
        for token in _TOKEN.finditer("\n".join(lines)):
            text = token[0]
            start, row = row, row + text.count("\n")
            if row > start and text != "\n":
                self._continued.update(range(start, row))
            if text[0] == "#":
                self.comments[row] = (len(lines[row - 1]) - len(text) + 1, text)
            elif text == "\n" and depth <= 0:
                self._starts.append(row)
            else:
                depth = max(depth + (text in "([{") - (text in ")]}"), 0)

    def rows(self, row: int) -> range:
        index = bisect_right(self._starts, row)
        end = self._starts[index] if index < len(self._starts) else len(self._lines) + 1
        return range(self._starts[index - 1], end)

    def row_for_comment(self, row: int) -> int:
        """This row, or the next one that can end in a comment."""
        while row in self._continued:
            row += 1
        return row

    def normalised(self, row: int) -> str:
        """The statement without anything that a formatter may change."""
        code = "\n".join(self._lines[each - 1] for each in self.rows(row))
        return " ".join(_normalise(word) for word in _WORD.findall(code) if word[0] != "#")


def _normalise(word: str) -> str:
    if word[-1] in "'\"":
        return re.sub(r"""[\\'"\s]""", "", word.lstrip("uU"))
    try:
        return repr(float(word)) if word[0] in "0123456789." else word
    except ValueError:
        return word.lower()
