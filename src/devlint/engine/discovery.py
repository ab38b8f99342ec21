"""Finds the files to check."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property

from devlint import patterns
from devlint.engine import git
from devlint.paths import below
from devlint.settings import Resolver, UsageError

_SUFFIXES = (".py", ".ipynb")


def discover(paths: Sequence[str], resolver: Resolver) -> list[str]:
    """Sorted absolute paths. As in ruff, a file that is named is checked even if it is excluded."""
    found: list[str] = []
    known: dict[str, git.Ignores] = {}
    for given in paths:
        path = os.path.abspath(given)
        if not os.path.lexists(path) or not given:
            raise UsageError(f"no such file or folder: {given}")
        settings = resolver.for_file(path)
        is_folder = os.path.isdir(path)
        if settings.force_exclude and settings.excludes(path, is_folder):
            continue
        found += _walk(path, git.for_named(path, known), resolver) if is_folder else [path]
    # A file that is also reached through a link counts once, under its own name.
    names = set(found)
    links = {path: os.path.realpath(path) for path in sorted(names) if os.path.islink(path)}
    real_folder = cache(os.path.realpath)
    plain = map(os.path.split, names - links.keys() if links else ())
    own_names = {os.path.join(real_folder(folder), name) for folder, name in plain}
    first_link = {target: path for path, target in reversed(links.items())}
    return sorted(
        path
        for path in names
        if path not in links or (first_link[links[path]] == path and links[path] not in own_names)
    )


class Scope:
    """What the user has named, and so agreed to have edited."""

    def __init__(self, paths: Sequence[str], resolver: Resolver) -> None:
        self._paths, self._resolver = list(map(os.path.abspath, paths)), resolver
        self._ignores: dict[str, git.Ignores] = {}

    def covers(self, found: str) -> bool:
        """Whether a discovered file is still within it once links are followed."""
        target = os.path.realpath(found)
        if target == found or target in self._named:
            return True
        return any(self._reaches(top, below(target, real)) for real, top in self._named.items())

    @cached_property
    def _named(self) -> dict[str, str]:
        return {os.path.realpath(path): path for path in self._paths}

    def _reaches(self, top: str, rest: str | None) -> bool:
        if not rest:
            return False
        *folders, name = rest.split("/")
        folder, ignores = top, git.for_named(top, self._ignores)
        for each in folders:
            child = os.path.join(folder, each)
            if _skipping(folder, ignores, self._resolver)(child, True):
                return False
            folder, ignores = child, ignores.within(child)
        return not _skipping(folder, ignores, self._resolver)(os.path.join(folder, name), False)


def _skipping(folder: str, ignores: git.Ignores, resolver: Resolver) -> Callable[[str, bool], bool]:
    """Tells which of a folder's entries are excluded or ignored."""
    settings = resolver.for_folder(folder)
    excluded = settings.exclusions(folder)

    def is_skipped(path: str, is_folder: bool) -> bool:
        if patterns.matches(excluded, path, is_folder):
            return True
        return settings.respect_gitignore and ignores.hides(path, is_folder)

    return is_skipped


def _walk(top: str, ignores: git.Ignores, resolver: Resolver) -> Iterator[str]:
    pending = [(top, ignores)]
    while pending:
        folder, ignores = pending.pop()
        is_skipped = _skipping(folder, ignores, resolver)
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except OSError:
            yield folder  # Reading it fails too, and that is reported.
            continue
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if not is_folder and not (entry.name.endswith(_SUFFIXES) and _is_file_or_broken(entry)):
                continue
            if is_skipped(entry.path, is_folder):
                continue
            if is_folder:
                pending.append((entry.path, ignores.within(entry.path)))
            else:
                yield entry.path


def _is_file_or_broken(entry: os.DirEntry[str]) -> bool:
    if entry.is_symlink():
        return os.path.isfile(entry.path) or not os.path.exists(entry.path)
    return entry.is_file()
