"""Decodes Python files, and edits them without touching any other byte."""

from __future__ import annotations

import re
import tokenize
from collections.abc import Iterable
from itertools import accumulate

from devlint.diagnostic import Edit, Location

# Python ends lines at these alone. `str.splitlines` also splits at form feeds and U+2028.
LINE_END = re.compile(r"\r\n|\r|\n")


class SourceError(Exception):
    """A file that can't be analysed or rewritten, with the cause and where it lies."""

    def __init__(self, message: str, row: int = 1, column: int = 1) -> None:
        super().__init__(message)
        self.location = Location(max(row, 1), max(column, 1))


def encoding_of(data: bytes) -> str:
    """The encoding that Python would read this file in."""
    lines = iter(data.splitlines(keepends=True))  # `readline` wouldn't end one at a lone CR.
    try:
        return tokenize.detect_encoding(lines.__next__)[0]
    except SyntaxError as error:
        advice = "save the file as UTF-8, or name its encoding in a first line that is ASCII"
        raise SourceError(f"Cannot decode: {error.msg}; {advice}") from None


def decode(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        before = LINE_END.split(error.object[: error.start].decode(encoding, "replace"))
        cause = f"byte 0x{error.object[error.start]:02x} is not valid {encoding}"
        raise SourceError(f"Cannot decode: {cause}", len(before), len(before[-1]) + 1) from None
    except (LookupError, ValueError):
        raise SourceError(
            f"Cannot decode: `{encoding}` is not an encoding for source code"
        ) from None


def encode(text: str, encoding: str, original: bytes) -> bytes:
    """Encode edited text, provided that the encoding gives the other bytes back as they were."""
    try:
        if original.decode(encoding).encode(encoding) == original:
            return text.encode(encoding)
    except UnicodeError:
        pass
    raise SourceError(f"Cannot fix: writing {encoding} would change other bytes")


def split_lines(text: str) -> list[str]:
    return LINE_END.split(text) if "\r" in text else text.split("\n")


def replacements(text: str, edits: Iterable[Edit]) -> list[tuple[int, int, str]]:
    """Edits as sorted (start, end, content), with new lines ending like their neighbours."""
    ends = LINE_END.findall(text)
    lengths = (len(line) + len(end) for line, end in zip(split_lines(text), ends, strict=False))
    starts = [0, *accumulate(lengths)]

    def offset(location: Location) -> int:
        return starts[location.row - 1] + location.column - 1

    def content(edit: Edit) -> str:
        ending = ends[min(edit.location.row, len(ends)) - 1] if ends else "\n"
        return edit.content.replace("\n", ending)

    spans = [(offset(edit.location), offset(edit.end_location), content(edit)) for edit in edits]
    return sorted(spans, key=lambda span: span[:2])


def splice(text: str, spans: Iterable[tuple[int, int, str]]) -> str:
    """Replace sorted spans that don't overlap."""
    pieces, cursor = [], 0
    for start, end, content in spans:
        pieces += [text[cursor:start], content]
        cursor = end
    return "".join(pieces) + text[cursor:]
