"""Translates findings to the protocol's types, whose columns count code units."""

from __future__ import annotations

from lsprotocol import types as lsp
from pygls.uris import from_fs_path

from devlint.diagnostic import Diagnostic, Edit, Location, Related
from devlint.source import disk
from devlint.source.text import SourceError, decode, encoding_of, split_lines

_SEVERITIES = {"error": lsp.DiagnosticSeverity.Error, "warning": lsp.DiagnosticSeverity.Warning}
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class View:
    """An open document."""

    def __init__(self, uri: str, path: str, text: str, encoding: str) -> None:
        self.uri, self.path, self.text, self.encoding = uri, path, text, encoding
        self.lines = split_lines(text)

    def position(self, location: Location) -> lsp.Position:
        row = min(location.row, len(self.lines)) - 1
        line = self.lines[row]
        before = line[: location.column - 1 + (row == 0 and line.startswith("\ufeff"))]
        codec, size = _UNITS[getattr(self.encoding, "value", self.encoding)]
        return lsp.Position(row, len(before.encode(codec, "surrogatepass")) // size)

    def range(self, place: Diagnostic | Related | Edit) -> lsp.Range:
        return lsp.Range(self.position(place.location), self.position(place.end_location))

    def edit(self, edit: Edit) -> lsp.TextEdit:
        ending = "\r\n" if "\r\n" in self.text else "\n"
        return lsp.TextEdit(self.range(edit), edit.content.replace("\n", ending))

    def diagnostic(self, found: Diagnostic) -> lsp.Diagnostic:
        return lsp.Diagnostic(
            self.range(found),
            found.message,
            _SEVERITIES[found.severity],
            found.code,
            source="devlint",
            related_information=[self._related(step) for step in found.related],
        )

    def _related(self, step: Related) -> lsp.DiagnosticRelatedInformation:
        view = self
        if step.filename != self.path:
            try:
                data = disk.read(step.filename)
                text = decode(data, encoding_of(data))
            except SourceError:
                text = ""
            view = View(from_fs_path(step.filename) or "", step.filename, text, self.encoding)
        return lsp.DiagnosticRelatedInformation(
            lsp.Location(view.uri, view.range(step)), step.message
        )
