"""Tells notebooks from Python files."""

from __future__ import annotations

from devlint.source.document import Document
from devlint.source.text import encoding_of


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
