"""Internal. Paths as patterns, baselines and reports spell them: with slashes on every system."""

from __future__ import annotations

import os
from collections.abc import Iterator


def with_slashes(path: str) -> str:
    return path.replace(os.sep, "/")


def relative(path: str, folder: str) -> str:
    """A path on another drive stays absolute."""
    try:
        return with_slashes(os.path.relpath(path, folder))
    except ValueError:
        return with_slashes(path)


def below(path: str, folder: str) -> str | None:
    """The rest of a path that lies inside the folder."""
    prefix = folder.rstrip(os.sep) + os.sep
    is_inside = os.path.normcase(path).startswith(os.path.normcase(prefix))
    return (with_slashes(path[len(prefix) :]) or None) if is_inside else None


def upwards(path: str) -> Iterator[str]:
    """The path, and then each folder above it."""
    yield path
    while path != (path := os.path.dirname(path)):
        yield path
