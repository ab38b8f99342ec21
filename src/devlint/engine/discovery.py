"""Finds the files to check."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

from devlint.settings import Resolver, UsageError

_SUFFIXES = (".py", ".ipynb")
Ignores = tuple[tuple[str, Any], ...]  # Each `.gitignore`'s folder and patterns, outermost first.


def discover(paths: Sequence[str], resolver: Resolver) -> list[str]:
    """Sorted absolute paths. As in ruff, a file that is named is checked even if it is excluded."""
    found: list[str] = []
    for given in paths:
        path = os.path.abspath(given)
        if not os.path.lexists(path) or not given:
            raise UsageError(f"no such file or folder: {given}")
        settings = resolver.for_file(path)
        if settings.force_exclude and settings.excludes(path):
            continue
        found += _walk(path, resolver) if os.path.isdir(path) else [path]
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


def repository_root(folder: str) -> str | None:
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    return folder


def _walk(top: str, resolver: Resolver) -> Iterator[str]:
    pending = [(top, _inherited(top))]
    while pending:
        folder, ignores = pending.pop()
        settings = resolver.for_folder(folder)
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except OSError:
            yield folder  # Reading it fails too, and that is reported.
            continue
        if any(entry.name == ".gitignore" for entry in entries):
            ignores += _read(folder, ".gitignore")
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if not is_folder and not (entry.name.endswith(_SUFFIXES) and _is_file_or_broken(entry)):
                continue
            if settings.excludes(entry.path, is_folder, by_name=True):
                continue
            if settings.respect_gitignore and _is_ignored(entry.path + "/" * is_folder, ignores):
                continue
            if is_folder:
                pending.append((entry.path, ignores))
            else:
                yield entry.path


def _is_file_or_broken(entry: os.DirEntry[str]) -> bool:
    if entry.is_symlink():
        return os.path.isfile(entry.path) or not os.path.exists(entry.path)
    return entry.is_file()


def _inherited(top: str) -> Ignores:
    """The patterns from above the folder, less those that would hide all of it."""
    root = repository_root(top)
    ignores: Ignores = ()
    folder = top
    while folder != (root or os.getcwd()) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
        ignores = _read(folder, ".gitignore") + ignores
    if root:
        ignores = _read(root, os.path.join(".git", "info", "exclude")) + ignores
    return tuple(each for each in ignores if not _is_ignored(top + "/", (each,)))


def _read(folder: str, name: str) -> Ignores:
    path = os.path.join(folder, name)
    if not os.path.isfile(path):
        return ()
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    with contextlib.suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
        for line in file.read().splitlines():
            with contextlib.suppress(ValueError):  # git passes over a bad pattern too.
                patterns += GitIgnoreSpec.from_lines([line]).patterns
    return ((os.path.join(folder, ""), GitIgnoreSpec(patterns)),)


def _is_ignored(path: str, ignores: Ignores) -> bool:
    for folder, patterns in reversed(ignores):
        verdict = patterns.check_file(path[len(folder) :]).include if path != folder else None
        if verdict is not None:
            return bool(verdict)
    return False
