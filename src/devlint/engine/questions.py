"""The questions that findings depend on, and a cheap stamp for each.

While its stamp is the same, so is a question's answer. Otherwise it has to be asked again.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from devlint.engine.neighbours import Neighbours, keys_of
from devlint.engine.search_index import SearchIndex, Storage
from devlint.source import disk

# A question is one of these and then its subject. A bare path asks for a file's very bytes.
EXISTS = "?"
MEANING = "="  # The file's IR, which has no positions or comments.
IMPORTERS = "<"  # A project's root, a top package, a module and some words, between null bytes.
HOLDING = "*"  # A project's root, a top package and some phrases, likewise.
SEARCHES = (IMPORTERS, HOLDING)


def file_behind(question: str) -> str | None:
    """The one path that a question is about. A search has none."""
    return None if question[0] in SEARCHES else question.lstrip(EXISTS + MEANING)


def search_keys(questions: Iterable[str]) -> set[str]:
    searches = ((each[0], each.split("\0")[2:]) for each in questions if each[0] in SEARCHES)
    return {key for kind, terms in searches for key in keys_of(kind == IMPORTERS, terms)}


class Questions:
    """Lives for one run, in which it takes files to stay as they are."""

    def __init__(self, store: Storage) -> None:
        self.index = SearchIndex(store)
        self.neighbours = Neighbours(self.index, self.stamp)
        self._stamps: dict[object, str] = {}

    def stamp(self, question: str) -> str:
        kind, subject = question[0], question[1:]
        if kind == MEANING:
            return self.stamp(subject)
        key = tuple(subject.split("\0")[:2]) if kind in SEARCHES else question
        if key not in self._stamps:
            if kind in SEARCHES:
                stamps = [(path, self.stamp(path)) for path in self.neighbours.files(*key)]
                self._stamps[key] = disk.digest(ascii(stamps).encode())
            else:
                self._stamps[key] = (
                    "1" * disk.exists(subject) if kind == EXISTS else disk.state(question)
                )
        return self._stamps[key]

    def note(self, path: str, data: bytes) -> None:
        """Stamp a file by the bytes that an answer is about to come from."""
        self._stamps[path] = disk.digest(data)

    def files_behind(self, questions: Collection[str]) -> set[str]:
        """The paths that these questions' stamps are made from."""
        searches = {tuple(q[1:].split("\0")[:2]) for q in questions if q[0] in SEARCHES}
        found = set(filter(None, map(file_behind, questions)))
        return found.union(*(self.neighbours.files(*each) for each in searches))
