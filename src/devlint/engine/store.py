"""The cache's folder. A file in it is believed only if this very devlint wrote it whole.

A cloned repository can hold anything there, so no link inside it is followed. The IR has the
source's strings, so only the owner can read it.
"""

from __future__ import annotations

import contextlib
import os
import re
import stat
import sys
from functools import cache

import devlint
from devlint import paths
from devlint.engine import git
from devlint.source import disk

_SUBFOLDER = "devlint"
SAVED = "saved.json"  # The tensors that `devlint run` has saved from a GPU.
_OURS = re.compile(
    r"(findings|saved|sources)\.json|searches\.index|[0-9a-f]{32}\.ir|\.devlint-.*\.tmp"
)
_GITIGNORE = b"# Created by devlint.\n*\n"
_MAX_BYTES = 250_000_000
_NAME_SURROGATE = 0x20000000  # In the tag of a Windows link or junction.


def location(root: str, chosen: str | None) -> str | None:
    """The cache's folder, or None if the way to it has a link that a project may have brought."""
    chosen = chosen or os.environ.get("DEVLINT_CACHE_DIR")
    folder = os.path.abspath(chosen or os.path.join(root, ".devlint_cache"))
    project = os.path.realpath(git.repository_root(root) or root)
    for link in filter(_is_link, paths.upwards(folder)):
        above, name = os.path.split(link)
        if paths.below(os.path.join(os.path.realpath(above), name), project):
            return None
    return None if _is_link(os.path.join(folder, _SUBFOLDER)) else folder


class Store:
    """The files at a `location`. Any trouble with them only costs time."""

    def __init__(self, folder: str | None) -> None:
        self._own = folder and os.path.join(folder, _SUBFOLDER)
        self._is_created = False
        with contextlib.suppress(OSError):
            if self._own and _is_open_folder(self._own):
                os.chmod(self._own, 0o700)

    def read(self, name: str) -> bytes | None:
        content = _read(os.path.join(self._own, name)) if self._own else b""
        seal, _, body = content.partition(b"\n")
        return body if body and seal == _seal(body) else None

    def write(self, name: str, body: bytes) -> None:
        with contextlib.suppress(OSError):
            if self._own:
                if not self._is_created:
                    _create(self._own)
                    self._is_created = True
                _write(os.path.join(self._own, name), _seal(body) + b"\n" + body)

    def names(self) -> list[str]:
        """Those of the cache's own files."""
        with contextlib.suppress(OSError):
            if self._own:
                return _list(self._own)
        return []

    def remove(self, name: str) -> None:
        with contextlib.suppress(OSError):
            if self._own:
                os.unlink(os.path.join(self._own, name))


class Scratch(dict[str, bytes]):
    """Stands in for the folder in a run without a cache."""

    read, write = dict.get, dict.__setitem__


def clean(folder: str) -> bool:
    """Delete what the cache wrote, and nothing else. Returns whether there was anything."""
    own = os.path.join(folder, _SUBFOLDER)
    if not os.path.isdir(own):
        return False
    for name in _list(own):
        os.unlink(os.path.join(own, name))
    for marker in (os.path.join(each, ".gitignore") for each in (own, folder)):
        if _read(marker) == _GITIGNORE:
            os.unlink(marker)
    with contextlib.suppress(OSError):
        os.rmdir(own)
        os.rmdir(folder)
    return True


def _create(own: str) -> None:
    # The folder may be one of the user's own, whose other files must stay visible to git.
    folder = os.path.dirname(own)
    is_ours = not os.path.isdir(folder) or not os.listdir(folder)
    for each in (folder, own):
        os.makedirs(each, 0o700, exist_ok=True)
    marker = os.path.join(folder if is_ours else own, ".gitignore")
    if not os.path.lexists(marker):
        _write(marker, _GITIGNORE)


def _list(own: str) -> list[str]:
    return list(filter(_OURS.fullmatch, os.listdir(own)))


def _read(path: str) -> bytes:
    """Nothing for a link, a named pipe or a huge file."""
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_BYTES:
            with open(path, "rb") as file:
                return file.read(status.st_size)
    return b""


def _write(path: str, data: bytes) -> None:
    with disk.replacing(path) as (handle, _), open(handle, "wb") as file:
        file.write(data)


def _is_open_folder(path: str) -> bool:
    mode = os.lstat(path).st_mode
    return stat.S_ISDIR(mode) and bool(mode & (stat.S_IRWXG | stat.S_IRWXO))


def _is_link(path: str) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    tag = getattr(status, "st_reparse_tag", 0)
    return stat.S_ISLNK(status.st_mode) or bool(tag & _NAME_SURROGATE)


def _seal(body: bytes) -> bytes:
    return disk.digest(_build() + body).encode()


@cache
def _build() -> bytes:
    """Installs from git share a version number, so the source files count too."""
    stamps = [devlint.__version__, sys.version]
    for folder, _, names in os.walk(os.path.dirname(devlint.__file__)):
        statuses = (os.stat(os.path.join(folder, name)) for name in names if name.endswith(".py"))
        stamps += [f"{status.st_size} {status.st_mtime_ns}" for status in statuses]
    return disk.digest(repr(sorted(stamps)).encode()).encode()
