"""What `fix` would change, as a unified diff."""

from __future__ import annotations

import difflib
import re

from devlint.report import Styled, printable, short_path
from devlint.source.opening import encoding_for, is_notebook, open_document

_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def render(path: str, before: bytes, after: bytes, is_new: bool = False) -> Styled:
    old, new = (data.decode(encoding_for(path, before)) for data in (before, after))
    name = short_path(path)
    if not is_notebook(path):
        return _diff(name, old, new, is_new)
    old_cells, new_cells = (open_document(path, text).cells for text in (old, new))
    return [
        piece
        for cell, lines in old_cells.items()
        for piece in _diff(
            f"{name}:cell {cell}", "\n".join([*lines, ""]), "\n".join([*new_cells[cell], ""])
        )
    ]


def _diff(name: str, old: str, new: str, is_new: bool = False) -> Styled:
    out: Styled = []
    source = "/dev/null" if is_new else name  # `git apply` and `patch` then create the file.
    lines = difflib.unified_diff(_LINE.findall(old), _LINE.findall(new), source, name)
    for number, line in enumerate(lines):
        text = line.rstrip("\r\n")
        ending = line[len(text) :] or "\n\\ No newline at end of file\n"
        style = "bold" if number < 2 else _STYLES.get(line[0], "")
        shown = "\f".join(map(printable, text.split("\f")))
        out += [(shown, style), ("\n" if ending == "\r" else ending, "")]
    return out
