"""What searches have learnt about each file, so that a later run reads only those that changed."""

from __future__ import annotations

import marshal
from collections.abc import Callable, Collection
from functools import cached_property
from typing import NamedTuple, Protocol

NAME = "searches.index"


class Entry(NamedTuple):
    stamp: str  # Of the content that the rest holds for.
    imports: bytes  # The words of its imports, between spaces.
    lacks: set[str]  # What was searched for in vain.


Entries = dict[str, Entry]  # By path.


class Storage(Protocol):
    def read(self, name: str, /) -> bytes | None: ...


class SearchIndex:
    """Workers only read the stored one. What they learn goes back with their results."""

    def __init__(self, store: Storage) -> None:
        self._store, self._news = store, Entries()

    @cached_property
    def entries(self) -> Entries:
        stored = marshal.loads(self._store.read(NAME) or marshal.dumps({}))
        return {path: Entry._make(entry) for path, entry in stored.items()}

    def get(self, path: str, stamp: str) -> Entry | None:
        entry = self.entries.get(path)
        return entry if entry and entry.stamp == stamp else None

    def add(self, path: str, stamp: str, imports: bytes) -> Entry:
        self.entries[path], self._news[path] = (Entry(stamp, imports, set()) for _ in range(2))
        return self.entries[path]

    def add_lack(self, path: str, key: str) -> None:
        entry = self.entries[path]
        if path not in self._news:
            self._news[path] = entry._replace(lacks=set())
        entry.lacks.add(key)
        self._news[path].lacks.add(key)

    def take_news(self) -> Entries:
        news, self._news = self._news, {}
        return news

    def merge(self, news: Entries) -> None:
        for path, entry in news.items():
            if known := self.get(path, entry.stamp):
                known.lacks.update(entry.lacks)
            else:
                self.entries[path] = entry

    def pruned(self, exists: Callable[[str], bool], keys: Collection[str]) -> bytes:
        """What to store: the entries of files that are there, for searches that are still made."""
        kept = ((path, entry) for path, entry in self.entries.items() if exists(path))
        return marshal.dumps({p: (e.stamp, e.imports, e.lacks.intersection(keys)) for p, e in kept})
