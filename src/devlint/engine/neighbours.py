"""Picks the files that may use a module, by a search of their bytes. Only their IR decides."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Callable, Sequence
from itertools import islice

from devlint.engine.search_index import Entry, SearchIndex
from devlint.settings import DEFAULT_EXCLUDE
from devlint.source import disk
from devlint.source.text import SourceError

# A tree of more entries than this is taken to be unrelated, unless it is the file's own package.
MAX_UNRELATED_ENTRIES = 2000
_OWN_ROOTS = {"pyproject.toml", "setup.py", ".git", "pyvenv.cfg"}
_IMPORTED = re.compile(rb"import\b[ \t]*(?:\([^)]*\)|(?:.*\\\r?\n)*.*)")
_ONLY_WORDS = re.sub(rb"[^\w\x80-\xff]", b" ", bytes(range(256)))  # For `bytes.translate`.


class Neighbours:
    def __init__(self, index: SearchIndex, stamp: Callable[[str], str]) -> None:
        self._index, self._stamp = index, stamp
        self._listings: dict[str, tuple[list[str], list[str], int]] = {}
        self._files: dict[tuple[str, str], list[str]] = {}
        self._holders: set[tuple[str, str]] = set()  # Each file and key for which it was so.
        self._words: dict[str, bytes] = {}  # Each file's, once each. Most searches end there.
        self._by_import: dict[tuple[str, str], dict[bytes, list[str]]] = {}

    def files(self, root: str, home: str) -> list[str]:
        """The Python files of the project at `root`, as seen from the package or folder `home`."""
        if (root, home) not in self._files:
            found, folders = [], [root]
            for folder in folders:
                files, children, _ = self._list(folder)
                found += files
                for child in children:
                    is_above = (home + os.sep).startswith(child + os.sep)
                    is_inside = child.startswith(home + os.sep) and folder != root
                    if is_above or (
                        is_inside and os.path.exists(os.path.join(child, "__init__.py"))
                    ):
                        folders.append(child)
                    else:
                        found += self._small_tree(child)
            self._files[root, home] = sorted(found)
        return self._files[root, home]

    def _small_tree(self, top: str) -> list[str]:
        found, folders, size = [], [top], 0
        for folder in folders:
            files, children, count = self._list(folder, MAX_UNRELATED_ENTRIES)
            if (size := size + count) > MAX_UNRELATED_ENTRIES:
                return []
            found += files
            folders += children
        return found

    def _list(self, folder: str, limit: int | None = None) -> tuple[list[str], list[str], int]:
        """A folder's Python files, its subfolders and its number of entries.

        With a limit, a folder that has more entries, or is a project of its own, gives neither.
        """
        key = f"{limit}{folder}"
        if key not in self._listings:
            entries = []
            with contextlib.suppress(OSError), os.scandir(folder) as listing:
                entries = list(islice(listing, limit and limit + 1))
            is_foreign = limit and any(each.name in _OWN_ROOTS for each in entries)
            visible = (
                []
                if is_foreign
                else [e for e in entries if e.name[0] != "." and e.name not in DEFAULT_EXCLUDE]
            )
            files = [each.path for each in visible if each.name.endswith(".py")]
            planned = (each for each in disk.unwritten if os.path.dirname(each) == folder)
            files += [each for each in planned if not os.path.exists(each)]
            folders = [each.path for each in visible if each.is_dir(follow_symlinks=False)]
            self._listings[key] = (files, folders, len(entries))
        return self._listings[key]

    def importers(self, root: str, home: str, module: str, name: str, *words: str) -> list[str]:
        """The files that may get a name from a module, through others too, and hold the words."""
        if (root, home) not in self._by_import:
            index = self._by_import[root, home] = {}
            for path in self.files(root, home):
                for word in self._entry(path).imports.split():
                    index.setdefault(word, []).append(path)
        found, seen, modules = [], set(), [module]
        for each in modules:
            for path in self._by_import[root, home].get(os.fsencode(each), ()):
                if path not in seen and self._contains(path, name):
                    found += [path] * all(self._contains(path, word) for word in words)
                    modules.append(os.path.basename(path[:-3].removesuffix(os.sep + "__init__")))
                seen.add(path)
        return sorted(found)

    def holding(self, root: str, home: str, *phrases: str) -> list[str]:
        """The files that have all the words of one phrase. A `+` joins words that are adjacent."""
        wanted = [[word.encode().split(b"+") for word in phrase.split()] for phrase in phrases]
        key, needed = _phrases_key(phrases), [_words_of(each.encode()) for each in phrases]

        def holds_one(path: str) -> bool:
            has = self._vocabulary(path).__contains__
            possible = (
                each for each, words in zip(wanted, needed, strict=True) if all(map(has, words))
            )
            return any(_holds(_read(path), each) for each in possible)

        return [path for path in self.files(root, home) if self._has(path, key, holds_one)]

    def _contains(self, path: str, word: str) -> bool:
        return self._has(path, word, lambda _: word.encode() in self._vocabulary(path))

    def _has(self, path: str, key: str, test: Callable[[str], bool]) -> bool:
        """Whether a file passes the test that the key stands for."""
        if key not in self._entry(path).lacks and (path, key) not in self._holders:
            if test(path):
                self._holders.add((path, key))
            else:
                self._index.add_lack(path, key)
        return (path, key) in self._holders

    def _vocabulary(self, path: str) -> bytes:
        if path not in self._words:
            self._words[path] = b" ".join(_words_of(_read(path)))
        return self._words[path]

    def _entry(self, path: str) -> Entry:
        stamp = self._stamp(path)
        return self._index.get(path, stamp) or self._index.add(path, stamp, _imported_by(path))


def keys_of(is_by_import: bool, terms: Sequence[str]) -> Sequence[str]:
    """What the index knows a search by. `terms` are its arguments after the two folders."""
    return terms[1:] if is_by_import else [_phrases_key(terms)]


def _phrases_key(phrases: Sequence[str]) -> str:
    return sys.intern("," + ",".join(phrases))  # No name starts like that.


def _imported_by(path: str) -> bytes:
    """The words of a file's imports. `from . import x` names the folders that it is in."""
    data = _read(path)
    found = _IMPORTED.finditer(data)
    text = b" ".join([data[data.rfind(b"\n", 0, m.start()) + 1 : m.end()] for m in found])
    text += b" " + os.fsencode(os.path.dirname(path)) if b". import" in text else b""
    return b" ".join(_words_of(text))


def _words_of(text: bytes) -> set[bytes]:
    return set(text.translate(_ONLY_WORDS).split())


def _holds(data: bytes, phrase: list[list[bytes]]) -> bool:
    patterns = (rb"[\s\\]+".join(map(re.escape, words)) + rb"\b" for words in phrase)
    return all(re.search(pattern, data) for pattern in patterns)


def _read(path: str) -> bytes:
    try:
        return disk.read(path)
    except SourceError:
        return b""
