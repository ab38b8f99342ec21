"""The cache's folder. A file in it is believed only if this very devlint wrote it whole."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from functools import cache

import devlint
from devlint.source import disk

_SUBFOLDER = "devlint"
SAVED = "saved.json"  # The tensors that `devlint run` has saved from a GPU.
_OURS = re.compile(r"(findings|saved)\.json|[0-9a-f]{32}\.ir|\.devlint-.*\.tmp|\.gitignore")
_GITIGNORE = b"# Created by devlint.\n*\n"


def location(root: str, chosen: str | None) -> str:
    chosen = chosen or os.environ.get("DEVLINT_CACHE_DIR")
    return os.path.abspath(chosen or os.path.join(root, ".devlint_cache"))


class Store:
    """Any trouble with it only costs time."""

    def __init__(self, folder: str) -> None:
        self._folder, self._own = folder, os.path.join(folder, _SUBFOLDER)
        self._is_created = False

    def read(self, name: str) -> bytes | None:
        with contextlib.suppress(OSError), open(os.path.join(self._own, name), "rb") as file:
            seal, _, body = file.read().partition(b"\n")
            if seal == _seal(body):
                return body
        return None

    def write(self, name: str, body: bytes) -> None:
        with contextlib.suppress(OSError):
            if not self._is_created:
                self._create()
            disk.write_atomically(os.path.join(self._own, name), _seal(body) + b"\n" + body)

    def _create(self) -> None:
        # The folder may be one of the user's own, whose other files must stay visible to git.
        is_ours = not os.path.isdir(self._folder) or not os.listdir(self._folder)
        os.makedirs(self._own, exist_ok=True)
        marker = os.path.join(self._folder if is_ours else self._own, ".gitignore")
        if is_ours or not os.path.exists(marker):
            disk.write_atomically(marker, _GITIGNORE)
        self._is_created = True


class Scratch(dict[str, bytes]):
    """Stands in for the folder in a run without a cache."""

    read, write = dict.get, dict.__setitem__


def clean(folder: str) -> bool:
    """Delete what the cache wrote, and nothing else. Returns whether there was anything."""
    own, marker = os.path.join(folder, _SUBFOLDER), os.path.join(folder, ".gitignore")
    if not os.path.isdir(own):
        return False
    for name in os.listdir(own):
        path = os.path.join(own, name)
        if _OURS.fullmatch(name) and (name != ".gitignore" or _is_our_marker(path)):
            os.unlink(path)
    if _is_our_marker(marker):
        os.unlink(marker)
    with contextlib.suppress(OSError):
        os.rmdir(own)
        os.rmdir(folder)
    return True


def _is_our_marker(path: str) -> bool:
    return disk.state(path) == disk.digest(_GITIGNORE)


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
