"""Answers the analysis's questions from the disk, and keeps each file's IR."""

from __future__ import annotations

import ast
import contextlib
import marshal
import re
from typing import Any, NamedTuple

from devlint.diagnostic import Location
from devlint.engine import ir_files
from devlint.engine.questions import EXISTS, HOLDING, IMPORTERS, MEANING, SEARCHES, Questions
from devlint.engine.search_index import Entries
from devlint.engine.store import Scratch, Store
from devlint.facts import Span
from devlint.ir.code import ModuleCode, from_plain, to_plain
from devlint.ir.layout import Layout
from devlint.ir.lowering import lower
from devlint.project.files import Files
from devlint.source import disk, limits, syntax
from devlint.source.document import Document
from devlint.source.opening import encoding_for
from devlint.source.text import SourceError, decode

_PACKAGING = re.compile(rb"^[^\w#]*\[(project|build-system|tool\.poetry|options)\]", re.MULTILINE)


class _Lowered(NamedTuple):
    code: ModuleCode
    layout: Layout
    lines: list[str]


def _lower(lines: list[str]) -> _Lowered:
    tree, parsed = syntax.parse(lines)
    try:
        return _Lowered(*lower(tree), parsed)
    except RecursionError:
        limits.check_nesting("\n".join(lines))
        raise SourceError("Too deeply nested") from None


def _meaning(plain: Any) -> str:
    return disk.digest(marshal.dumps(plain, 2))  # Later forms vary with sharing.


class ProjectFiles(Files):
    def __init__(self, cache_folder: str | None, questions: Questions | None = None) -> None:
        self._store = Store(cache_folder) if cache_folder else Scratch()
        self._questions = questions or Questions(self._store)
        self._bits: dict[str, int] = {}
        self._asked: list[tuple[str, str]] = []  # Each question, with its stamp and its answer.
        self._codes: dict[str, ModuleCode | None] = {}
        self._meanings: dict[str, str] = {}  # For each IR that is loaded, its digest or "".
        self._searches: dict[str, list[str]] = {}
        self._lowered: dict[str, _Lowered] = {}  # For the current check, whose file comes first.
        self._unsaved = ""

    def open(self, path: str, document: Document) -> tuple[ModuleCode, bool]:
        """The IR of the file to check, and whether its text is what other files import."""
        self._lowered = {}
        is_saved = False
        with contextlib.suppress(SourceError):
            is_saved = path.endswith(".py") and self._read(path) == document.text
        self._unsaved = "" if is_saved else path
        if is_saved and (known := self._codes.get(path) or self._stored(path)):
            self._codes[path] = known
            return known, True
        self._lowered[path] = _lower(document.lines)
        code = self._lowered[path].code
        return self._keep(path, code) if is_saved else code, is_saved

    def release(self, path: str) -> None:
        self._codes.pop(path, None)

    def answers(self) -> dict[str, str]:
        """Those that have been used, each after its stamp."""
        bits, found, at = bin(self.used)[:1:-1], dict[str, str](), -1
        while (at := bits.find("1", at + 1)) >= 0:
            found.update([self._asked[at]])
        return found

    def learnt(self) -> Entries:
        """What searches have added to their index since the last call."""
        return self._questions.index.take_news()

    def answer(self, question: str) -> str:
        """What a question's answer comes to, where its stamp isn't all there is to it."""
        kind, subject = question[0], question[1:]
        if kind in SEARCHES:
            if question not in self._searches:
                neighbours = self._questions.neighbours
                search = neighbours.importers if kind == IMPORTERS else neighbours.holding
                self._searches[question] = search(*subject.split("\0"))
            return disk.digest(ascii(self._searches[question]).encode())
        code = self._load(subject) if kind == MEANING else None
        if code and not self._meanings[subject]:
            self._meanings[subject] = _meaning(to_plain(code))
        return self._meanings[subject] if code else ""

    def _ask(self, question: str) -> None:
        if question not in self._bits:
            self._bits[question], answer = 1 << len(self._asked), self.answer(question)
            self._asked.append(
                (question, f"{self._questions.stamp(question)} {answer}".rstrip(" "))
            )
        self.used |= self._bits[question]

    def exists(self, path: str) -> bool:
        self._ask(EXISTS + path)
        return bool(self._questions.stamp(EXISTS + path)) or path == self._unsaved

    def declares_package(self, path: str) -> bool:
        self._ask(path)
        with contextlib.suppress(SourceError):
            return bool(_PACKAGING.search(disk.read(path)))
        return False

    def code(self, path: str) -> ModuleCode | None:
        if path == self._unsaved:
            return self._lowered[path].code
        self._ask(MEANING + path)
        return self._load(path)

    def importers(self, root: str, home: str, module: str, words: tuple[str, ...]) -> list[str]:
        return self._search(IMPORTERS, root, home, module, *words)

    def holding(self, root: str, home: str, phrases: tuple[str, ...]) -> list[str]:
        return self._search(HOLDING, root, home, *phrases)

    def _search(self, kind: str, *parts: str) -> list[str]:
        question = kind + "\0".join(parts)
        self._ask(question)
        return self._searches[question]

    def _read(self, path: str) -> str:
        data = disk.read(path)
        self._questions.note(path, data)
        return decode(data, encoding_for(path, data))

    def _load(self, path: str) -> ModuleCode | None:
        if path not in self._codes:
            self._codes[path] = self._stored(path)
            with contextlib.suppress(SourceError):
                if self._codes[path] is None:
                    self._keep(
                        path, _lower(Document(self._read(path)).lines).code, is_imported=True
                    )
        return self._codes[path]

    def _keep(self, path: str, code: ModuleCode, is_imported: bool = False) -> ModuleCode:
        """Most files are never imported, and do without a digest."""
        header, plain = ir_files.header(path, self._questions.stamp(path)), to_plain(code)
        meaning = _meaning(plain) if is_imported else ""
        self._codes[path], self._meanings[path] = code, meaning
        self._store.write(ir_files.name(path), header + marshal.dumps((meaning, plain)))
        return code

    def _stored(self, path: str) -> ModuleCode | None:
        stamp, stored = self._questions.stamp(path), self._store.read(ir_files.name(path))
        if stamp and stored and stored.startswith(header := ir_files.header(path, stamp)):
            self._meanings[path], plain = marshal.loads(stored[len(header) :])
            return from_plain(plain)
        return None

    def syntax_tree(self, path: str) -> ast.Module:
        return self._positions(path).layout.tree

    def _positions(self, path: str) -> _Lowered:
        if path not in self._lowered:
            self._lowered[path] = _lower(Document(self._read(path)).lines)
        return self._lowered[path]

    def spans(self, path: str, function: int, index: int, part: str = "") -> list[Span]:
        _, layout, lines = self._positions(path)
        self._ask(path)

        def location(row: int, offset: int) -> Location:
            return Location(row, len(lines[row - 1].encode()[:offset].decode(errors="replace")) + 1)

        if index < 0 and not part:  # The first line of a definition.
            row = getattr(layout.nodes[function][index], "lineno", 1)
            start, end = (
                len(lines[row - 1]) - len(lines[row - 1].lstrip()),
                len(lines[row - 1].rstrip()),
            )
            return [Span(path, Location(row, start + 1), Location(row, end + 1))]
        return [
            Span(
                path,
                location(n.lineno, n.col_offset),
                location(n.end_lineno or 0, n.end_col_offset or 0),
            )
            for n in layout.find(function, index, part)
        ]
