"""Finds the files to check."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from devlint import patterns
from devlint.engine import git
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
    first_link = {target: path for path, target in reversed(links.items())}
    return sorted(
        path
        for path in names
        if path not in links
        or (first_link[links[path]] == path and (links[path] == path or links[path] not in names))
    )


def _walk(top: str, ignores: git.Ignores, resolver: Resolver) -> Iterator[str]:
    pending = [(top, ignores)]
    while pending:
        folder, ignores = pending.pop()
        settings = resolver.for_folder(folder)
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except OSError:
            yield folder  # Reading it fails too, and that is reported.
            continue
        excluded = settings.exclusions(folder)
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if not is_folder and not (entry.name.endswith(_SUFFIXES) and _is_file_or_broken(entry)):
                continue
            if patterns.matches(excluded, entry.path, is_folder):
                continue
            if settings.respect_gitignore and ignores.hides(entry.path, is_folder):
                continue
            if is_folder:
                pending.append((entry.path, ignores.within(entry.path)))
            else:
                yield entry.path


def _is_file_or_broken(entry: os.DirEntry[str]) -> bool:
    if entry.is_symlink():
        return os.path.isfile(entry.path) or not os.path.exists(entry.path)
    return entry.is_file()
